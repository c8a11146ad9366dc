// A cell's slices as of its last report: each SLA in words, and the ratios beside the use that was measured.

import { element, named, quiet } from "./dom.js";
import * as format from "./format.js";
import { sliceColour } from "./theme.js";

const COLUMNS = ["Slice", "SLA, for each UE", "Now", "Minimum and maximum", "PRBs used", "Why"];
const STATUS = {
  met: ["Met", "good"],
  missed: ["Missed", "bad"],
  idle: ["No traffic", "quiet"],
  unknown: ["Not known", "warn"],
  "best effort": ["No SLA", "quiet"],
};

const lines = (...parts) => parts.filter(Boolean).map((part) => element("div", {}, part));
const ratios = ({ min_prb_ratio, max_prb_ratio }) => format.ratios(min_prb_ratio / 100, max_prb_ratio / 100);

export function sliceTable(cell) {
  const rows = cell.slices.map((slice, place) => {
    const cells = [sla(slice.sla), now(slice), inForce(cell, slice), use(cell, slice), [slice.why ?? "–"]];
    const ues = slice.ues.length ? `, ${format.plural(slice.ues.length, "UE")}` : "";
    const title = lines(named(slice.name), quiet(`S-NSSAI ${slice.snssai}${ues}`));
    const row = element("tr", {}, element("th", { scope: "row" }, ...title));
    row.style.setProperty("--slice", `var(--${sliceColour(place)})`);
    // A narrow window has no room for columns, and shows the title in each cell.
    cells.forEach((parts, n) => (row.appendChild(element("td", {}, ...parts)).dataset.title = COLUMNS[n + 1]));
    return row;
  });
  const titles = COLUMNS.map((title) => element("th", { scope: "col" }, title));
  return [element("thead", {}, element("tr", {}, ...titles)), element("tbody", {}, ...rows)];
}

function sla({ dl_bps, dl_delay_ms, ul_bps, ul_delay_ms, reliability, weight }) {
  const need = (bps, delay_ms, direction) =>
    (bps || delay_ms) &&
    [bps && format.rate(bps), direction, delay_ms && `within ${delay_ms} ms`].filter(Boolean).join(" ");
  const needs = [need(dl_bps, dl_delay_ms, "down"), need(ul_bps, ul_delay_ms, "up")].filter(Boolean);
  const onTime = dl_delay_ms || ul_delay_ms ? `${+(100 * reliability).toFixed(6)}% on time, ` : "";
  return lines(needs.join(", ") || "Best effort", quiet(`${onTime}weight ${weight}`));
}

function now({ status, misses, dl_bps, dl_delay_ms }) {
  const [word, tone] = STATUS[status];
  const verdict = status === "missed" ? `${word} for ${format.percent(misses)} of UEs` : word;
  const figures = [dl_bps && format.rate(dl_bps), dl_delay_ms && format.duration(dl_delay_ms / 1e3)].filter(Boolean);
  return lines(element("b", { className: tone }, verdict), quiet(figures.join(", ")));
}

/** A decision that the gNB has not acknowledged is never shown as sent. */
function inForce({ link, mode, controls }, slice) {
  if (link === "down") return lines("Not known");
  const [held, decided] = [ratios(slice.in_force), slice.decided && ratios(slice.decided)];
  const sent = held !== ratios(slice.static) || (mode === "applying" && held === decided && controls.acknowledged);
  const proposed =
    mode === "watching" ? `${decided} proposed, not sent` : held !== decided && `${decided} decided, not in force`;
  const figure = element("span", {}, element("b", {}, held), sent ? " sent" : " static");
  return lines(figure, decided && proposed && quiet(proposed));
}

/** The use as a bar, in a band from the minimum to the maximum in force. */
function use({ link }, { prb_percent, in_force }) {
  if (link === "down" || prb_percent === null) return ["–"];
  const gauge = element("span", { className: "gauge", ariaHidden: "true" });
  const percents = { min: in_force.min_prb_ratio, max: in_force.max_prb_ratio, used: Math.min(prb_percent, 100) };
  for (const [name, percent] of Object.entries(percents)) gauge.style.setProperty(`--${name}`, `${percent}%`);
  return lines(element("b", {}, format.percent(prb_percent / 100)), gauge);
}
