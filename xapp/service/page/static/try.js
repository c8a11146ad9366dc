// One request to /decide, edited by hand.

import { call } from "./api.js";
import { element, fill, find, keep } from "./dom.js";
import * as format from "./format.js";
import { attempt, clear } from "./outcome.js";

export class TryIt {
  constructor() {
    this.form = find("#try");
    this.outcome = find(".outcome", this.form);
    this.output = find("pre", this.form);
    this.options = new Map();
    const { policy, body } = this.form.elements;
    policy.onchange = () => this.load();
    body.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.form.requestSubmit();
    };
    this.form.onsubmit = (event) => {
      event.preventDefault();
      attempt(this.outcome, () => this.decide(body.value));
    };
  }

  show(details, first) {
    this.details = details;
    const { policy } = this.form.elements;
    keep(
      policy,
      this.options,
      details.map(({ name }) => name),
      (name) => ({ root: element("option", {}, name) }),
    );
    if (!this.loaded && this.options.has(first)) policy.value = first;
    if (details.length && this.loaded !== policy.value) this.load();
  }

  load() {
    const { policy, body } = this.form.elements;
    body.value = format.json(this.details.find(({ name }) => name === policy.value).example);
    this.loaded = policy.value;
    fill(this.output);
    clear(this.outcome);
  }

  async decide(body) {
    const example = this.loaded;
    fill(this.output);
    const answer = await (await call("POST", "decide", { body })).json();
    if (this.loaded !== example) return null;
    const rounded = JSON.stringify(answer.decision, (_, v) => (typeof v === "number" && v % 1 ? +v.toPrecision(4) : v));
    fill(this.output, format.json({ ...answer, decision: JSON.parse(rounded) }));
    if (answer.source === "policy") return { text: "The policy decided." };
    return { text: `The policy did not decide, so the rule did: ${answer.reason}`, tone: "warn" };
  }
}
