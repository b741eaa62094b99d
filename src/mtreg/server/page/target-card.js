// One target: its prediction and interval, its limits, its measured value, and its axis.

import { tickLabels } from "./chart.js";
import { element, fieldFor, fill, named, tell } from "./dom.js";
import { percent } from "./format.js";
import { labelOf, PART_NAMES } from "./state.js";

export class TargetCard {
  constructor(target, page) {
    this.target = target;
    this.page = page;
    this.prediction = element("output", { class: "figure", "aria-live": "off" });
    this.interval = element("span", { class: "interval" });
    this.grades = element("span", { class: "grades" });
    this.chance = element("span", { class: "passes" });
    this.fault = element("p", { class: "field-fault", hidden: "" });
    this.ticks = element("div", { class: "ticks", "aria-hidden": true });

    const parts = page.model.can.distribution ? target.parts : [];
    this.fields = new Map(parts.map((part) => [part, this.#field(part)]));
    const labels = parts.map((part) =>
      element("label", {}, PART_NAMES[part], this.fields.get(part)),
    );
    this.node = element(
      "div",
      { class: "target", role: "group", "aria-label": target.name },
      element("h3", {}, named(target.name)),
      element("p", { class: "reading" }, this.prediction, this.interval, this.grades),
      element("div", { class: "fields" }, ...labels),
      this.fault,
      this.chance,
      this.ticks,
    );
  }

  showState() {
    const { state, setting } = this.page;
    const { name } = this.target;
    const faults = setting.faults.filter((fault) => fault.name === name && fault.part !== "values");
    for (const [part, field] of this.fields) {
      const fault = faults.find((each) => each.part === part);
      fill(field, state[part].get(name) ?? "", fault);
    }
    tell(this.fault, faults[0]?.message);
  }

  clear() {
    this.prediction.textContent = "–";
    for (const part of [this.interval, this.grades, this.chance, this.ticks])
      part.replaceChildren();
  }

  /** Show a prediction, and return what the charts in this target's row have in common. */
  draw(asked, current, { p_pass, chances }) {
    const { target } = this;
    const own = (byName) => (Object.hasOwn(byName ?? {}, target.name) ? byName[target.name] : null);
    const [min, max] = target.interval ? (own(asked.spec) ?? [null, null]) : [null, null];
    const isMeasured = own(asked.known) !== null;
    const interval = current.lower === null ? "" : target.interval(current.lower, current.upper);
    const isOutcome = isMeasured && target.choices;
    this.prediction.textContent = (isOutcome ? target.text : target.format)(current.mean);
    this.interval.textContent = isMeasured ? "as measured" : (target.meaning ?? interval);
    this.chance.textContent = p_pass === null ? "" : `${percent(p_pass)} within its limits`;
    const grade = (chance, place) =>
      element(
        "span",
        {},
        `${target.values[place]} `,
        named(target.levels[place]),
        ` ${percent(chance)}`,
      );
    this.grades.replaceChildren(...(chances ?? []).map(grade));

    const axis = target.axis([current.mean, current.lower, current.upper, min, max]);
    const ticks = tickLabels(axis);
    this.ticks.replaceChildren(...ticks);
    const longest = Math.max(...ticks.map((tick) => tick.textContent.length));
    this.node.style.setProperty("--tick-length", longest);
    return { target, axis, min, max, current };
  }

  #field(part) {
    const { name } = this.target;
    const take = (text) => this.page.type(part, name, text);
    const emptyLabel = part === "measured" ? "not yet" : "any";
    return fieldFor(this.target, { "aria-label": labelOf(part, name) }, emptyLabel, take);
  }
}
