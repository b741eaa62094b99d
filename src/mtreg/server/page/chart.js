// One target against one input: the curve, its band, the limits, and the present setting.

import { element, shape } from "./dom.js";
import { figure, roundStep } from "./format.js";

const SIDE = 1000; // of a chart, in its own coordinates
const LAYERS = [
  "outside",
  "rules",
  "band",
  "whiskers",
  "limits",
  "needle",
  "curve far",
  "curve",
  "dots far",
  "dots",
  "halo",
  "point",
];

/** An axis over these values, with round ticks. It moves in steps, so it is still during a drag. */
export function axisFor(values) {
  const finite = values.filter((value) => Number.isFinite(value));
  let [low, high] = finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
  if (low === high)
    [low, high] = [low - (Math.abs(low) / 10 || 1), high + (Math.abs(high) / 10 || 1)];
  const step = roundStep((high - low) / 5);
  const half = step / 2;
  [low, high] = [(Math.floor(low / half) - 0.5) * half, (Math.ceil(high / half) + 0.5) * half];
  const first = Math.ceil(low / step);
  const count = Math.floor(high / step) - first + 1;
  const ticks = Array.from({ length: count }, (_, k) => (first + k) * step);
  return {
    ticks,
    label: (tick) => figure(tick, step, 1),
    share: (value) => (value - low) / (high - low),
  };
}

/** An axis that ends just beyond these ticks. */
export function fixedAxis(ticks, labels) {
  const margin = (ticks.at(-1) - ticks[0]) / 12;
  const [low, high] = [ticks[0] - margin, ticks.at(-1) + margin];
  return {
    ticks,
    label: (tick) => labels[ticks.indexOf(tick)],
    share: (value) => (value - low) / (high - low),
  };
}

/** The labels of an axis, each at its own height. */
export function tickLabels(axis) {
  return axis.ticks.map((tick) => {
    const label = element("span", {}, axis.label(tick));
    label.style.bottom = `${100 * axis.share(tick)}%`;
    return label;
  });
}

export class Chart {
  constructor() {
    this.layers = new Map(LAYERS.map((name) => [name, shape("path", { class: name })]));
    const frame = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", role: "img" };
    this.node = shape("svg", frame, ...this.layers.values());
  }

  /**
   * `points` and `current` are {at, mean, lower, upper, unusual}, with `at` from 0 to 1.
   * `current.at` is null if the input is empty, and `min` or `max` if there is no such limit.
   */
  draw({ axis, points, current, min, max, isDiscrete, description }) {
    // Far outside the frame is as good as infinitely far, and keeps the numbers small.
    const bounded = (share) => Math.round(SIDE * Math.min(Math.max(share, -20), 20));
    const y = (value) => bounded(1 - axis.share(value));
    const spot = (point, key = "mean") => `${bounded(point.at)} ${y(point[key])}`;
    const across = (value) => `M0 ${y(value)}H${SIDE}`;
    const dot = (point) => `M${spot(point)}h0`;

    const limits = [min, max].filter((limit) => limit !== null);
    const paths = {
      rules: axis.ticks.map(across),
      limits: limits.map(across),
      outside: [
        min === null ? "" : `${across(min)}V${SIDE}H0z`,
        max === null ? "" : `${across(max)}V0H0z`,
      ],
    };
    const drawn = points.filter((point) => point.mean !== null);
    const banded = drawn.filter((point) => point.lower !== null && point.upper !== null);
    if (isDiscrete) {
      paths.whiskers = banded.map((point) => `M${spot(point, "lower")}L${spot(point, "upper")}`);
      paths.dots = drawn.filter((point) => !point.unusual).map(dot);
      paths["dots far"] = drawn.filter((point) => point.unusual).map(dot);
    } else {
      const lower = banded.map((point) => spot(point, "lower"));
      const upper = banded.map((point) => spot(point, "upper")).reverse();
      paths.band = banded.length ? [`M${[...lower, ...upper].join("L")}z`] : [];
      const isFar = (k) => k > 0 && Boolean(drawn[k - 1].unusual || drawn[k].unusual);
      const line = (far) =>
        drawn.map((point, k) => (k && isFar(k) === far ? "L" : "M") + spot(point));
      paths.curve = line(false);
      paths["curve far"] = line(true);
    }
    if (current.at !== null && current.mean !== null) {
      paths.needle = [`M${bounded(current.at)} 0V${SIDE}`];
      paths.halo = paths.point = [dot(current)];
    }
    for (const [name, layer] of this.layers) layer.setAttribute("d", paths[name]?.join("") ?? "");
    this.node.setAttribute("aria-label", description);
    this.node.classList.toggle("crowded-levels", Boolean(isDiscrete) && points.length > 12);
  }
}
