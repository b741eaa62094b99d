// Rows with predictions that can be loaded, as the suggestions and an uploaded table list them.

import { jumpTo } from "./address.js";
import { element, find, goTo, named } from "./dom.js";
import { cellText, percent } from "./format.js";

const MOST_COLUMNS = 40;

/**
 * Make a table that scrolls sideways: the verdicts, each target with its interval, the answer's
 * other columns, and the inputs. `loadButton(row, number)` gives the first cell of a row.
 */
export function rowList(label, model, coverage, { rows, others }, loadButton) {
  const columns = [];
  if ("p_pass" in rows[0]) columns.push([["Chance of passing"], (row) => [percent(row.p_pass)]]);
  if (rows.some((row) => row.unusual)) {
    const flag = () => element("span", { class: "flag" }, "unusual");
    columns.push([[], (row) => (row.unusual ? [flag()] : [])]);
  }
  model.targets.slice(0, MOST_COLUMNS).forEach((target, place) => {
    const hasInterval = target.interval && "lower" in rows[0];
    const meaning = hasInterval ? `${100 * coverage}% interval` : (target.meaning ?? "");
    const cell = (row) => [
      element("b", {}, target.format(row.mean[place])),
      note(hasInterval ? target.interval(row.lower[place], row.upper[place]) : ""),
    ];
    columns.push([[named(target.name), note(meaning)], cell]);
  });
  for (const name of others.slice(0, MOST_COLUMNS)) {
    columns.push([[named(name)], (row) => [named(cellText(row.others[name]))]]);
  }
  for (const { name, kind, clock, zone, text } of model.inputs.slice(0, MOST_COLUMNS)) {
    const written = kind === "number" && !clock ? cellText : (value) => cellText(text(value));
    columns.push([[named(name), note(zone ?? "")], (row) => [named(written(row.inputs[name]))]]);
  }

  const heads = columns.map(([heading]) => element("th", { scope: "col" }, ...heading));
  const lines = rows.map((row, place) => {
    const cells = columns.map(([, cell]) => element("td", {}, ...cell(row)));
    return element("tr", {}, element("th", { scope: "row" }, loadButton(row, place + 1)), ...cells);
  });
  const header = element("tr", {}, element("td"), ...heads);
  const table = element("table", { class: "list" }, header, ...lines);
  const isCut = [model.targets, model.inputs, others].some((all) => all.length > MOST_COLUMNS);
  return [
    element("div", { class: "scrolls", tabindex: 0, role: "region", "aria-label": label }, table),
    ...(isCut ? [element("p", { class: "note" }, "Not all of the columns are shown here.")] : []),
  ];
}

const note = (text) => element("span", { class: "note" }, text);

/**
 * Make a button that puts a listed row into the controls, but for the inputs in `kept()`.
 * A measurement belongs to the setting that it was taken at, so the row's own replace any others.
 */
export function loadButton(page, row, name, kept = () => new Set()) {
  const button = element("button", { type: "button", "aria-label": `Load ${name}` }, "Load");
  button.addEventListener("click", () => {
    const values = new Map(page.state.values);
    for (const input of page.model.inputs) {
      if (!kept().has(input.name)) values.set(input.name, input.text(row.inputs[input.name]));
    }
    const measured = new Map();
    page.model.targets.forEach((target, place) => {
      const value = row.measured?.[place] ?? null;
      if (value !== null) measured.set(target.name, target.text(value));
    });
    jumpTo(page, { values, measured });
    goTo(find("#profiler"));
  });
  return button;
}
