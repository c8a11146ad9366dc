// Pushing a policy file, dropped or chosen. Nothing is sent until its name and stage are confirmed.

import { policyPath } from "./api.js";
import { element, fill, find } from "./dom.js";
import { attempt, unchanged } from "./outcome.js";
import { callWithToken } from "./token.js";

const dialog = find("#stages");
const form = find("form", dialog);
const { policy, stage, percent } = form.elements;
const chooser = find("#push [type=file]");
let names = [];
let onChange;

/** A new name can only go live. Beside a live version, the stage that changes no decision comes first. */
function offerStages() {
  const exists = names.includes(policy.value.trim());
  for (const choice of stage) choice.disabled = !exists && choice.value !== "live";
  stage.value = exists ? "shadow" : "live";
  percent.disabled = true;
}

/** The query for a push, or null if the operator cancels. */
async function askStage(file, name) {
  fill(find("h2", dialog), `Push ${file.name}`);
  policy.value = name ?? file.name.replace(/\.onnx$/i, "");
  policy.readOnly = name !== undefined;
  offerStages();
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  if (dialog.returnValue !== "push") return null;
  return new URLSearchParams({ stage: stage.value, ...(stage.value === "canary" && { percent: percent.value }) });
}

function push([file, ...others], outcome, name) {
  return attempt(outcome, async () => {
    if (!file || others.length) throw new Error("Drop one ONNX file at a time.");
    const query = await askStage(file, name);
    if (!query) return null;
    const pushed = await (await callWithToken("PUT", policyPath(policy.value.trim(), `?${query}`), file)).json();
    onChange();
    const role = pushed.stage === "live" ? "live" : `the ${pushed.stage}`;
    return { text: `Version ${pushed.version} of ${pushed.name} is ${role}.`, holds: unchanged(pushed) };
  });
}

/** Pushes the files that are dropped on `zone` or chosen in `input`, as the policy `name` if there is one. */
export function takeFiles(zone, input, outcome, name) {
  zone.ondragover = () => zone.classList.add("dragged-over");
  zone.ondragleave = () => zone.classList.remove("dragged-over");
  zone.ondrop = (event) => {
    zone.classList.remove("dragged-over");
    push(event.dataTransfer.files, outcome, name);
  };
  input.onchange = () => {
    if (input.files.length) push(input.files, outcome, name);
    input.value = ""; // Or the same file could not be chosen twice.
  };
}

export function showNames(known) {
  names = known;
  fill(find("#names"), ...names.map((value) => element("option", { value })));
}

export function startPush(changed) {
  onChange = changed;
  takeFiles(find("#push .drop"), chooser, find("#push .outcome"));
  policy.oninput = offerStages;
  find("fieldset", form).onchange = () => (percent.disabled = stage.value !== "canary");
  form.elements.cancel.onclick = () => dialog.close();
  // The browser's own answer to a file is to leave the page for it.
  for (const kind of ["dragover", "drop"]) {
    addEventListener(kind, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  }
}
