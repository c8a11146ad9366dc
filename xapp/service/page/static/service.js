// How the xApp itself does: the tiles, latency, decisions a second, fallbacks and nodes.

import { Chart, fromZero, logarithmic } from "./chart.js";
import { element, fill, find, named, quiet } from "./dom.js";
import * as format from "./format.js";
import { sum } from "./timeline.js";

const TARGET_S = 1e-3;
const SPAN_S = 2;
const NO_DECISIONS = "No decision in the last minute.";

const all = (field) => (tick) => sum(tick.policies, (policy) => policy[field]);

export class ServiceCard {
  constructor() {
    const range = (_, __, high) => [1e-5, Math.max(3 * TARGET_S, 1.3 * high)];
    this.latency = new Chart("Latency", { format: format.duration, ...logarithmic(range) });
    this.rate = new Chart("Decisions a second", { format: format.short, ...fromZero });
    find("#service .charts").prepend(this.latency.root, this.rate.root);
  }

  show(timeline, news, details) {
    const { ticks, seconds, about } = timeline;
    const [decisions, fallbacks] = [sum(ticks, all("decisions")), sum(ticks, all("fallbacks"))];
    const recent = timeline.trailing(ticks, SPAN_S);
    const rate = (field) => recent.map((some) => sum(some, all(field)) / (some.length * about.tick_s));
    const counts = (some) => [...about.buckets_s, Infinity].map((_, n) => sum(some, (tick) => tick.latencies[n]));
    const lately = recent.map(counts);
    const line = (label, colour, share) => {
      return { label, colour, values: lately.map((each) => quantile(each, about.buckets_s, share)) };
    };
    const draw = (chart, lines) => {
      chart.draw(seconds, decisions ? lines : [], { marks: timeline.marks(details), empty: NO_DECISIONS });
    };
    draw(this.latency, [
      line("median", "series-0", 0.5),
      line("99th percentile", "series-2", 0.99),
      { label: "target", colour: "bad", dashed: true, values: seconds.map(() => TARGET_S) },
    ]);
    draw(this.rate, [
      { label: "decisions", colour: "series-0", values: rate("decisions"), down: 0 },
      { label: "fallbacks", colour: "warn", values: rate("fallbacks") },
    ]);

    const total = counts(ticks);
    const inTime = sum(total.slice(0, about.buckets_s.indexOf(TARGET_S) + 1));
    // Rounded down, so that 100% means all of them.
    const inTimeShare = format.percent(Math.floor((1000 * inTime) / decisions) / 1000);
    const nodes = format.count(news.node_count) + (news.node_count === about.max_nodes ? "+" : "");
    tile("rate", format.short(rate("decisions").at(-1)), `${format.count(decisions)} in the last minute`);
    tile("latency", format.duration(quantile(total, about.buckets_s, 0.5)), decisions && `${inTimeShare} within 1 ms`);
    tile(
      "fallbacks",
      format.percent(fallbacks / decisions),
      decisions && `${format.count(fallbacks)} left to the rule`,
    );
    tile("nodes", nodes, "in the last minute");
    showReasons(news.reasons, fallbacks);
    showNodes(news.nodes, news.node_count);
  }
}

/** As Prometheus reads a histogram: in a straight line within the bucket. */
function quantile(counts, bounds_s, share) {
  let rank = share * sum(counts);
  for (const [place, count] of counts.entries()) {
    const low = bounds_s[place - 1] ?? 0;
    if (count && rank <= count) return low + (((bounds_s[place] ?? low) - low) * rank) / count;
    rank -= count;
  }
  return null;
}

function tile(name, figure, note) {
  const [first, second] = find(`#tile-${name}`).querySelectorAll("dd");
  fill(first, figure);
  fill(second, note);
}

const nameOf = (node) => node ?? "(no name)";
const item = (...children) => element("li", {}, ...children);

function showReasons(reasons, fallbacks) {
  const items = reasons.map(({ node, policy, reason, ago_s }) =>
    item(
      element("span", { className: "warn" }, reason),
      quiet(named(`${policy}, ${format.ago(ago_s)}, ${nameOf(node)}`)),
    ),
  );
  const none = fallbacks ? "Too few fell back for the sample to catch one." : "No fallback in the last minute.";
  fill(find("#fallbacks ul"), ...items, !items.length && item(quiet(none)));
}

function showNodes(nodes, count) {
  const items = nodes
    .toSorted((a, b) => nameOf(a.node).localeCompare(nameOf(b.node), "en", { numeric: true }))
    .map(({ node, policy, reason, ago_s }) => {
      const fallback = reason && element("span", { className: "warn", title: reason }, "fallback");
      return item(named(nameOf(node)), fallback, quiet(named(policy)), quiet(format.ago(ago_s)));
    });
  const rest = count
    ? count > nodes.length && `and ${format.count(count - nodes.length)} more`
    : "None in the last minute.";
  fill(find("#nodes ul"), ...items, rest && item(quiet(rest)));
}
