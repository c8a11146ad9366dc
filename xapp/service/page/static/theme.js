// Light or dark: the system's choice, until the button overrides it.

import { element, find } from "./dom.js";

const KEY = "xapp-theme";
const SLICE_COLOURS = 8;
const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();

export const theme = () => root.dataset.theme ?? (system.matches ? "dark" : "light");

export const sliceColour = (place) => `slice-${place % SLICE_COLOURS}`;

/** A colour of the style sheet, in a form that a canvas takes. Below full strength it fades into the card's. */
export function colour(name, strength = 1) {
  const key = `${theme()} ${name} ${strength}`;
  if (!colours.has(key)) {
    const probe = document.body.appendChild(element("i"));
    probe.style.color = `color-mix(in srgb, var(--${name}) ${100 * strength}%, var(--card))`;
    colours.set(key, getComputedStyle(probe).color);
    probe.remove();
  }
  return colours.get(key);
}

export function startTheme(onChange) {
  const button = find("#theme");
  const other = () => (theme() === "dark" ? "light" : "dark");
  const apply = () => {
    if (localStorage.getItem(KEY)) root.dataset.theme = localStorage.getItem(KEY);
    button.textContent = other() === "dark" ? "Dark" : "Light";
    button.ariaLabel = `Switch to the ${other()} theme`;
    onChange();
  };
  button.onclick = () => {
    localStorage.setItem(KEY, other());
    apply();
  };
  system.onchange = apply;
  apply();
}
