// The ticks of the last minute, and the series that charts draw from them.

const LEAST_S = 15;
const HOLD_S = 2;

export const sum = (items, of = (item) => item) => items.reduce((total, item) => total + (item ? of(item) : 0), 0);

export class Timeline {
  constructor(about) {
    this.about = about;
    this.known = new Map();
    this.latest = -1;
  }

  /** Takes a reply of /page/live. `ticks` then has a place for every tick, empty where there was no traffic. */
  add(news) {
    const { tick_s, ticks: most } = this.about;
    for (const tick of news.ticks) this.known.set(tick.number, tick);
    for (const number of this.known.keys()) if (number <= news.latest - most) this.known.delete(number);
    this.latest = news.latest;
    this.time_s = news.time_s;
    const length = Math.max(this.latest - Math.min(...this.known.keys()) + 1, LEAST_S / tick_s);
    this.ticks = Array.from({ length }, (_, place) => this.known.get(this.latest - length + 1 + place));
    this.seconds = this.ticks.map((_, place) => (place - length + 1) * tick_s);
  }

  /** For each tick, the items of the `span_s` that end with it. */
  trailing(items, span_s) {
    const width = Math.max(Math.round(span_s / this.about.tick_s), 1);
    return items.map((_, place) => items.slice(Math.max(place - width + 1, 0), place + 1));
  }

  /** A moving mean. It holds briefly where nothing came, so that a slow node still draws a line. */
  mean(items, total, count, span_s = 0) {
    let [held, age_s] = [null, 0];
    return this.trailing(items, span_s).map((recent) => {
      const counted = sum(recent, count);
      age_s = counted ? 0 : age_s + this.about.tick_s;
      if (counted) held = sum(recent, total) / counted;
      return age_s <= HOLD_S ? held : null;
    });
  }

  /** Lines for the changes that these policies' histories tell of. */
  marks(details) {
    return details.flatMap(({ history }) =>
      history
        .filter((change) => change.action !== "keep")
        .map((change) => ({
          at: Math.min(Date.parse(change.time) / 1000 - this.time_s, 0),
          label: change.action === "push" && change.stage !== "live" ? change.stage : change.action,
        }))
        .filter((mark) => mark.at >= this.seconds[0]),
    );
  }
}

/** KPIs of a problem's ticks, added up by policy and version, in the order in which they first came. */
export function byVersion(sums) {
  const totals = new Map();
  for (const version of sums.flatMap((problem) => problem?.versions ?? [])) {
    const key = `${version.policy} ${version.version}`;
    const total = totals.get(key);
    if (!total) totals.set(key, { ...version, key });
    else for (const field of ["kpis", "score", "fallbacks", "compared", "rule_score"]) total[field] += version[field];
  }
  return totals;
}

/** Only KPIs that all have the rule's score can be set against it. */
export const overRule = (total) =>
  total.compared === total.kpis ? (total.score - total.rule_score) / total.kpis : null;

export const ofProblem = (timeline, name) => timeline.ticks.map((tick) => tick?.problems.find((p) => p.name === name));
