// One chart over time: uPlot for the drawing, and a legend that gives the figures as text.

import { element, fill, named } from "./dom.js";
import { colour, theme } from "./theme.js";

const STEPS_S = [5, 10, 15, 30, 60, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

export const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

export class Chart {
  /**
   * `scale` and `axis` are uPlot's options for y. `format` writes a value, and `shade` names the colour of shading.
   * Times are seconds from now, or Unix times in a chart with a `clock`. Charts with one `clock` share a pointer.
   */
  constructor(title, { note = "", format, scale = {}, axis = {}, shade = "burst", clock }) {
    Object.assign(this, { format, scale, axis, shadeColour: shade, clock, lines: [] });
    this.empty = element("p");
    this.area = element("div", { className: "plot" }, this.empty);
    this.legend = element("ul", { className: "legend" });
    this.note = element("small", {}, note);
    const heading = element("h3", {}, `${title} `, this.note);
    this.root = element("figure", { ariaLabel: title }, heading, this.area, this.legend);
    new ResizeObserver(() => this.plot?.setSize(this.size())).observe(this.area);
  }

  /**
   * A line has `values` to draw, a `colour`, and perhaps: a `label` for the legend, with a `summary` of its own, the
   * `readings` behind its values, or `words` for any place; `dashed` or `faint`; `down`, the line or the number that
   * its fill reaches down to.
   * `marks` are moments, `shaded` tells for each tick whether it stands out, and `empty` stands in for no lines.
   */
  draw(seconds, lines, { marks = [], shaded = [], empty = "" }) {
    Object.assign(this, { seconds, lines, marks, shaded });
    this.empty.hidden = lines.length > 0;
    fill(this.empty, empty);
    const looks = JSON.stringify([theme(), rem(), lines.map((line) => [line.colour, line.dashed, line.down])]);
    const data = [seconds, ...lines.map((line) => line.values)];
    if (looks === this.looks) {
      this.plot?.setData(data);
    } else {
      this.plot?.destroy();
      this.plot = lines.length ? new uPlot(this.options(), data, this.area) : null;
      this.looks = looks;
    }
    this.describe(this.plot?.cursor.idx);
  }

  size() {
    return { width: this.area.clientWidth, height: this.area.clientHeight };
  }

  options() {
    const unit = rem();
    // uPlot scales only the digits just before "px" by the device's pixel ratio, so the size must be whole.
    const font = `${Math.round(0.78 * unit)}px ${getComputedStyle(document.body).fontFamily}`;
    const axis = { font, stroke: colour("quiet"), ticks: { show: false }, grid: { stroke: colour("grid"), width: 1 } };
    const grid = { ...axis.grid, ...this.axis.grid };
    const written = (_, splits) => splits.map((value) => (value === null ? "" : this.format(value)));
    return {
      ...this.size(),
      padding: [1.1 * unit, 0.9 * unit, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: false },
        sync: { key: `time ${this.clock ?? ""}`, setSeries: false },
      },
      scales: { x: { time: false }, y: this.scale },
      axes: [
        {
          ...axis,
          size: 1.5 * unit,
          gap: 3,
          space: 4 * unit,
          incrs: STEPS_S,
          values: this.clock ? byClock : fromNow,
        },
        { ...axis, size: 3.4 * unit, gap: 4, space: 1.8 * unit, values: written, ...this.axis, grid },
      ],
      series: [{}, ...this.lines.map((line) => seriesOf(line, unit))],
      bands: this.lines.flatMap((line, place) => (line.down === "previous" ? [{ series: [place + 1, place] }] : [])),
      hooks: {
        drawClear: [(plot) => this.shade(plot, unit)],
        draw: [(plot) => this.mark(plot, unit)],
        setCursor: [(plot) => this.describe(plot.cursor.idx)],
      },
    };
  }

  /** The figures under the pointer, or else the latest. */
  describe(place) {
    const items = this.lines
      .filter((line) => line.label !== undefined)
      .map((line) => {
        const swatch = element("i", { className: line.dashed ? "dashed" : "" });
        swatch.style[line.dashed ? "color" : "background"] = `var(--${line.colour})`;
        const readings = line.readings ?? line.values;
        const at = place ?? readings.findLastIndex(Number.isFinite);
        const reading = line.words?.(at) ?? this.format(readings[at]);
        const figure = Number.isInteger(place) ? reading : (line.summary ?? reading);
        return element("li", {}, swatch, named(line.label), element("b", {}, figure));
      });
    fill(this.legend, ...items);
  }

  /** Behind the lines, and as a bar on top, which no fill hides. */
  shade(plot, unit) {
    const { ctx, bbox } = plot;
    const x = (place) => Math.round(plot.valToPos(this.seconds[Math.max(place, 0)], "x", true));
    const bar = 0.25 * unit * devicePixelRatio;
    ctx.save();
    for (const [name, top, height] of [
      [this.shadeColour, bbox.top, bbox.height],
      [`${this.shadeColour}-bar`, bbox.top - 2 * bar, bar],
    ]) {
      ctx.fillStyle = colour(name);
      this.shaded.forEach((on, place) => on && ctx.fillRect(x(place - 1), top, x(place) - x(place - 1), height));
    }
    ctx.restore();
  }

  /** A flag flies to the right, or as far left as a later one pushes it. One with no room leaves only its pole. */
  mark(plot, unit) {
    const { ctx, bbox } = plot;
    const size = 0.72 * unit * devicePixelRatio;
    let room = bbox.left + bbox.width;
    ctx.save();
    Object.assign(ctx, { font: `600 ${size}px sans-serif`, textAlign: "left", textBaseline: "middle" });
    for (const { at, label } of this.marks.toSorted((a, b) => b.at - a.at)) {
      const x = Math.round(plot.valToPos(at, "x", true));
      const width = Math.min(ctx.measureText(label).width + size, bbox.width / 2);
      const left = Math.min(x, room - width);
      ctx.fillStyle = colour("text");
      ctx.fillRect(x, 0, Math.ceil(devicePixelRatio), bbox.top + bbox.height);
      if (x > room + 1) continue;
      ctx.fillRect(left, 0, width + 1, 1.35 * size);
      ctx.fillStyle = colour("card");
      ctx.fillText(label, left + size / 2, 0.72 * size, width - size);
      room = left - 2;
    }
    ctx.restore();
  }
}

