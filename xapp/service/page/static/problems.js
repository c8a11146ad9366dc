// One card for each problem: what was asked for, what was given, and how it went.

import { Chart, logarithmic } from "./chart.js";
import { DemoControls } from "./demo.js";
import { element, fill } from "./dom.js";
import * as format from "./format.js";
import { RatioChart, ShareChart } from "./lanes.js";
import { sliceColour } from "./theme.js";
import { byVersion, ofProblem, overRule, sum } from "./timeline.js";

const BURST_FACTOR = 1.5;
const BURST_LEAST_S = 1;
const BURST_MOST_S = 15;
const CALM_S = 1.5;
const SCORE_S = 3;
const MAX_VERSIONS = 4;
const NO_KPIS = "The nodes send no KPIs. They can POST them to /kpis.";
const NO_REPORTS = "This replica had no report with measurements.";

export class ProblemCard {
  constructor({ name, summary }) {
    this.name = name;
    this.colours = new Map();
    const range = (_, low, high) => [(low ?? 1) / 2, (high ?? 1) * 2];
    this.demand = new Chart("Demand", { format: format.bits, ...logarithmic(range) });
    this.allocation = new Chart("Allocation", {
      note: "share of the radio",
      format: format.percent,
      scale: { range: [0, 1] },
      axis: { splits: [0, 0.5, 1] },
    });
    this.ratios = new RatioChart("Ratios answered");
    this.satisfaction = new ShareChart("Satisfaction", { note: "against the dashed SLA" });
    this.score = new Chart("Score", { note: "against the dashed rule", format: format.plain });
    this.controls = new DemoControls(name);
    this.note = element("p", { className: "quiet" });
    const charts = [this.demand, this.allocation, this.ratios, this.satisfaction, this.score].map(
      (chart) => chart.root,
    );
    const about = element("p", { className: "quiet" }, summary);
    this.root = element(
      "section",
      { className: "card", id: `problem-${name}` },
      element("div", { className: "head" }, element("h2", {}, name), about, this.controls.root),
      element("div", { className: "charts" }, ...charts),
      this.note,
    );
  }

  show(timeline, news, details) {
    const sums = ofProblem(timeline, this.name);
    this.root.hidden = !sums.some(Boolean);
    if (this.root.hidden) return;
    this.controls.show(news.panels.find((panel) => panel.problem === this.name));

    const own = details.filter((detail) => detail.problem === this.name);
    const marks = [
      ...timeline.marks(own),
      ...switches(
        timeline,
        own.map((detail) => detail.name),
      ),
    ];
    const { slices, more } = slicesOf(timeline, sums);
    const reported = slices.filter((slice) => slice.demand.some((value) => value !== null));
    // Under ratios a node reports only what it carried, which the ratios themselves move. A jump there is no burst.
    const byRatios = reported.some((slice) => slice.min.some(Number.isFinite));
    const bursting = byRatios ? [] : reported.map((slice) => bursts(slice.demand, timeline.about.tick_s));
    const shaded = timeline.seconds.map((_, place) => bursting.some((flags) => flags[place]));
    const draw = (chart, lines, empty) => chart.draw(timeline.seconds, lines, { marks, shaded, empty });

    const demand = reported.map(({ label, colour, demand }) => {
      return { label, colour, readings: demand, values: demand.map((bps) => (bps >= 1 ? bps : null)) };
    });
    const judged = slices.filter((slice) => Number.isFinite(slice.mean));
    fill(this.demand.note, byRatios ? "bit/s, estimated" : "bit/s, bursts shaded");
    draw(this.demand, demand, NO_REPORTS);
    this.allocation.root.hidden = byRatios;
    this.ratios.root.hidden = !byRatios;
    if (byRatios) draw(this.ratios, reported);
    else draw(this.allocation, bands(reported), NO_REPORTS);
    draw(this.satisfaction, judged, NO_KPIS);
    draw(this.score, this.scores(timeline, sums), NO_KPIS);
    fill(this.note, more && `The nodes have more slices than the ${slices.length} drawn here.`);
  }

