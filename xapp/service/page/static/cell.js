// One cell: its link and mode, what is wrong, its slices now, and its history.

import { cellPath } from "./api.js";
import { CellHistory } from "./cell-history.js";
import { badge, element, fill, keep, named, quiet } from "./dom.js";
import * as format from "./format.js";
import { attempt } from "./outcome.js";
import { sliceTable } from "./slices.js";
import { callWithToken } from "./token.js";

const LINKS = {
  reporting: ["Reporting", "good"],
  subscribing: ["Connected, subscribing", "warn"],
  silent: ["Connected, no reports", "warn"],
  down: ["No link", "bad"],
};
const CONTROLS = { ccc: "control by E2SM-CCC", rc: "control by E2SM-RC, as a cap on each UE" };
const LISTED_UES = 8;

/** A first word that is a file's name or a key keeps its case. */
const sentence = (text) => text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/[^.?]$/, "$&.");
/** What stands between backticks is a command. */
const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part));

export const faultNote = ({ what, fix }) =>
  element("li", {}, element("strong", {}, sentence(what)), " ", ...withCode(fix));

export class CellCard {
  constructor(name, open, onChange) {
    Object.assign(this, { name, onChange });
    this.badges = element("span", { className: "controls" });
    this.about = element("p", { className: "quiet" });
    this.outcome = element("p", { className: "outcome", role: "status" });
    const mode = (action, label) => element("button", { onclick: () => this.change("POST", `/${action}`) }, label);
    this.modes = { watching: mode("watch", "Watch: static ratios"), applying: mode("apply", "Apply: the xApp") };
    const modes = element(
      "div",
      { className: "switch", role: "group", ariaLabel: "Mode" },
      ...Object.values(this.modes),
    );
    this.faults = element("ul", { className: "faults" });
    this.unsliced = { root: element("div", { className: "controls unsliced" }), views: new Map() };
    this.slices = element("table", { className: "slices", ariaLabel: "Slices" });
    this.notes = element("ul", { className: "notes quiet" });
    this.history = new CellHistory(name);
    this.root = element(
      "details",
      { className: "card cell", ariaLabel: `Cell ${name}`, open, ontoggle: onChange },
      element("summary", {}, element("h3", {}, named(name)), this.badges),
      element("div", { className: "head" }, this.about, modes),
      ...[this.outcome, this.faults, this.unsliced.root, this.slices, this.notes, this.history.root],
    );
  }

  /** The card itself shows a success, so only a failure is told. */
  change(method, path, body) {
    return attempt(this.outcome, async () => {
      await callWithToken(method, cellPath(this.name, path), body);
      this.onChange();
    });
  }

  show(cell) {
    const mode = cell.mode === "applying" ? badge("Applying", "accent") : badge("Watching: nothing is sent", "quiet");
    const faults = cell.faults.length && badge(format.plural(cell.faults.length, "fault"), "bad");
    fill(this.badges, badge(...LINKS[cell.link]), mode, verdict(cell.slices), faults);
    if (!this.root.open) return;

    for (const [name, button] of Object.entries(this.modes)) button.ariaPressed = String(name === cell.mode);
    const facts = [cell.e2_node, format.plural(cell.prbs, "PRB"), `policy ${cell.policy}`, CONTROLS[cell.control]];
    fill(this.about, facts.filter(Boolean).join(" · "));
    fill(this.faults, ...cell.faults.map(faultNote));
    this.offerSlices(cell);
    fill(this.slices, ...sliceTable(cell));
    const notes = [cell.reason && `the policy did not decide, so the rule did: ${cell.reason}`, ...cell.notes];
    fill(this.notes, ...notes.filter(Boolean).map((note) => element("li", {}, sentence(note))));
    this.history.refresh(cell);
  }

  /** A form for each UE that is in no slice. */
  offerSlices({ slices, ues_in_no_slice }) {
    keep(this.unsliced.root, this.unsliced.views, ues_in_no_slice.slice(0, LISTED_UES), (ue) => {
      const choice = element("select", { required: true });
      const onsubmit = (event) => {
        event.preventDefault();
        this.change("PUT", `/ues/${encodeURIComponent(ue)}`, JSON.stringify({ slice: choice.value }));
      };
      const parts = [element("label", {}, quiet(`Put UE ${ue} in `), choice), element("button", {}, "Assign")];
      return { choice, root: element("form", { className: "controls", ariaLabel: `UE ${ue}`, onsubmit }, ...parts) };
    });
    const option = (value, label = value) => element("option", { value, defaultSelected: !value }, label);
    for (const { choice } of this.unsliced.views.values()) {
      fill(choice, option("", "a slice"), ...slices.map(({ name }) => option(name)));
    }
  }
}

/** A slice that cannot be judged never counts as met. */
function verdict(slices) {
  const [missed, met, unknown] = ["missed", "met", "unknown"].map((s) => slices.filter(({ status }) => status === s));
  if (missed.length) return badge(`SLA missed in slice ${missed.map(({ name }) => name).join(", ")}`, "bad");
  if (!met.length) return null;
  const text = `${format.plural(met.length, "SLA")} met`;
  return unknown.length ? badge(`${text}, ${unknown.length} not known`, "warn") : badge(text, "good");
}
