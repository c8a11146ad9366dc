// One card for each policy: its versions side by side, the guard's verdict, and what an operator can do.

import { policyPath } from "./api.js";
import { badge, element, fill, quiet } from "./dom.js";
import * as format from "./format.js";
import { attempt, unchanged } from "./outcome.js";
import { takeFiles } from "./push.js";
import { byVersion, overRule } from "./timeline.js";
import { callWithToken } from "./token.js";

const TONES = { undecided: "quiet", doubtful: "warn", "not worse": "good", worse: "bad" };
const DONE = { push: "pushed", promote: "promoted", rollback: "rolled back", delete: "deleted", keep: "kept" };

export class PolicyCard {
  constructor(name, onChange) {
    Object.assign(this, { name, onChange });
    this.about = element("p", { className: "quiet" });
    this.table = element("table");
    this.notes = element("div", { className: "notes" });
    this.history = element("ul", { className: "list" });
    this.more = element("details", {}, element("summary", {}, "History and training"), this.history);
    this.outcome = element("p", { className: "outcome", role: "status" });
    this.promote = this.button("", () => this.change("promote", this.promote, "Promoted"));
    this.rollBack = this.button("", () => this.change("rollback", this.rollBack, "Rolled back"));
    const chooser = element("input", { type: "file", accept: ".onnx", hidden: true });
    const push = element("button", { onclick: () => chooser.click() }, "Push a file");
    const buttons = [push, chooser, this.button("Download", () => this.download()), this.promote, this.rollBack];
    this.root = element(
      "article",
      { className: "card policy", ariaLabel: name },
      element("div", { className: "head" }, element("h3", {}, name), this.about),
      ...[this.table, this.notes, this.more, this.outcome],
      element("div", { className: "controls" }, ...buttons),
    );
    takeFiles(this.root, chooser, this.outcome, name);
  }

  /** Buttons stay in the tab order when there is nothing for them to do, so that the focus is never lost. */
  button(label, action) {
    const onclick = async (event) => {
      if (event.currentTarget.ariaDisabled === "true" || this.busy) return;
      this.busy = true;
      await attempt(this.outcome, action);
      this.busy = false;
    };
    return element("button", { onclick }, label);
  }

  async change(action, { value: version }, done) {
    const reply = await callWithToken("POST", policyPath(this.name, `/${action}?version=${version}`));
    this.onChange();
    return { text: `${done} version ${version}.`, holds: unchanged(await reply.json()) };
  }

  async download() {
    const file = await (await callWithToken("GET", policyPath(this.name, "/onnx"))).blob();
    const href = URL.createObjectURL(file);
    element("a", { href, download: `${this.name}.onnx` }).click();
    URL.revokeObjectURL(href);
  }

  show(timeline, policy, detail) {
    const { candidate, guard, shadow, previous, last_change: last } = policy;
    const totals = byVersion(timeline.ticks.flatMap((tick) => tick?.problems ?? []));
    const column = (stage, version, metadata) => [
      stage,
      element("code", {}, version),
      evaluation(metadata?.evaluation),
      achieved(totals.get(`${policy.name} ${version}`)),
    ];
    const columns = [column(badge("live", "good"), policy.live, detail?.metadata)];
    if (candidate) {
      const stage = candidate.percent ? `canary, ${candidate.percent}%` : candidate.stage;
      columns.push(column(badge(stage, "warn"), candidate.version, detail?.candidate_metadata));
    }
    const rows = ["Stage", "Version", "Evaluation", "Last minute"].map((title, row) =>
      element(
        "tr",
        {},
        element("th", { scope: "row" }, title),
        ...columns.map((cells) => element("td", {}, cells[row])),
      ),
    );
    fill(this.about, `problem ${policy.problem}, recipe ${policy.recipe}`);
    fill(this.table, element("tbody", {}, ...rows));
    fill(
      this.notes,
      guard && note(badge(`Guard: ${guard.verdict}`, TONES[guard.verdict]), ` ${guard.version}: ${guard.reason}`),
      shadow && note(badge("Shadow", shadow.failures ? "warn" : "quiet"), ` ${shadowed(shadow)}`),
      last?.by === "guard" && note(badge("Guard", last.action === "keep" ? "good" : "bad"), ` ${told(last)}`),
      previous.length && note(quiet("Earlier versions: "), element("code", {}, previous.join(" "))),
    );
    if (detail !== this.detail)
      fill(this.history, ...past((this.detail = detail)).map((text) => element("li", {}, text)));
    const live = previous.length ? { stage: "live", version: policy.live } : null;
    aim(this.promote, "Promote", candidate);
    aim(this.rollBack, "Roll back", candidate ?? live);
  }
}

/**
 * Has a button name the version that it acts on. Under the pointer or the keyboard it takes no other version, or a
 * second press, or one just after the guard's own rollback, would remove a version that was not meant.
 */
function aim(button, verb, target) {
  const label = target ? `${verb} ${target.stage} ${target.version.slice(0, 6)}` : verb;
  const held = button.value && button.matches(":hover, :focus-visible");
  if (!held) Object.assign(button, { value: target?.version ?? "", textContent: label });
  button.ariaDisabled = String(!target || button.textContent !== label);
}

const note = (...children) => element("p", {}, ...children);

/** A file's evaluation is free in form. This reads the trainer's: the policy first, then what it is compared with. */
function evaluation(given) {
  const results = Array.isArray(given?.results) ? given.results : [];
  const [own, ...others] = results.filter((r) => typeof r?.method === "string" && Number.isFinite(r.score)).slice(0, 4);
  if (!own) return quiet("none in the file");
  const beside = others.map(({ method, score }) => `${method.slice(0, 40)} ${format.score(score)}`).join(", ");
  return element("span", {}, element("b", {}, format.score(own.score)), beside && quiet(` (${beside})`));
}

function achieved(total) {
  if (!total) return quiet("no KPIs");
  const figures = [
    overRule(total) !== null && `rule ${format.score(total.rule_score / total.kpis)}`,
    format.plural(total.kpis, "KPI"),
    total.fallbacks && `${format.percent(total.fallbacks / total.kpis)} fallbacks`,
  ];
  const mean = element("b", {}, format.score(total.score / total.kpis));
  return element("span", {}, mean, quiet(` (${figures.filter(Boolean).join(", ")})`));
}

function shadowed({ reports, failures, last_failure, mean_difference }) {
  if (!reports) return "It has seen no report yet.";
  if (failures === reports) return `It failed on ${format.plural(reports, "report")}, all that it saw: ${last_failure}`;
  const differs = `It would give out ${format.percent(mean_difference)} of the resources differently`;
  return `${differs}, over ${format.plural(reports, "report")}.${failures ? ` It failed on ${failures}: ${last_failure}` : ""}`;
}

const told = ({ action, version, stage, reason }) =>
  `${DONE[action]} ${version}${stage === "live" ? "" : ` (${stage})`}${reason ? `: ${reason}` : ""}`;

function past(detail) {
  if (!detail) return [];
  const { seed, reward, departures } = detail.metadata;
  return [
    `Trained with seed ${seed ?? "unknown"} and reward ${reward || "unknown"}.`,
    ...departures.slice(0, 20).map((text) => `Unlike the paper: ${text}`),
    ...detail.history
      .toReversed()
      .map((change) => `${new Date(change.time).toLocaleString()}, ${change.by} ${told(change)}`),
  ];
}
