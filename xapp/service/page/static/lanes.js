// Charts with a lane for each slice, from the top down. Each lane runs from 0 to 100%.

import { Chart } from "./chart.js";
import * as format from "./format.js";

const LANE = 0.8;
const LEAST_LANE_REM = 1.9;

class LaneChart extends Chart {
  constructor(title, options) {
    const axis = {
      splits: () => this.tops.map((_, lane) => lane + LANE),
      values: () => this.tops.map(format.percent).reverse(),
      grid: { show: false },
    };
    const scale = { range: () => [0, this.tops.length - 1 + LANE + 0.02] };
    super(title, { format: format.percent, scale, axis, ...options });
  }

  /** `linesOf` takes a slice, a function that puts shares into its lane, and the foot of that lane. */
  showLanes(seconds, slices, linesOf, options) {
    this.tops = slices.map((slice) => slice.promised ?? 1);
    this.area.style.minHeight = `${(slices.length + 1) * LEAST_LANE_REM}rem`;
    const lines = slices.flatMap((slice, place) => {
      const foot = slices.length - 1 - place;
      return linesOf(slice, (shares) => shares.map((share) => (share === null ? null : foot + LANE * share)), foot);
    });
    super.draw(seconds, lines, options);
  }
}

/** A slice has `satisfaction` at each moment, `satisfied` over them all, and `promised`, which is dashed. */
export class SatisfactionChart extends LaneChart {
  draw(seconds, slices, options) {
    const linesOf = ({ label, colour, satisfaction, satisfied, promised }, inLane, down) => [
      { label, colour, values: inLane(satisfaction), down, readings: satisfaction, summary: format.percent(satisfied) },
      { colour: "text", dashed: true, values: inLane(seconds.map(() => promised)) },
    ];
    this.showLanes(seconds, slices, linesOf, options);
  }
}

/** A slice has a band from its `min` to its `max`, and a line for its `share`, which is what it was measured to use. */
export class RatioChart extends LaneChart {
  draw(seconds, slices, options) {
    const linesOf = ({ label, colour, min, max, share }, inLane) => {
      const words = (place) => `${format.ratios(min[place], max[place])}, uses ${format.percent(share[place])}`;
      return [
        { colour, faint: true, values: inLane(min) },
        { colour, faint: true, values: inLane(max), down: "previous" },
        { label, colour, values: inLane(share), words },
      ];
    };
    this.showLanes(seconds, slices, linesOf, options);
  }
}