/** A time at the left edge would run into the other axis. */
const fromNow = (plot, splits) => splits.map((s) => (s < 0.93 * plot.scales.x.min ? "" : s ? `−${-s} s` : "now"));

function byClock(plot, splits, _, __, step_s) {
  const { min, max } = plot.scales.x;
  const inside = (s) => s > min + 0.04 * (max - min) && s < max - 0.04 * (max - min);
  return splits.map((s) => (inside(s) ? new Date(1000 * s).toTimeString().slice(0, step_s < 60 ? 8 : 5) : ""));
}

/** The values with a gap on each side, which no line would show. */
function alone(plot, series) {
  const known = plot.data[series].map(Number.isFinite);
  return [...known.keys()].filter((place) => known[place] && !known[place - 1] && !known[place + 1]);
}

function seriesOf({ colour: name, dashed, faint, down }, unit) {
  const series = {
    stroke: colour(name, faint ? 0.45 : 1),
    width: unit / (dashed || faint || down !== undefined ? 13 : 9),
    points: { show: false, filter: alone, size: unit / 3, fill: colour(name, faint ? 0.45 : 1) },
  };
  if (dashed) series.dash = [4 * devicePixelRatio, 3 * devicePixelRatio];
  if (down !== undefined) series.fill = colour(name, faint ? 0.2 : 0.55);
  if (typeof down === "number") series.fillTo = down;
  return series;
}

export const fromZero = { scale: { range: (_, __, high) => [0, Math.max(1.2 * high, 1)] } };

/** A logarithmic y with lines at powers of ten, and between them where the range is narrow. */
export function logarithmic(range) {
  const splits = (_, __, low, high) => {
    const [first, decades] = [Math.floor(Math.log10(low)), Math.log10(high / low)];
    const powers = Array.from({ length: decades + 2 }, (_, n) => 10 ** (first + n));
    return powers
      .filter((_, place) => place % Math.ceil(decades / 5) === 0)
      .flatMap((power) => (decades < 1.7 ? [power, 2 * power, 5 * power] : [power]))
      .filter((value) => value >= low * 0.999 && value <= high);
  };
  return { scale: { distr: 3, range }, axis: { splits, filter: (_, all) => all } };
}
