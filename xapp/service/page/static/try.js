// One request to /decide, edited by hand.

import { call } from "./api.js";
import { attempt, element, fill, find, keep } from "./dom.js";
import * as format from "./format.js";

export class TryIt {
  constructor() {
    this.form = find("#try");
    this.options = new Map();
    const { policy, body } = this.form.elements;
    policy.onchange = () => this.load();
    body.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.form.requestSubmit();
    };
    this.form.onsubmit = (event) => {
      event.preventDefault();
      attempt(find(".outcome", this.form), () => this.decide(body.value));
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
    if (!this.loaded && details.length) {
      if (this.options.has(first)) policy.value = first;
      this.load();
    }
  }

  load() {
    const { policy, body } = this.form.elements;
    body.value = format.json(this.details.find(({ name }) => name === policy.value).example);
    this.loaded = true;
  }

  async decide(body) {
    const output = find("pre", this.form);
    fill(output);
    const answer = await (await call("POST", "decide", { body })).json();
    const rounded = JSON.stringify(answer.decision, (_, v) => (typeof v === "number" && v % 1 ? +v.toPrecision(4) : v));
    fill(output, format.json({ ...answer, decision: JSON.parse(rounded) }));
    return answer.source === "policy" ? "The policy decided." : `The rule decided: ${answer.reason}`;
  }
}
