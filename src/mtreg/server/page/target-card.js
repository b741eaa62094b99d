// One target: its prediction and interval, its limits, its measured value, and its axis.

import { axisFor } from "./chart.js";
import { element, named } from "./dom.js";
import { typedField } from "./fields.js";
import { figure, parseNumber, percent } from "./format.js";

const PARTS = { min: "Min", max: "Max", measured: "Measured" };

/** A target's values, to two digits of its error, but to between three and six of its range. */
export function formatOf({ low, high, rmse, mean }) {
  const scales = [high - low, 10 * rmse].filter((scale) => scale > 0);
  const scale = scales.length ? Math.max(Math.min(...scales), (high - low) / 1000) : mean;
  return (value) => figure(value, scale);
}

export class TargetCard {
  constructor(target, setting) {
    this.target = target;
    this.name = target.name;
    this.setting = setting;
    this.format = formatOf(target);

    this.prediction = element("output", { class: "figure", "aria-live": "off" });
    this.interval = element("span", { class: "interval" });
    this.chance = element("span", { class: "passes" });
    this.ticks = element("div", { class: "ticks", "aria-hidden": true });
    this.fields = Object.keys(PARTS).map((part) => [part, this.#field(part)]);
    const labels = this.fields.map(([part, { node }]) => element("label", {}, PARTS[part], node));
    this.node = element(
      "div",
      { class: "target", role: "group", "aria-label": target.name },
      element("h3", {}, named(target.name)),
      element("p", { class: "reading" }, this.prediction, this.interval),
      ...(setting.model.can.distribution ? [element("div", { class: "fields" }, ...labels)] : []),
      this.chance,
      this.ticks,
    );
    this.show();
  }

  /** Fill the fields from the setting. */
  show() {
    for (const [part, field] of this.fields) field.show(this.setting[part].get(this.name) ?? "");
  }

  /** Show a prediction, and return what the charts in this target's row have in common. */
  draw(current, chance) {
    const { name, format, setting } = this;
    const [min, max] = [setting.min.get(name), setting.max.get(name)];
    const isMeasured = setting.measured.has(name);
    this.prediction.textContent = format(current.mean);
    const interval =
      current.lower === null ? "" : `${format(current.lower)} to ${format(current.upper)}`;
    this.interval.textContent = isMeasured ? "as measured" : interval;
    this.chance.textContent = chance === null ? "" : `${percent(chance)} within its limits`;

    const { low, high } = this.target;
    const axis = axisFor([low, high, current.mean, current.lower, current.upper, min, max]);
    const ticks = axis.ticks.map((tick) => {
      const label = element("span", {}, axis.label(tick));
      label.style.bottom = `${100 * axis.share(tick)}%`;
      return label;
    });
    this.ticks.replaceChildren(...ticks);
    return { name, format, axis, min, max, current };
  }

  #field(part) {
    return typedField({ "aria-label": `${PARTS[part]} ${this.name}` }, (text) => {
      const [value, values] = [parseNumber(text), this.setting[part]];
      if (value === (values.get(this.name) ?? null)) return;
      if (value === null) values.delete(this.name);
      else values.set(this.name, value);
      this.setting.changed();
    });
  }
}
