// Each kind of target: how its prediction is written, and how its limits are typed.

import { axisFor, fixedAxis } from "./chart.js";
import { figure, parseNumber, percent } from "./format.js";

/**
 * Add to the server's description of a target:
 *
 * - `parts`, the fields that it has, with `parse(text)`, its inverse `text`, and any `choices`;
 * - `limit(value, side)`, where the range of a min (side -1) or a max (side 1) ends;
 * - `format(value)` for a prediction, `amount(value)` for a part of one, and
 *   `interval(lower, upper)`, which is missing where an interval would say nothing;
 * - `axis(values)`, the axis of its charts.
 */
export function targetFrom(described) {
  const kinds = {
    number: numberTarget,
    summary: summaryTarget,
    pass_fail: passFailTarget,
    grade: gradedTarget,
  };
  return { ...described, ...kinds[described.kind](described) };
}

/** Values show two digits of the target's error, but between three and six of its range. */
function numberTarget({ low, high, rmse, mean }) {
  const scales = [high - low, 10 * rmse].filter((scale) => scale > 0);
  const scale = scales.length ? Math.max(Math.min(...scales), (high - low) / 1000) : mean;
  const format = (value) => figure(value, scale);
  return {
    parts: ["min", "max", "measured"],
    parse: parseNumber,
    text: String,
    limit: (value) => value,
    format,
    amount: format,
    interval: (lower, upper) => `${format(lower)} to ${format(upper)}`,
    axis: (values) => axisFor([low, high, ...values]),
  };
}

/** A field's peak, mean or least value can be limited, but is not measured on its own. */
const summaryTarget = (described) => ({ ...numberTarget(described), parts: ["min", "max"] });

/** The prediction is the chance of the second level. */
function passFailTarget({ levels, values }) {
  return {
    ...levelsOf(levels, values),
    parts: ["must", "measured"],
    meaning: `chance of “${levels[1]}”`,
    format: percent,
    amount: (value) => `${figure(100 * value, 100)}%`,
    axis: () => fixedAxis([0, 0.5, 1], ["0%", "50%", "100%"]),
  };
}

/** The prediction is a mean of the grades' numbers, so the nearest grade names it. */
function gradedTarget({ levels, values }) {
  const own = levelsOf(levels, values);
  const amount = (value) => figure(value, 10);
  return {
    ...own,
    parts: ["min", "max", "measured"],
    format: (value) => `${own.text(value)} (${amount(value)})`,
    amount,
    interval: (lower, upper) => [...new Set([lower, upper].map(own.text))].join(" to "),
    axis: () => fixedAxis(values, values.map(String)),
  };
}

function levelsOf(levels, values) {
  function parse(text) {
    const place = levels.indexOf(text.trim());
    if (place < 0) throw new Error(`“${text}” is not one of ${levels.join(", ")}.`);
    return values[place];
  }
  function text(value) {
    const distances = values.map((each) => Math.abs(each - value));
    return levels[distances.indexOf(Math.min(...distances))];
  }
  // A limit lies halfway to the next level, so that it takes in all of its own.
  function limit(value, side) {
    const place = values.indexOf(value);
    const next = values[place + side] ?? 2 * value - values[place - side];
    return (value + next) / 2;
  }
  return { choices: levels, parse, text, limit };
}
