// Suggestions for the limits, goals and locks, which load into the controls.

import { posting } from "./api.js";
import { element, fill, find, markCurrency, named, tell, toggled, warning } from "./dom.js";
import { listed } from "./format.js";
import { requireSound, Unanswerable, whenChanged } from "./page.js";
import { loadButton, rowList } from "./row-list.js";
import { atMostFault, goalFault, NO_GOAL, valueToMatch } from "./state.js";

const SENSES = { maximize: "Maximise", minimize: "Minimise", match: "Match" };
const OUT_OF_DATE =
  "Out of date: a limit, a goal, a lock, the intervals or the model has changed since this search. " +
  "Press Suggest again.";

export function addSuggestions(page) {
  const section = find("#suggest");
  const suggestions = page.addResult({
    when: "on request",
    question: () => question(page),
    ask: posting("page/suggest"),
  });
  addGoals(page);
  addConstraints(page);
  addIngredients(page);
  addLocks(page);
  find("form", section).addEventListener("submit", (event) => {
    event.preventDefault();
    suggestions.request();
    page.render();
  });

  const drawList = whenChanged((answer, error) => {
    const load = (row, number) =>
      loadButton(page, row, `suggestion ${number}`, () => page.state.locked);
    const parts = error ? [warning(error)] : (answer?.warnings.map(warning) ?? []);
    if (answer?.rows.length) {
      parts.push(...rowList("Suggestions", page.model, suggestions.asked.coverage, answer, load));
    }
    if (answer?.kept.length) {
      const rules = named(answer.kept.join("; "));
      parts.push(element("p", { class: "note" }, "Kept, as in the training table: ", rules));
    }
    find(".result", section).replaceChildren(...parts);
  });
  page.addView(() => {
    const { answer, error, obstacle, isCurrent, isAwaited } = suggestions;
    markCurrency(section, suggestions);
    drawList(answer, isCurrent ? error : null);
    const notices = [answer && !isCurrent && OUT_OF_DATE, obstacle].filter(Boolean);
    tell(find(".notice", section), isAwaited ? "Searching…" : notices.join(" "));
  });
}

function question({ model, state, setting }) {
  const locked = [...state.locked].sort();
  const isLocked = ({ part, name }) => part === "values" && state.locked.has(name);
  requireSound([...setting.specFaults, ...setting.faults.filter(isLocked)]);
  const fault = [atMostFault(state), ...state.goals.map((goal) => goalFault(model, goal))];
  if (fault.some(Boolean)) throw new Unanswerable("Mend the marked field first.");
  const empty = locked.find((name) => setting.row[name] === null);
  if (empty !== undefined) {
    throw new Unanswerable(`${empty} is locked but empty. Give it a value, or unlock it.`);
  }

  const goals = (sense) => state.goals.filter((goal) => goal.sense === sense && goal.what.trim());
  const matches = goals("match").map(({ what, value }) => [
    what.trim(),
    valueToMatch(model, what, value),
  ]);
  const where = state.where.split("\n").filter((line) => line.trim());
  if (state.atMost.trim()) {
    const names = [...state.ingredients].sort().map(inExpression);
    where.push(`count(${names.join(", ")}) <= ${Number(state.atMost)}`);
  }
  return {
    maximize: goals("maximize").map((goal) => goal.what.trim()),
    minimize: goals("minimize").map((goal) => goal.what.trim()),
    match: Object.fromEntries(matches),
    spec: setting.spec,
    vary: Object.fromEntries(locked.map((name) => [name, setting.row[name]])),
    where,
    explore: state.explore,
    coverage: state.coverage,
  };
}

const inExpression = (name) => (/^[A-Za-z_]\w*$/.test(name) ? name : `\`${name}\``);

