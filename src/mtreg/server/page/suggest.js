// Suggestions for the limits, goals and locks, which load into the controls.

import { post } from "./api.js";
import { element, find, onSubmit, warning } from "./dom.js";
import { listed } from "./format.js";
import { loadButton, predictedNames, resultTable } from "./results.js";

export function offerSuggestions(setting) {
  const { model } = setting;
  const section = find("#suggest");
  const inputs = model.inputs.map((input) => input.name);

  const names = [...model.targets.map((target) => target.name), ...inputs];
  find("#names").append(...names.map((value) => element("option", { value })));
  const numbers = model.inputs.filter((input) => input.kind === "number");
  if (numbers.length > 1) find("#where").placeholder = exampleConstraint(numbers[0], numbers[1]);
  addGoal();
  find("#add-goal").addEventListener("click", () => addGoal().focus());

  find("#lock-all").addEventListener("click", () => {
    setting.locked = new Set(setting.locked.size ? [] : inputs);
    setting.loaded();
  });
  setting.addEventListener("change", () => {
    const locked = [...setting.locked];
    find("#lock-all").textContent = locked.length ? "Unlock all" : "Lock all";
    find("#locks").textContent = locked.length
      ? `Locked: ${listed(locked)}`
      : "No input is locked.";
  });

  onSubmit(section, "Searching…", async () => {
    const { rows, warnings } = await post("suggest", question(setting, find("form", section)));
    if (!rows.length) return warnings.map(warning);
    const shown = new Set([...predictedNames(model), ...inputs]);
    const sums = Object.keys(rows[0]).filter((name) => !shown.has(name));
    const load = (place) => loadButton(setting, rows[place], `suggestion ${place + 1}`);
    const table = resultTable("Suggestions", model, rows, [...sums, ...inputs], load);
    return [...warnings.map(warning), ...table];
  });
}

function addGoal() {
  const senses = [
    element("option", { value: "maximize" }, "Maximise"),
    element("option", { value: "minimize" }, "Minimise"),
  ];
  const sense = element("select", { "aria-label": "Direction of the goal" }, ...senses);
  const what = element("input", {
    list: "names",
    "aria-label": "Goal",
    autocomplete: "off",
    spellcheck: "false",
  });
  find("#goals").append(element("div", { class: "goal" }, sense, what));
  return what;
}

function question(setting, form) {
  const goals = { maximize: [], minimize: [] };
  for (const {
    children: [sense, what],
  } of form.querySelectorAll(".goal")) {
    if (what.value.trim()) goals[sense.value].push(what.value.trim());
  }
  const fixed = [...setting.locked].map((name) => [name, setting.values.get(name)]);
  for (const [name, value] of fixed) {
    if (value === null)
      throw new Error(`${name} is locked but empty. Give it a value, or unlock it.`);
  }
  return {
    ...goals,
    spec: setting.spec,
    vary: Object.fromEntries(fixed),
    where: find("#where")
      .value.split("\n")
      .filter((line) => line.trim()),
    explore: form.elements.mode.value === "explore",
  };
}

function exampleConstraint(first, second) {
  const written = ({ name }) => (/^[A-Za-z_]\w*$/.test(name) ? name : `\`${name}\``);
  const total = Number((first.typical + second.typical).toPrecision(2));
  return `Such as: ${written(first)} + ${written(second)} <= ${total}`;
}