  /** A line for each version that decided, so a canary runs beside the live one, and one for the rule. */
  scores(timeline, sums) {
    const totals = [...byVersion(sums).values()].slice(-MAX_VERSIONS);
    for (const key of this.colours.keys()) if (!totals.some((total) => total.key === key)) this.colours.delete(key);
    const all = (field) => (problem) => sum(problem.versions, (version) => version[field]);
    const kpis = (items, of, span_s) => timeline.trailing(items, span_s).map((recent) => sum(recent, of));
    const [allNow, allLately] = [1, SCORE_S].map((span_s) => kpis(sums, all("kpis"), span_s));
    const lines = totals.map((total) => {
      const taken = [...this.colours.values()];
      if (!this.colours.has(total.key))
        this.colours.set(
          total.key,
          [0, 1, 2, 3].find((n) => !taken.includes(n)),
        );
      const same = ({ policy, version }) => policy === total.policy && version === total.version;
      const own = sums.map((problem) => problem?.versions.find(same));
      const [now, lately] = [1, SCORE_S].map((span_s) => kpis(own, (v) => v.kpis, span_s));
      // A line starts once its mean says something, and ends where another version takes over.
      const hidden = (place) => (allNow[place] && !now[place]) || lately[place] < Math.min(allLately[place] / 4, 10);
      const means = timeline.mean(
        own,
        (v) => v.score,
        (v) => v.kpis,
        SCORE_S,
      );
      const alone = totals.filter(({ policy }) => policy === total.policy).length === 1;
      const gap = overRule(total);
      return {
        label: alone ? total.policy : `${total.policy} ${total.version.slice(0, 6)}`,
        colour: `series-${this.colours.get(total.key)}`,
        values: means.map((mean, place) => (hidden(place) ? null : mean)),
        summary: gap === null ? format.score(total.score / total.kpis) : `${format.signed(gap)} vs rule`,
      };
    });
    const values = timeline.mean(sums, all("rule_score"), all("compared"), SCORE_S);
    return sum(sums, all("compared")) ? [...lines, { colour: "quiet", dashed: true, values }] : lines;
  }
}

/** The slices that came most often, in the order in which they first came. */
function slicesOf(timeline, sums) {
  const seen = new Map();
  for (const { name } of sums.flatMap((problem) => problem?.slices ?? [])) seen.set(name, (seen.get(name) ?? 0) + 1);
  const kept = [...seen.keys()].sort((a, b) => seen.get(b) - seen.get(a)).slice(0, timeline.about.max_slices);
  const slices = [...seen.keys()]
    .filter((name) => kept.includes(name))
    .map((label, place) => {
      const own = sums.map((p) => p && { reports: p.reports, kpis: 0, ...p.slices.find(({ name }) => name === label) });
      const perReport = (field, span_s) =>
        timeline.mean(
          own,
          (s) => s[field] ?? 0,
          (s) => s.reports,
          span_s,
        );
      const perRatios = (field) =>
        timeline.mean(
          own,
          (s) => s[field] ?? 0,
          (s) => s.ratios ?? 0,
        );
      const byRatios = own.some((s) => s?.ratios);
      return {
        label,
        colour: sliceColour(place),
        demand: own.some((s) => s?.promised != null) ? perReport("demand_bps") : [],
        share: byRatios ? perRatios("share") : perReport("share", 1),
        min: perRatios("min"),
        max: perRatios("max"),
        shares: timeline.mean(
          own,
          (s) => s.satisfaction ?? 0,
          (s) => s.kpis,
        ),
        mean: sum(own, (s) => s.satisfaction ?? 0) / sum(own, (s) => s.kpis),
        promised: own.findLast((s) => s?.promised != null)?.promised ?? 1,
      };
    });
  return { slices, more: seen.size > kept.length || sums.some((problem) => problem?.more_slices) };
}

/** A burst is a jump over the demand just before it. A slow rise is none, nor is a start, nor a level that lasts. */
export function bursts(demand, tick_s) {
  const flags = demand.map(() => false);
  let [calm, length] = [[], 0];
  demand.forEach((value, place) => {
    // Near the top of a full window, so that demand which swings all the time is no burst.
    const usual = calm.toSorted((a, b) => a - b)[Math.floor((0.75 * CALM_S) / tick_s)];
    length = usual > 0 && value > BURST_FACTOR * usual ? length + 1 : 0;
    const lasts = length * tick_s >= BURST_MOST_S;
    if (length * tick_s >= BURST_LEAST_S) flags.fill(!lasts, place - length + 1, place + 1);
    if (lasts) [calm, length] = [[], 0];
    if (!length) calm = value === null ? [] : [...calm, value].slice(-CALM_S / tick_s);
  });
  return flags;
}

function bands(slices) {
  let top = [];
  return slices.map(({ label, colour, share }, place) => {
    top = share.map((value, tick) => (value === null ? null : value + (top[tick] ?? 0)));
    return { label, colour, readings: share, values: top, down: place ? "previous" : 0 };
  });
}

/** The moments at which the nodes left one policy for another. */
function switches(timeline, names) {
  const used = timeline.ticks.map((tick) => (tick?.policies ?? []).map((p) => p.name).filter((n) => names.includes(n)));
  return used.flatMap((now, place) => {
    const before = used.slice(Math.max(place - 4, 0), place).flat();
    const after = used.slice(place + 1, place + 5).flat();
    const label = now.find((name) => !before.includes(name));
    const lasts = before.length && after.length && after.every((name) => name === label);
    return lasts ? [{ at: timeline.seconds[place], label }] : [];
  });
}
