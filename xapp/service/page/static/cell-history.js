// A cell's last minute, hour or day, and how it went under the static ratios beside under the xApp's.

import { cellPath, read } from "./api.js";
import { Chart, fromZero } from "./chart.js";
import { element, fill, named, quiet } from "./dom.js";
import * as format from "./format.js";
import { RatioChart, ShareChart } from "./lanes.js";
import { sliceColour } from "./theme.js";
import { sum } from "./timeline.js";

const SPANS = {
  minute: { since: "1m", every_ms: 900 },
  hour: { since: "1h", every_ms: 10_000 },
  day: { since: "24h", every_ms: 60_000 },
};
const LEAST_S = 5;
const NOTE = "A green bar marks the time spent applying. Met and missed are estimates from KPM's means.";

const shares = (percents) => percents.map((percent) => (percent === null ? null : percent / 100));

export class CellHistory {
  constructor(name) {
    this.name = name;
    const options = { clock: name, shade: "applied" };
    this.missed = new ShareChart("SLA missed", { note: "share of UEs, 0 to 100%", ...options });
    this.ratios = new RatioChart("Ratios in force", options);
    this.throughput = new Chart("Throughput", { note: "bit/s down", format: format.bits, ...fromZero, ...options });
    this.outcomes = element("table", { className: "outcomes", ariaLabel: "SLA met in each mode" });
    this.buttons = Object.keys(SPANS).map((value) =>
      element("button", { value, onclick: () => this.choose(value) }, `Last ${value}`),
    );
    this.report = element("a", {}, "Report");
    const caption = element("h3", {}, "SLA met ", element("small", {}, "under each mode's own load"));
    const charts = [this.missed, this.ratios, this.throughput].map((chart) => chart.root);
    this.charts = element("div", { className: "charts" }, ...charts, element("div", {}, caption, this.outcomes));
    this.note = element("p", { className: "quiet" });
    this.root = element(
      "div",
      {},
      element(
        "div",
        { className: "head" },
        element("div", { className: "switch", role: "group", ariaLabel: "History" }, ...this.buttons),
        this.note,
        this.report,
      ),
      this.charts,
    );
    this.choose("minute");
  }

  choose(span) {
    Object.assign(this, { span, due: 0 });
    for (const button of this.buttons) button.ariaPressed = String(button.value === span);
    const tz = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const query = new URLSearchParams({ since: SPANS[span].since, format: "html", tz });
    this.report.href = cellPath(this.name, `/report?${query}`);
    if (this.cell) this.refresh(this.cell);
  }

  /** Asks again if it is time to. A failure is shown in place of the charts, and holds up nothing else. */
  async refresh(cell) {
    const { span } = this;
    this.cell = cell;
    if (performance.now() >= this.due) {
      this.due = Infinity;
      const series = await read(cellPath(this.name, `/series?span=${span}`)).catch((error) => ({ error }));
      if (span !== this.span) return;
      this.series = series;
      this.due = performance.now() + SPANS[series.error ? "minute" : span].every_ms;
    }
    if (this.series) this.draw(this.series);
  }

  draw(series) {
    const { time_s, applying = [], error } = series;
    const reported = applying.some(Number.isFinite);
    const absent = error && error.status !== 404 ? error.message : `No report in the last ${this.span}.`;
    fill(this.note, reported ? NOTE : absent);
    this.charts.hidden = this.report.hidden = !reported;
    if (!reported) return;
    const names = [...new Set([...this.cell.slices, ...series.slices].map(({ name }) => name))];
    const slices = series.slices.map((slice) => ({
      label: slice.name,
      colour: sliceColour(names.indexOf(slice.name)),
      values: slice.dl_bps,
      shares: slice.misses,
      mean: 1 - (slice.totals.all?.attainment ?? NaN),
      min: shares(slice.min_in_force),
      max: shares(slice.max_in_force),
      share: shares(slice.used_prb_percent),
    }));
    const options = { shaded: applying.map((share) => share >= 0.5) };
    for (const chart of [this.missed, this.ratios, this.throughput]) chart.draw(time_s, slices, options);
    fill(this.outcomes, ...compared(series));
  }
}

/** The report's totals, with a column for each mode that lasted long enough to say anything. */
function compared({ slices, totals }) {
  const row = (title, figure) => {
    const cells = ["watching", "applying"].map((mode) =>
      element("td", {}, totals[mode]?.reported_s >= LEAST_S ? figure(mode) : "–"),
    );
    return element("tr", {}, element("th", { scope: "row" }, title), ...cells);
  };
  const share = (value) => element("b", {}, format.percent(value));
  const titles = ["Slice", "Static ratios", "The xApp"].map((title) => element("th", { scope: "col" }, title));
  const rows = [
    ...slices.map((slice) => row(named(slice.name), (mode) => share(slice.totals[mode]?.attainment))),
    row("All, weighted", (mode) => share(totals[mode].score)),
    row(quiet("Carried"), (mode) => format.rate(sum(slices, (slice) => slice.totals[mode]?.dl_bps ?? 0))),
    row(quiet("Time"), (mode) => format.span(totals[mode].reported_s)),
  ];
  return [element("thead", {}, element("tr", {}, ...titles)), element("tbody", {}, ...rows)];
}
