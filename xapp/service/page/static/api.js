// Calls to the xApp. Paths are relative, so the page also works under a proxy's prefix.

const READ_MS = 5000;
const CHANGE_MS = 120_000;

/** The reply, or an Error with the xApp's own explanation. */
export async function call(method, path, { body, token } = {}) {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const signal = AbortSignal.timeout(method === "GET" ? READ_MS : CHANGE_MS);
  const reply = await fetch(path, { method, body, headers, signal }).catch(() => {
    throw new Error("The xApp did not answer.");
  });
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `The answer had status ${reply.status}.`), { status: reply.status });
}

export const read = async (path) => (await call("GET", path)).json();

export const cellPath = (name, rest) => `cells/${encodeURIComponent(name)}${rest}`;
export const policyPath = (name, rest = "") => `policies/${encodeURIComponent(name)}${rest}`;
