// Polls the xApp while the page is in view, and hands the news to each part.

import { policyPath, read } from "./api.js";
import { CellsSection } from "./cells.js";
import { fill, find, keep } from "./dom.js";
import { clearErrors, review } from "./outcome.js";
import { PolicyCard } from "./policies.js";
import { ProblemCard } from "./problems.js";
import { showNames, startPush } from "./push.js";
import { ServiceCard } from "./service.js";
import { startTheme } from "./theme.js";
import { Timeline } from "./timeline.js";
import { checkToken, startToken } from "./token.js";
import { TryIt } from "./try.js";

const POLL_MS = 500;
const RETRY_MS = 1000;

const cells = new CellsSection(() => hurry());
const service = new ServiceCard();
const tryIt = new TryIt();
const problemCards = new Map();
const policyCards = new Map();
/** A policy's detail is asked for again only when its stamp changes. */
const details = new Map();
let timeline, news;
let hurry = () => {};

async function poll() {
  const asked = performance.now();
  let fresh = timeline && (await read(`page/live?after=${timeline.latest}`));
  if (!fresh || fresh.run !== news.run) {
    const about = await read("page/about");
    fresh = await read("page/live");
    if (timeline) returned();
    timeline = new Timeline(about);
    find("#stages form").elements.percent.defaultValue = about.default_percent;
  }
  timeline.add((news = fresh));
  review(news, asked);
  await cells.poll(news);
  for (const name of details.keys()) if (!news.policies.some((policy) => policy.name === name)) details.delete(name);
  for (const { name, live, candidate, last_change } of news.policies) {
    const stamp = JSON.stringify([live, candidate, last_change]);
    if (details.get(name)?.stamp === stamp) continue;
    try {
      details.set(name, { ...(await read(policyPath(name))), stamp });
    } catch (error) {
      if (!error.status) throw error; // The xApp is there, and the policy may just have been deleted.
    }
  }
}

function draw() {
  if (!news) return;
  const { problems, default_policy } = timeline.about;
  const names = news.policies.map(({ name }) => name);
  const known = names.map((name) => details.get(name)).filter(Boolean);
  const about = (name) => problems.find((problem) => problem.name === name);
  cells.show(news, timeline.about);
  keep(
    find("#problems"),
    problemCards,
    problems.map(({ name }) => name),
    (name) => new ProblemCard(about(name)),
  );
  for (const card of problemCards.values()) card.show(timeline, news, known);
  service.show(timeline, news, known);

  const order = (policy) => problems.indexOf(about(policy.problem));
  const sorted = news.policies.toSorted((a, b) => order(a) - order(b));
  keep(
    find(".policy-cards"),
    policyCards,
    sorted.map(({ name }) => name),
    (name) => new PolicyCard(name, () => hurry()),
  );
  for (const policy of sorted) policyCards.get(policy.name).show(timeline, policy, details.get(policy.name));
  showNames(names);
  tryIt.show(known, default_policy);

  find("#welcome").hidden = timeline.known.size > 0 || news.has_cells;
  const url = new URL(".", location).href.replace(/\/$/, "");
  const { problem = problems[0].name, name = problem } = sorted[0] ?? {};
  fill(
    find("#welcome pre"),
    `xapp-sim run ${problem}${name === problem ? "" : ` --policy ${name}`} --url ${url} --realtime`,
  );
}

/** The xApp answers again, or another does. What failed meanwhile is past, and the token may have changed. */
function returned() {
  clearErrors();
  checkToken();
}

function showConnection(up) {
  if (up && !find("#lost").hidden) returned();
  find("#lost").hidden = up;
  find("#connection").className = `badge ${up ? "good" : "bad"}`;
  fill(find("#connection"), up ? "Live" : "Offline");
}

async function follow() {
  for (;;) {
    let up = true;
    if (!document.hidden) {
      up = await poll().then(
        () => true,
        () => false,
      );
      showConnection(up);
      // A fault in drawing reaches the console, and does not end the polling.
      if (up) queueMicrotask(draw);
    }
    await new Promise((resolve) => setTimeout((hurry = resolve), up ? POLL_MS : RETRY_MS));
  }
}

startTheme(draw);
startToken();
startPush(() => hurry());
document.onvisibilitychange = () => hurry();
follow();
