// One input: its name, its lock, its controls, and a chart for each target that is shown.

import { Chart } from "./chart.js";
import { element, fieldFor, fill, named, shape, tell, toggled } from "./dom.js";
import { shortLabels } from "./format.js";
import { share, sortedOnce } from "./inputs.js";
import { labelOf } from "./state.js";

const KEY_STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -10,
  PageUp: 10,
};
const MOST_LEVELS_NAMED = 24;
const LONGEST_LABEL = 18;
const MOST_CHARACTERS_ACROSS = 20; // of all of a category's labels; beyond that they stand upright

/** The values at which an input's curves are computed, which include the present one. */
export function sweepOf({ kind, scale }, value) {
  const position = value === null ? null : scale.position(value);
  const isOnChart = position !== null && position >= scale.low && position <= scale.high;
  const positions = sortedOnce([...scale.sweep(position), ...(isOnChart ? [position] : [])]);
  return kind === "number" ? positions : positions.map(scale.value);
}

export class InputColumn {
  constructor(input, page) {
    this.input = input;
    this.page = page;
    this.charts = [];
    this.field = this.#field();
    this.slider = input.scale && !input.choices ? this.#slider() : null;
    this.lock = this.#lock();
    this.fault = element("p", { class: "field-fault", hidden: "" });
    this.labels = this.#axisLabels();
    this.stack = element("div", { class: "charts" });

    const zone = input.zone ? [" ", element("span", { class: "note" }, `(${input.zone})`)] : [];
    const controls = [this.field];
    if (page.model.can.suggest) controls.push(this.lock.parentNode);
    if (this.slider) controls.push(this.slider);
    this.node = element(
      "div",
      { class: "input", "data-kind": input.kind, role: "group", "aria-label": input.name },
      element("h3", {}, named(input.name), ...zone),
      element("div", { class: "controls" }, ...controls, this.fault),
      this.labels,
      this.stack,
    );
    if (input.choices?.length <= MOST_LEVELS_NAMED) {
      this.node.style.setProperty("--levels", input.choices.length);
    }
    this.#dragOnCharts();
  }

  get #position() {
    const value = this.page.setting.row[this.input.name];
    return value === null ? null : this.input.scale.position(value);
  }

  showState() {
    const { state, setting } = this.page;
    const { name, scale } = this.input;
    const fault = setting.faults.find((each) => each.part === "values" && each.name === name);
    fill(this.field, state.values.get(name), fault);
    tell(this.fault, fault?.message);
    this.lock.checked = state.locked.has(name);
    this.labels.querySelectorAll(".levels > *").forEach((label, place) => {
      label.classList.toggle("chosen", place === this.#position);
    });
    if (!this.slider) return;
    this.slider.classList.toggle("unset", this.#position === null);
    this.slider.value = this.#position ?? (scale.low + scale.high) / 2;
    this.slider.ariaValueText = state.values.get(name) || "empty";
  }

  /** Leave an empty frame for each target, so that nothing moves when the curves come. */
  clear(count) {
    this.charts = [];
    const frames = Array.from({ length: this.input.scale ? count : 0 }, () => element("figure"));
    this.stack.replaceChildren(...frames);
  }

  /** Draw one sweep of an answer. `rows` has what the charts of each target have in common. */
  draw({ values, start, value }, rows) {
    const { name, scale } = this.input;
    if (this.charts.length !== rows.length) {
      this.charts = rows.map(() => ({ chart: new Chart(), caption: element("figcaption") }));
      const framed = ({ chart, caption }) => element("figure", {}, caption, chart.node);
      this.stack.replaceChildren(...this.charts.map(framed));
    }
    const placeOf = (each) => (each === null ? null : share(scale, scale.position(each)));
    rows.forEach(({ target, current, pointAt, ...frame }, place) => {
      const { chart, caption } = this.charts[place];
      caption.replaceChildren(named(target.name), element("b", {}, target.format(current.mean)));
      const points = values.map((each, k) => ({ ...pointAt(start + k), at: placeOf(each) }));
      const [from, to] = [points[0], points.at(-1)].map((point) => target.format(point.mean));
      chart.draw({
        ...frame,
        points,
        current: { ...current, at: placeOf(value) },
        isDiscrete: scale.isDiscrete,
        description: `${target.name} against ${name}: from ${from} to ${to}`,
      });
    });
  }

  /** Name each of a category's dots, or else the two ends of the charts. */
  #axisLabels() {
    const { scale, choices } = this.input;
    if (!scale) return element("div", { class: "ends" });
    if (!(choices?.length <= MOST_LEVELS_NAMED)) {
      const ends = shortLabels([scale.low, scale.high].map(scale.label), LONGEST_LABEL);
      return element("div", { class: "ends" }, ...ends.map(named));
    }
    const labels = shortLabels(choices, LONGEST_LABEL);
    const longest = Math.max(...labels.map((label) => label.length));
    const kind = longest * labels.length > MOST_CHARACTERS_ACROSS ? "upright" : "across";
    const nodes = labels.map((label, place) => element("bdi", { title: choices[place] }, label));
    return element("div", { class: `ends levels ${kind}` }, ...nodes);
  }

  #moveTo(position) {
    const { name, kind, scale, text } = this.input;
    let bounded = Math.min(Math.max(position, scale.low), scale.high);
    if (kind === "date") {
      // It moves by whole steps, and so keeps its time of day.
      const from = this.#position ?? scale.low;
      bounded = from + Math.trunc((bounded - from) / scale.step) * scale.step;
    }
    this.page.type("values", name, text(scale.value(bounded)));
  }

  #field() {
    const { name, choices } = this.input;
    const attributes = choices
      ? { "aria-label": name }
      : { "aria-label": labelOf("values", name), placeholder: "empty" };
    const take = (text) => this.page.type("values", name, text);
    return fieldFor(this.input, attributes, "(empty)", take);
  }

  #slider() {
    const { low, high, step } = this.input.scale;
    // A step of its own would round the values that are typed or loaded.
    const limits = { min: low, max: high, step: "any" };
    const slider = element("input", { type: "range", "aria-label": this.input.name, ...limits });
    slider.disabled = low === high;
    slider.addEventListener("input", () => this.#moveTo(slider.valueAsNumber));
    slider.addEventListener("keydown", (event) => {
      if (!(event.key in KEY_STEPS) || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.#moveTo(slider.valueAsNumber + KEY_STEPS[event.key] * step);
    });
    return slider;
  }

  #lock() {
    const { name } = this.input;
    const box = element("input", { type: "checkbox", "aria-label": `Lock ${name}` });
    box.addEventListener("change", () => {
      this.page.update({ locked: toggled(this.page.state.locked, name, box.checked) });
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
      const { low, high } = this.input.scale;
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
