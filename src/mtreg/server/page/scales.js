// An input's values as positions along its slider and its charts.

import { cellText, roundStep } from "./format.js";

const SLIDER_STEPS = 250;
const CURVE_POINTS = 29;
const MOST_LEVELS_DRAWN = 60;
const [MINUTE, HOUR, DAY, WEEK] = [60, 3600, 86400, 604800];

/**
 * A scale has the ends `low` and `high`, a `step`, `position(value)` and its inverse
 * `value(position)`, `label(position)`, and `sweep(position)`: where to compute its curves.
 * An input whose range the model file does not hold has none.
 */
export function scaleOf(input) {
  if (input.levels) return levelScale(input.levels);
  if (input.low === null) return null;
  return input.kind === "date" ? dateScale(input) : numberScale(input);
}

/** Where a position lies between the ends, from 0 to 1. */
export const share = (scale, position) => (position - scale.low) / (scale.high - scale.low || 1);

function range(first, last, step) {
  return Array.from(
    { length: Math.floor((last - first) / step + 1e-9) + 1 },
    (_, k) => first + k * step,
  );
}

const sortedOnce = (positions) => [...new Set(positions)].sort((a, b) => a - b);

function numberScale({ low, high, whole }) {
  const step = Math.max(roundStep((high - low || 1) / SLIDER_STEPS), whole ? 1 : 0);
  const tidy = (position) => Number(position.toPrecision(15));
  const grid = range(0, CURVE_POINTS - 1, 1).map(
    (k) => low + ((high - low) * k) / (CURVE_POINTS - 1),
  );
  return {
    low,
    high,
    step,
    position: (value) => value,
    value: (position) => Math.min(Math.max(tidy(Math.round(position / step) * step), low), high),
    label: (position) => cellText(tidy(Math.round((10 * position) / step) * (step / 10))),
    sweep: () => sortedOnce(whole ? grid.map(Math.round) : grid),
  };
}

/** Positions are seconds. Times are shown as they are written, or in UTC if they have a zone. */
function dateScale({ low: first, high: last }) {
  const hasZone = (text) => /T.*(Z|[+-]\d\d:\d\d)$/.test(text);
  const position = (text) =>
    Date.parse(hasZone(text) || !text.includes("T") ? text : `${text}Z`) / 1000;
  const clock = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 19);
  const [low, high] = [position(first), position(last)];
  const isDaily = !first.includes("T");
  // Whole days or weeks keep a daily or weekly cycle from showing as a false zigzag.
  const inWholePeriods = (wanted) => {
    const seconds = Math.max(wanted, isDaily ? DAY : 1);
    const period = [WEEK, DAY, HOUR, MINUTE].find((each) => each <= seconds) ?? 1;
    return Math.round(seconds / period) * period;
  };
  const typed = (seconds) => clock(seconds).slice(0, isDaily ? 10 : undefined);
  const stride = inWholePeriods((high - low) / CURVE_POINTS);
  return {
    low,
    high,
    step: Math.min(inWholePeriods((high - low) / SLIDER_STEPS), DAY),
    position,
    isDaily,
    typed,
    value: (seconds) => typed(seconds) + (hasZone(first) ? "Z" : ""),
    label: (seconds) =>
      clock(seconds).slice(...(isDaily || high - low > 2 * DAY ? [0, 10] : [11, 16])),
    sweep(current) {
      const start = low + (((((current ?? low) - low) % stride) + stride) % stride);
      return range(start, Math.max(high, start), stride);
    },
  };
}

function levelScale(levels) {
  const last = levels.length - 1;
  const index = (position) => Math.min(Math.max(Math.round(position), 0), last);
  return {
    low: -0.5,
    high: last + 0.5,
    isDiscrete: true,
    position: (value) => levels.findIndex((level) => String(level) === String(value)),
    value: (position) => levels[index(position)],
    label: (position) => cellText(levels[index(position)]),
    sweep: () => range(0, last, Math.ceil(levels.length / MOST_LEVELS_DRAWN)),
  };
}
