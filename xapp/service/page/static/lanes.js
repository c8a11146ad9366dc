// Charts with a lane for each slice, from the top down. Each lane runs from 0 to 100%.

import { Chart, rem } from "./chart.js";
import * as format from "./format.js";

const LANE = 0.8;
const LANE_REM = 2;
const NAME_LENGTH = 10;

const shortened = (name) => (name.length > NAME_LENGTH ? `${name.slice(0, NAME_LENGTH - 1)}…` : name);

/** A subclass has `linesOf`, which takes a slice, a function that puts shares into its lane, and the lane's foot. */
class LaneChart extends Chart {
  constructor(title, options) {
    // A grid line at the foot and the top of each lane, and its name between them.
    const axis = {
      size: () => rem() * (1 + 0.5 * Math.max(...this.names.map((name) => shortened(name).length))),
      splits: () => this.names.flatMap((_, foot) => [foot, foot + LANE / 2, foot + LANE]),
      values: () => this.names.toReversed().flatMap((name) => ["", shortened(name), ""]),
      grid: { filter: (_, splits) => splits.map((split, place) => (place % 3 === 1 ? null : split)) },
    };
    const scale = { range: () => [-0.02, this.names.length - 1 + LANE + 0.02] };
    super(title, { format: format.percent, scale, axis, ...options });
  }

  draw(seconds, slices, options) {
    this.names = slices.map((slice) => slice.label);
    this.area.style.minHeight = `${(slices.length + 1) * LANE_REM}rem`;
    const lines = slices.flatMap((slice, place) => {
      const foot = slices.length - 1 - place;
      return this.linesOf(
        slice,
        (shares) => shares.map((share) => (share === null ? null : foot + LANE * share)),
        foot,
      );
    });
    super.draw(seconds, lines, options);
  }
}

/** A slice has `shares` to fill its lane up to, their `mean`, and perhaps a level that is `promised`, drawn dashed. */
export class ShareChart extends LaneChart {
  linesOf({ label, colour, shares, mean, promised }, inLane, down) {
    const summary = format.percent(mean) + (promised < 1 ? `, SLA ${format.percent(promised)}` : "");
    const filled = { label, colour, values: inLane(shares), down, readings: shares, summary };
    return promised ? [filled, { colour: "text", dashed: true, values: inLane(shares.map(() => promised)) }] : [filled];
  }
}

/** A slice has a band from its `min` to its `max`, and a line for its `share`, which is what it was measured to use. */
export class RatioChart extends LaneChart {
  constructor(title, options) {
    super(title, { note: "and PRBs used", ...options });
    this.legend.classList.add("rows");
  }

  linesOf({ label, colour, min, max, share }, inLane) {
    const words = (place) => `${format.ratios(min[place], max[place])}, uses ${format.percent(share[place])}`;
    return [
      { colour, faint: true, values: inLane(min) },
      { colour, faint: true, values: inLane(max), down: "previous" },
      { label, colour, values: inLane(share), words },
    ];
  }
}
