// Rows with predictions, as the suggestions and an uploaded table show them.

import { element, find, goTo, named } from "./dom.js";
import { cellText, percent } from "./format.js";
import { formatOf } from "./target-card.js";

const MOST_COLUMNS = 40;

/**
 * A table that scrolls sideways: the verdicts, each target with its interval, then the `others`.
 * `lead(place)` gives the first cell of a row.
 */
export function resultTable(label, model, rows, others, lead) {
  const has = (name) => Object.hasOwn(rows[0], name);
  const columns = [];
  if (has("p_pass")) columns.push(["Chance of passing", (row) => [percent(row.p_pass)]]);
  if (rows.some((row) => row.unusual === true)) {
    columns.push([
      "",
      (row) => (row.unusual ? [element("span", { class: "flag" }, "unusual")] : []),
    ]);
  }
  for (const target of model.targets.slice(0, MOST_COLUMNS)) {
    const format = formatOf(target);
    const [lower, upper] = [`${target.name}_lower`, `${target.name}_upper`];
    const interval = (row) =>
      element("span", { class: "note" }, `${format(row[lower])} to ${format(row[upper])}`);
    const cell = (row) => [
      element("b", {}, format(row[target.name])),
      ...(has(lower) ? [interval(row)] : []),
    ];
    columns.push([target.name, cell]);
  }
  for (const name of others.slice(0, MOST_COLUMNS)) {
    columns.push([name, (row) => [named(cellText(row[name]))]]);
  }

  const heads = columns.map(([heading]) => element("th", { scope: "col" }, named(heading)));
  const lines = rows.map((row, place) => {
    const cells = columns.map(([, cell]) => element("td", {}, ...cell(row)));
    return element("tr", {}, element("th", { scope: "row" }, lead(place)), ...cells);
  });
  const table = element(
    "table",
    { class: "list" },
    element("tr", {}, element("td"), ...heads),
    ...lines,
  );
  const isCut = Math.max(model.targets.length, others.length) > MOST_COLUMNS;
  return [
    element("div", { class: "scrolls", tabindex: 0, role: "region", "aria-label": label }, table),
    ...(isCut ? [element("p", { class: "note" }, "Not all of the columns are shown here.")] : []),
  ];
}

/** A button that puts the inputs of `row` into the controls. */
export function loadButton(setting, row, name) {
  const button = element("button", { type: "button", "aria-label": `Load ${name}` }, "Load");
  button.addEventListener("click", () => {
    for (const input of setting.model.inputs) setting.values.set(input.name, row[input.name]);
    setting.loaded();
    goTo(find("#profiler"));
  });
  return button;
}

/** The names of the columns that `resultTable` shows by itself. */
export function predictedNames(model) {
  const suffixed = ({ name }) => [name, `${name}_lower`, `${name}_upper`];
  return new Set(["p_pass", "unusual", ...model.targets.flatMap(suffixed)]);
}
