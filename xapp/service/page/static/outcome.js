// The line beside a control that says what came of it. It goes once it is no longer true.

/** For each line that has a message: when it was written, and perhaps a test of the xApp's news that it rests on. */
const shown = new Map();

function tell(line, text, tone, holds) {
  Object.assign(line, { textContent: text, className: `outcome ${tone}` });
  shown.set(line, { since: performance.now(), holds });
}

export function clear(line) {
  line.textContent = "";
  shown.delete(line);
}

/** Runs an action, which may give `{ text, tone, holds }`. A later action on the same line has the last word. */
export async function attempt(line, action) {
  tell(line, "Working…", "quiet");
  const working = shown.get(line);
  const result = await action().catch((error) => ({ text: error.message, tone: "bad" }));
  if (shown.get(line) !== working) return;
  if (result) tell(line, result.text, result.tone ?? "good", result.holds);
  else clear(line);
}

/** Clears what the news contradicts. `asked` is when it was asked for, since older news knows nothing of an action. */
export function review(news, asked) {
  for (const [line, { since, holds }] of shown) {
    if (!line.isConnected || (since < asked && holds && !holds(news))) clear(line);
  }
}

/** For when their likely cause has gone: the xApp is back, or the token is right. */
export function clearErrors() {
  for (const line of shown.keys()) if (line.matches(".bad")) clear(line);
}

/** A test for `holds`: that a policy is still as the xApp described it here. */
export function unchanged({ name, last_change }) {
  const same = (policy) => policy.name === name && policy.last_change?.time === last_change?.time;
  return (news) => news.policies.some(same);
}
