// What the state holds, and the setting that is read from it.
//
// The state holds each field's text as it was typed, and never a number beside it. So there is no
// earlier value that could stay in force while a field is unreadable.
// Names are keys of Maps, since a column may be called "constructor".

import { parseNumber } from "./format.js";

export const NO_GOAL = { sense: "maximize", what: "", value: "" };

/** The part of the state that the address holds, and that Reset puts back. */
export function initialSetting(model) {
  return {
    values: new Map(model.inputs.map((input) => [input.name, input.text(input.typical)])),
    min: new Map(),
    max: new Map(),
    must: new Map(), // the outcome that a pass/fail target must have
    measured: new Map(),
    locked: new Set(),
    coverage: 0.9,
    goals: [NO_GOAL],
    where: "",
    atMost: "", // how many of the `ingredients` a suggestion may use
    ingredients: new Set(),
    explore: false,
  };
}

export function initialState(model) {
  return {
    ...initialSetting(model),
    replacedBy: null, // the revision of the server's model, once it is no longer the first
    file: null,
    reading: {},
    useKnown: false,
    inputSearch: "",
    inputPages: 1,
    inputsWithCurves: [],
    targetSearch: "",
    firstTarget: 0,
  };
}

/**
 * Read the texts of the state as {row, known, spec}, in the form that the server takes.
 * `faults` has {part, name, label, message} for each field that cannot be read.
 */
export function readSetting(model, state) {
  const faults = [];
  function read(part, name, parse) {
    const text = state[part].get(name) ?? "";
    try {
      return text.trim() === "" ? null : parse(text);
    } catch (error) {
      faults.push({ part, name, label: labelOf(part, name), message: error.message });
      return null;
    }
  }

  const row = model.inputs.map(({ name, parse }) => [name, read("values", name, parse)]);
  const [known, spec] = [[], []];
  for (const { name, parse, limit } of model.targets) {
    const [min, max, must, measured] = ["min", "max", "must", "measured"].map((part) =>
      read(part, name, parse),
    );
    if (measured !== null) known.push([name, measured]);
    if (min !== null && max !== null && min > max) {
      const message = "Min is above Max. Swap them, or empty one.";
      faults.push({ part: "max", name, label: labelOf("max", name), message });
    } else if (must !== null || min !== null || max !== null) {
      const end = (value, side) => (value === null ? null : limit(value, side));
      spec.push([name, [end(must ?? min, -1), end(must ?? max, 1)]]);
    }
  }
  return {
    row: Object.fromEntries(row),
    known: Object.fromEntries(known),
    spec: spec.length ? Object.fromEntries(spec) : null,
    faults,
    rowFaults: faults.filter(({ part }) => part === "values" || part === "measured"),
    specFaults: faults.filter(({ part }) => part !== "values" && part !== "measured"),
  };
}

export const PART_NAMES = {
  values: "Value of",
  min: "Min",
  max: "Max",
  must: "Must be",
  measured: "Measured",
};

export const labelOf = (part, name) => `${PART_NAMES[part]} ${name}`;

/** The fault in the number of ingredients that are allowed, or null. */
export function atMostFault({ atMost, ingredients }) {
  if (atMost.trim() === "") return null;
  if (!/^\s*\d+\s*$/.test(atMost)) return `“${atMost}” is not a whole number.`;
  return ingredients.size < 2 ? "Tick the ingredients that count, at least two." : null;
}

/** The fault in a goal's value to match, or null. */
export function goalFault(model, { sense, what, value }) {
  if (sense !== "match" || what.trim() === "") return null;
  if (value.trim() === "") return "Type the value to match.";
  try {
    valueToMatch(model, what, value);
    return null;
  } catch (error) {
    return error.message;
  }
}

export function valueToMatch(model, what, text) {
  const target = model.targets.find(({ name }) => name === what.trim());
  return (target?.parse ?? parseNumber)(text);
}
