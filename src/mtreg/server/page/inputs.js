// Each kind of input: how its value is typed, and where it lies along its slider and its charts.

import { cellText, parseNumber, roundStep } from "./format.js";

const SLIDER_STEPS = 250;
const CURVE_POINTS = 29;
const MOST_LEVELS_DRAWN = 60;
const [MINUTE, HOUR, DAY, WEEK] = [60, 3600, 86400, 604800];
const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d)?)?$/;
const CLOCK = /^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$/;

/**
 * Add to the server's description of an input:
 *
 * - `parse(text)`, which gives the value that the server takes or throws, and its inverse `text`;
 * - `choices`, the texts of a category;
 * - `scale`, unless the model file holds no range. It has the ends `low` and `high`, a `step`,
 *   `position(value)` and its inverse `value(position)`, `label(position)`, and `sweep(position)`,
 *   the positions at which the curves are computed.
 */
export function inputFrom(described) {
  let kind = described.clock ? clockInput : numberInput;
  if (described.levels) kind = categoryInput;
  else if (described.kind === "date") kind = dateInput;
  const own = kind(described);
  return { ...described, ...own, text: (value) => (value === null ? "" : own.text(value)) };
}

/** Where a position lies between the ends, from 0 to 1. */
export const share = (scale, position) => (position - scale.low) / (scale.high - scale.low || 1);

export const sortedOnce = (positions) => [...new Set(positions)].sort((a, b) => a - b);

function range(first, last, step) {
  const length = Math.floor((last - first) / step + 1e-9) + 1;
  return Array.from({ length }, (_, k) => first + k * step);
}

function numberInput({ low, high, whole }) {
  const step = Math.max(roundStep((high - low || 1) / SLIDER_STEPS), whole ? 1 : 0);
  const scale = low === null ? null : numberScale(low, high, step, whole);
  return { parse: parseNumber, text: String, scale };
}

function numberScale(low, high, step, whole) {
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

/** A time of day or a duration, which the model counts in seconds. */
function clockInput({ low, high }) {
  function parse(text) {
    const [, hours, minutes, seconds] = text.trim().match(CLOCK) ?? [];
    if (!hours) throw new Error(`“${text}” is not a time. Type one such as 14:30.`);
    return HOUR * hours + MINUTE * minutes + Number(seconds ?? 0);
  }
  function text(value) {
    const seconds = Number((value % MINUTE).toFixed(6));
    const parts = [Math.floor(value / HOUR), Math.floor((value % HOUR) / MINUTE), seconds];
    const padded = parts.map((part) => (part < 10 ? `0${part}` : part));
    return padded.slice(0, seconds ? 3 : 2).join(":");
  }
  const step = high - low > HOUR ? MINUTE : 1;
  return { parse, text, scale: { ...numberScale(low, high, step, true), label: text } };
}

/** Positions are seconds on the clock of the input's `zone`, whose offset values then carry. */
function dateInput({ low, high, zone, offset = "" }) {
  const seconds = (iso) => Date.parse(iso) / 1000;
  const shift = offset ? seconds("1970-01-01T00:00Z") - seconds(`1970-01-01T00:00${offset}`) : 0;
  const clock = (position) => new Date(1000 * position).toISOString().slice(0, -1);
  const isDaily = low !== null && !low.includes("T");

  function position(text) {
    const [, day, time = "00:00", own] = text.trim().match(DATE) ?? [];
    const wall = `${day}T${time.replace(/^\d:/, "0$&")}`;
    const found = seconds(`${wall}Z`);
    // Browsers read 30 February as a day in March.
    if (Number.isNaN(found) || !clock(found).startsWith(day)) {
      const example = isDaily ? "2024-12-31" : "2024-12-31 14:30";
      throw new Error(`“${text}” is not a date. Type one such as ${example}.`);
    }
    return own && zone ? seconds(wall + own) + shift : found;
  }
  function shown(at) {
    const text = clock(at)
      .replace("T", " ")
      .replace(/(:00)?\.000$/, "");
    return isDaily ? text.replace(/ 00:00$/, "") : text;
  }
  const value = (at) => shown(at).replace(" ", "T") + offset;
  const own = { parse: (text) => value(position(text)), text: (iso) => shown(position(iso)) };
  if (low === null) return { ...own, scale: null };

  const [first, last] = [position(low), position(high)];
  // Whole days or weeks keep a daily or weekly cycle from showing as a false zigzag.
  function inWholePeriods(wanted) {
    const length = Math.max(wanted, isDaily ? DAY : 1);
    const period = [WEEK, DAY, HOUR, MINUTE].find((each) => each <= length) ?? 1;
    return Math.round(length / period) * period;
  }
  const stride = inWholePeriods((last - first) / CURVE_POINTS);
  const scale = {
    low: first,
    high: last,
    step: Math.min(inWholePeriods((last - first) / SLIDER_STEPS), DAY),
    position,
    value,
    label: (at) => clock(at).slice(...(isDaily || last - first > 2 * DAY ? [0, 10] : [11, 16])),
    sweep(current) {
      const start = first + (((((current ?? first) - first) % stride) + stride) % stride);
      return range(start, Math.max(last, start), stride);
    },
  };
  return { ...own, scale };
}

function categoryInput({ levels }) {
  const choices = levels.map(String);
  const last = levels.length - 1;
  const value = (position) => levels[Math.min(Math.max(Math.round(position), 0), last)];
  function parse(text) {
    if (!choices.includes(text)) throw new Error(`“${text}” is not one of its categories.`);
    return levels[choices.indexOf(text)];
  }
  const scale = {
    low: -0.5,
    high: last + 0.5,
    isDiscrete: true,
    position: (level) => choices.indexOf(String(level)),
    value,
    label: (position) => String(value(position)),
    sweep: () => range(0, last, Math.ceil(levels.length / MOST_LEVELS_DRAWN)),
  };
  return { parse, text: String, choices, scale };
}
