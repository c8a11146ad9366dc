// The buttons that steer a simulator. Only the demo's xApp tells of any.

import { call } from "./api.js";
import { element, keep } from "./dom.js";
import { attempt } from "./outcome.js";

export class DemoControls {
  constructor(problem) {
    this.path = `page/demo/${problem}`;
    this.events = { root: element("div", { className: "controls" }), views: new Map() };
    this.policies = {
      root: element("div", { className: "switch", role: "group", ariaLabel: "Policy" }),
      views: new Map(),
    };
    this.outcome = element("span", { className: "outcome", role: "status" });
    this.root = element("div", { className: "controls" }, this.outcome, this.events.root, this.policies.root);
  }

  show(panel) {
    this.root.hidden = !panel;
    if (!panel) return;
    this.offer(this.events, "event", panel.events, ({ label }) => label);
    this.offer(this.policies, "policy", panel.policies, ({ label, name }) => `${label}: ${name}`);
    for (const [name, { root }] of this.policies.views) root.ariaPressed = String(name === panel.policy);
  }

  offer(group, field, choices, text) {
    keep(
      group.root,
      group.views,
      choices.map(({ name }) => name),
      (name) => {
        const body = JSON.stringify({ [field]: name });
        const onclick = () => attempt(this.outcome, async () => void (await call("PATCH", this.path, { body })));
        return { root: element("button", { onclick }, text(choices.find((choice) => choice.name === name))) };
      },
    );
  }
}
