// Pushing a policy file, dropped or chosen.

import { policyPath } from "./api.js";
import { attempt, find } from "./dom.js";
import { callWithToken } from "./token.js";

const form = find("#push");
const { policy, stage, percent, file: chooser } = form.elements;

function push(files, outcome, nameFor, onChange) {
  const [file, ...others] = files;
  return attempt(outcome, async () => {
    if (!file || others.length) throw new Error("Drop one ONNX file at a time.");
    const query = new URLSearchParams({
      stage: stage.value,
      ...(stage.value === "canary" && { percent: percent.value }),
    });
    const pushed = await (await callWithToken("PUT", policyPath(nameFor(file), `?${query}`), file)).json();
    onChange();
    return `Version ${pushed.version} of ${pushed.name} is ${pushed.stage === "live" ? "live" : `the ${pushed.stage}`}.`;
  });
}

export function takeDrops(zone, outcome, nameFor, onChange) {
  zone.ondragover = () => zone.classList.add("dragged-over");
  zone.ondragleave = () => zone.classList.remove("dragged-over");
  zone.ondrop = (event) => {
    zone.classList.remove("dragged-over");
    push(event.dataTransfer.files, outcome, nameFor, onChange);
  };
}

export function startPush(onChange) {
  const outcome = find(".outcome", form);
  const nameFor = (file) => policy.value.trim() || file.name.replace(/\.onnx$/i, "");
  takeDrops(find(".drop", form), outcome, nameFor, onChange);
  chooser.onchange = () => {
    if (chooser.files.length) push(chooser.files, outcome, nameFor, onChange);
    chooser.value = ""; // Or the same file could not be chosen twice.
  };
  stage.onchange = () => (percent.parentElement.hidden = stage.value !== "canary");
  stage.onchange();
  form.onsubmit = (event) => event.preventDefault();
  // The browser's own answer to a file is to leave the page for it.
  for (const kind of ["dragover", "drop"]) {
    addEventListener(kind, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  }
}
