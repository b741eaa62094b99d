// One input: its name, its lock, its controls, and a chart for each target that is shown.

import { Chart } from "./chart.js";
import { element, named, shape } from "./dom.js";
import { typedField } from "./fields.js";
import { cellText } from "./format.js";
import { scaleOf, share } from "./scales.js";
import { parseValue } from "./setting.js";

const KEY_STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -10,
  PageUp: 10,
};

export class InputColumn {
  constructor(input, setting) {
    this.input = input;
    this.name = input.name;
    this.setting = setting;
    this.scale = scaleOf(input);
    this.charts = [];

    this.field = input.levels ? this.#choice() : this.#typed();
    this.slider = this.scale && !input.levels ? this.#slider() : null;
    this.lock = this.#lock();
    this.stack = element("div", { class: "charts" });
    const heading = element("h3", {}, named(input.name));
    const lock = setting.model.can.suggest ? [this.lock.parentNode] : [];
    const controls = [heading, this.field.node, ...lock, ...(this.slider ? [this.slider] : [])];
    const ends = this.scale ? [this.scale.low, this.scale.high].map(this.scale.label) : [];
    this.node = element(
      "div",
      { class: "input", role: "group", "aria-label": input.name },
      element("div", { class: "controls" }, ...controls),
      element("div", { class: "ends" }, ...ends.map(named)),
      this.stack,
    );
    this.#dragOnCharts();
    this.show();
  }

  get value() {
    return this.setting.values.get(this.name);
  }

  get position() {
    return this.value === null ? null : this.scale.position(this.value);
  }

  /** Fill the controls from the setting. */
  show() {
    const isDate = this.input.kind === "date" && this.value !== null && this.scale;
    this.field.show(isDate ? this.scale.typed(this.position) : String(this.value ?? ""));
    this.lock.checked = this.setting.locked.has(this.name);
    this.#placeSlider();
  }

  /** Where the curves are computed: the positions, which include the present one. */
  sweep() {
    if (!this.scale) return [];
    const { low, high } = this.scale;
    const isOnChart = this.position !== null && this.position >= low && this.position <= high;
    const positions = [...this.scale.sweep(this.position), ...(isOnChart ? [this.position] : [])];
    return [...new Set(positions)].sort((a, b) => a - b);
  }

  valuesAt(positions) {
    return this.input.kind === "number" ? positions : positions.map(this.scale.value);
  }

  /** `rows` has for each target {name, axis, min, max, current, points}, with points by `sweep`. */
  draw(positions, position, rows) {
    if (this.charts.length !== rows.length) {
      this.charts = rows.map(() => ({ chart: new Chart(), caption: element("figcaption") }));
      const figures = this.charts.map(({ chart, caption }) =>
        element("figure", {}, caption, chart.node),
      );
      this.stack.replaceChildren(...figures);
    }
    rows.forEach((row, place) => {
      const { chart, caption } = this.charts[place];
      caption.replaceChildren(named(row.name), element("b", {}, row.format(row.current.mean)));
      const ends = [row.points[0], row.points.at(-1)].map((point) => row.format(point.mean));
      chart.draw({
        ...row,
        points: row.points.map((point, k) => ({ ...point, at: share(this.scale, positions[k]) })),
        current: { ...row.current, at: position === null ? null : share(this.scale, position) },
        isDiscrete: this.scale.isDiscrete,
        description: `${row.name} against ${this.name}: from ${ends[0]} to ${ends[1]}`,
      });
    });
  }

  #set(value) {
    if (value === this.value) return;
    this.setting.values.set(this.name, value);
    this.#placeSlider();
    this.setting.changed();
  }

  #moveTo(position) {
    const { low, high, step } = this.scale;
    let bounded = Math.min(Math.max(position, low), high);
    if (this.input.kind === "date") {
      // It moves by whole steps, and so keeps its time of day.
      const from = this.position ?? low;
      bounded = from + Math.trunc((bounded - from) / step) * step;
    }
    this.#set(this.scale.value(bounded));
    this.show();
  }

  #placeSlider() {
    if (!this.slider) return;
    this.slider.classList.toggle("unset", this.value === null);
    this.slider.value = this.position ?? (this.scale.low + this.scale.high) / 2;
    this.slider.ariaValueText = cellText(this.value);
  }

  #slider() {
    const { low, high, step } = this.scale;
    // A step of its own would round the values that are typed or loaded.
    const limits = { min: low, max: high, step: "any" };
    const slider = element("input", { type: "range", "aria-label": this.name, ...limits });
    slider.disabled = low === high;
    slider.addEventListener("input", () => this.#moveTo(slider.valueAsNumber));
    slider.addEventListener("keydown", (event) => {
      if (!(event.key in KEY_STEPS) || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.#moveTo(slider.valueAsNumber + KEY_STEPS[event.key] * step);
    });
    return slider;
  }

  #typed() {
    const attributes = { "aria-label": `Value of ${this.name}`, placeholder: "empty" };
    if (this.input.kind === "number") {
      return typedField(attributes, (text) => this.#set(parseValue(this.input, text)));
    }
    const zoned = (text) => (this.scale ? this.scale.value(this.scale.position(text)) : text);
    const take = (text) => this.#set(text ? zoned(text) : null);
    const type = this.scale?.isDaily ? "date" : "datetime-local";
    return typedField({ ...attributes, type, step: "any" }, take);
  }

  #choice() {
    const option = (level) => element("option", { value: level ?? "" }, cellText(level));
    const options = [...this.input.levels, null].map(option);
    const node = element("select", { "aria-label": this.name }, ...options);
    node.addEventListener("change", () =>
      this.#set([...this.input.levels, null][node.selectedIndex]),
    );
    return { node, show: (text) => (node.value = text) };
  }

  #lock() {
    const box = element("input", { type: "checkbox", "aria-label": `Lock ${this.name}` });
    box.addEventListener("change", () => {
      this.setting.locked[box.checked ? "add" : "delete"](this.name);
      this.setting.changed();
    });
    const icon = shape(
      "svg",
      { viewBox: "0 0 16 16", "aria-hidden": true },
      shape("path", { class: "open", d: "M5 7V4.5a3 3 0 0 1 5.8-1" }),
      shape("path", { class: "shut", d: "M5 7V5a3 3 0 0 1 6 0v2" }),
      shape("rect", { x: 3, y: 7, width: 10, height: 7, rx: 1.5 }),
    );
    element("label", { class: "lock", title: "Keep this value in suggestions" }, box, icon);
    return box;
  }

  #dragOnCharts() {
    let frame = null;
    const follow = (event) => {
      const { low, high } = this.scale;
      this.#moveTo(low + ((event.clientX - frame.left) / frame.width) * (high - low));
    };
    this.stack.addEventListener("pointerdown", (event) => {
      // A finger on a chart scrolls the page.
      if (event.button !== 0 || event.pointerType === "touch") return;
      frame = event.target.closest("svg")?.getBoundingClientRect();
      if (!frame) return;
      this.stack.setPointerCapture(event.pointerId);
      follow(event);
    });
    this.stack.addEventListener("pointermove", (event) => frame && follow(event));
    this.stack.addEventListener("lostpointercapture", () => (frame = null));
  }
}