function addGoals(page) {
  const { model } = page;
  const names = [...model.targets, ...model.inputs].map(({ name }) => name);
  find("#names").append(...names.map((value) => element("option", { value })));
  let lines = [];
  const layOut = whenChanged((count) => {
    lines = Array.from({ length: count }, (_, place) => goalLine(page, place));
    find("#goals").replaceChildren(...lines.map((line) => line.node));
  });
  page.addView(() => {
    layOut(page.state.goals.length);
    page.state.goals.forEach((goal, place) => lines[place].show(goal));
  });
  find("#add-goal").addEventListener("click", () => {
    page.update({ goals: [...page.state.goals, NO_GOAL] });
    find("input", lines.at(-1).node).focus();
  });
}

function goalLine(page, place) {
  const typed = { autocomplete: "off", spellcheck: "false" };
  const options = Object.entries(SENSES).map(([value, text]) => element("option", { value }, text));
  const fields = {
    sense: element("select", { "aria-label": "Direction of the goal" }, ...options),
    what: element("input", { ...typed, "aria-label": "Goal", list: "names" }),
    value: element("input", { ...typed, "aria-label": "Value to match", placeholder: "value" }),
  };
  for (const [key, field] of Object.entries(fields)) {
    field.addEventListener("input", () => {
      const { goals } = page.state;
      page.update({ goals: goals.with(place, { ...goals[place], [key]: field.value }) });
    });
  }
  const message = element("p", { class: "field-fault", hidden: "" });
  function show(goal) {
    const fault = goalFault(page.model, goal);
    fill(fields.sense, goal.sense);
    fill(fields.what, goal.what);
    fill(fields.value, goal.value, fault);
    fields.value.hidden = goal.sense !== "match";
    tell(message, fault);
  }
  return { node: element("div", { class: "goal" }, ...Object.values(fields), message), show };
}

function addConstraints(page) {
  const where = find("#where");
  const [first, second] = page.model.inputs.filter(
    ({ kind, clock }) => kind === "number" && !clock,
  );
  if (second) {
    const total = Number((first.typical + second.typical).toPrecision(2));
    const sum = `${inExpression(first.name)} + ${inExpression(second.name)}`;
    where.placeholder = `Such as: ${sum} <= ${total}`;
  }
  where.addEventListener("input", () => page.update({ where: where.value }));

  const { mode } = find("#suggest form").elements;
  for (const radio of mode) {
    radio.addEventListener("input", () => page.update({ explore: mode.value === "explore" }));
  }
  page.addView(() => {
    fill(where, page.state.where);
    mode.value = page.state.explore ? "explore" : "best";
  });
}

/** Offer to limit how many ingredients are used. An ingredient is an input that can be left out. */
function addIngredients(page) {
  const [fieldset, atMost] = [find("#ingredients"), find("#at-most")];
  const names = page.model.inputs.filter(({ low }) => low === 0).map(({ name }) => name);
  fieldset.hidden = names.length < 2;
  const boxes = names.sort().map((name) => {
    const box = element("input", { type: "checkbox" });
    box.addEventListener("input", () => {
      page.update({ ingredients: toggled(page.state.ingredients, name, box.checked) });
    });
    find(".choices", fieldset).append(element("label", {}, box, named(name)));
    return box;
  });
  atMost.addEventListener("input", () => page.update({ atMost: atMost.value }));
  page.addView(() => {
    const fault = atMostFault(page.state);
    fill(atMost, page.state.atMost, fault);
    tell(find(".field-fault", fieldset), fault);
    boxes.forEach((box, place) => (box.checked = page.state.ingredients.has(names[place])));
  });
}

function addLocks(page) {
  const button = find("#lock-all");
  button.addEventListener("click", () => {
    const names = page.state.locked.size ? [] : page.model.inputs.map(({ name }) => name);
    page.update({ locked: new Set(names) });
  });
  page.addView(() => {
    const locked = [...page.state.locked];
    button.textContent = locked.length ? "Unlock all" : "Lock all";
    tell(find("#locks"), locked.length ? `Locked: ${listed(locked)}` : "No input is locked.");
  });
}
