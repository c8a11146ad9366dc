// Numbers for people. Each gives a dash for what is not a number.

const orDash = (format) => (value) => (Number.isFinite(value) ? format(value).replace("-", "−") : "–");
const digits = (count, options) => new Intl.NumberFormat("en", { maximumSignificantDigits: count, ...options }).format;
const three = digits(3);

export const count = orDash(new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format);
export const short = orDash(digits(3, { notation: "compact" }));
export const score = orDash(digits(4, { minimumSignificantDigits: 4 }));
export const plain = orDash(digits(4));
export const signed = orDash(digits(2, { signDisplay: "exceptZero" }));
export const percent = orDash((share) => `${+(100 * share).toFixed(1)}%`);
export const ratios = (min, max) =>
  Number.isFinite(min + max) ? `${Math.round(100 * min)}–${Math.round(100 * max)}%` : "–";
export const duration = orDash((s) => (s < 0.9995e-3 ? `${three(s * 1e6)} µs` : `${three(s * 1e3)} ms`));
export const ago = orDash((s) => (s < 2 ? "now" : `${Math.round(s)} s ago`));
export const bits = orDash((bps) => {
  const step = Math.min(Math.max(Math.floor(Math.log10(bps) / 3), 0), 4);
  return `${three(bps / 1000 ** step)}${["", "k", "M", "G", "T"][step]}`;
});
export const rate = orDash((bps) => `${bits(bps).replace(/[\d.,]+/, "$& ")}bit/s`);
export const span = orDash((s) =>
  s < 120 ? `${count(s)} s` : s < 7200 ? `${count(s / 60)} min` : `${three(s / 3600)} h`,
);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** JSON with each list of numbers on one line. */
export function json(value, indent = "") {
  const nested = (item) => item !== null && typeof item === "object";
  if (!nested(value)) return JSON.stringify(value);
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const key = (name) => (Array.isArray(value) ? "" : `${JSON.stringify(name)}: `);
  const items = Object.entries(value).map(([name, item]) => key(name) + json(item, `${indent}  `));
  if (!Object.values(value).some(nested)) return `${open}${items.join(", ")}${close}`;
  return `${open}\n${items.map((item) => `${indent}  ${item}`).join(",\n")}\n${indent}${close}`;
}
