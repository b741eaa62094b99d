// The grid of targets against inputs, redrawn whenever the setting changes.

import { oneAtATime, post } from "./api.js";
import { element, find } from "./dom.js";
import { faultInside } from "./fields.js";
import { counted, listed, percent } from "./format.js";
import { InputColumn } from "./input-column.js";
import { TargetCard } from "./target-card.js";

const TARGETS_AT_ONCE = 6;
const INPUTS_AT_ONCE = 24; // more come on request, and only those in sight get their curves
const FEWEST_TO_SEARCH = 9;
const FLAGS = {
  "": "",
  doubtful: "See the warning",
  "unusual-setting": "Unusual",
  fault: "See the error",
};

const matching = (entries, box) => {
  const wanted = box.value.trim().toLowerCase();
  return entries.filter(({ name }) => name.toLowerCase().includes(wanted));
};

/** Sends "draw" after each redraw. `cards` are the targets that are shown. */
export class Profiler extends EventTarget {
  constructor(setting) {
    super();
    this.setting = setting;
    this.model = setting.model;
    this.node = find("#profiler");
    this.strip = find("#inputs");
    this.columns = [];
    this.cards = [];
    this.inSight = new Set();
    this.firstTarget = 0;
    this.status = { tone: "", text: "" };
    this.refresh = oneAtATime(() => this.#askAndDraw());
    this.watcher = new IntersectionObserver((entries) => this.#noteSight(entries), {
      rootMargin: "100%",
    });

    this.#connectControls();
    this.#showTargets();
    this.#showInputs();
    setting.addEventListener("change", this.refresh);
    setting.addEventListener("load", () => {
      for (const part of [...this.columns, ...this.cards]) part.show();
    });
  }

  #connectControls() {
    const [findInput, findTarget] = [find("#find-input"), find("#find-target")];
    findInput.hidden = this.model.inputs.length < FEWEST_TO_SEARCH;
    findTarget.hidden = this.model.targets.length <= TARGETS_AT_ONCE;
    findInput.addEventListener("input", () => this.#showInputs());
    findTarget.addEventListener("input", () => this.#showTargets());
    this.node.addEventListener("checked", () => this.#showStatus());

    find("#target-pages")
      .querySelectorAll("button")
      .forEach((button, isLater) => {
        const move = isLater ? TARGETS_AT_ONCE : -TARGETS_AT_ONCE;
        button.addEventListener("click", () => this.#showTargets(this.firstTarget + move));
      });
    find("#input-pages")
      .querySelectorAll("button")
      .forEach((button, isLater) => {
        const left = () => (isLater ? 0.8 : -0.8) * this.strip.clientWidth;
        button.addEventListener("click", () => this.strip.scrollBy({ left: left() }));
      });
    new ResizeObserver(() => this.#showInputCount()).observe(this.strip);
  }

  #showTargets(first = 0) {
    const targets = matching(this.model.targets, find("#find-target"));
    if (first < 0 || (first > 0 && first >= targets.length)) return;
    this.firstTarget = first;
    const shown = targets.slice(first, first + TARGETS_AT_ONCE);
    this.cards = shown.map((target) => new TargetCard(target, this.setting));
    find("#targets").replaceChildren(...this.cards.map((card) => card.node));
    this.node.style.setProperty("--targets", shown.length);

    const pager = find("#target-pages");
    const count = `Targets ${first + 1} to ${first + shown.length} of ${targets.length}`;
    pager.hidden = this.model.targets.length <= TARGETS_AT_ONCE;
    find("span", pager).textContent = shown.length ? count : "No target has that in its name.";
    this.refresh();
  }

  #showInputs() {
    this.watcher.disconnect();
    this.inSight.clear();
    this.columns = [];
    this.strip.replaceChildren();
    this.#addInputs();
  }

  #addInputs() {
    const inputs = matching(this.model.inputs, find("#find-input"));
    const next = inputs.slice(this.columns.length, this.columns.length + INPUTS_AT_ONCE);
    const added = next.map((input) => new InputColumn(input, this.setting));
    this.columns.push(...added);
    this.strip.append(...added.map((column) => column.node));
    for (const column of added) this.watcher.observe(column.node);

    if (!inputs.length)
      this.strip.append(element("p", { class: "note" }, "No input has that in its name."));
    if (inputs.length > this.columns.length) {
      const rest = counted(inputs.length - this.columns.length, "other input");
      const more = element("button", { type: "button", class: "more" }, `Show more of the ${rest}`);
      more.addEventListener("click", () => {
        more.remove();
        this.#addInputs()[0].field.node.focus();
      });
      this.strip.append(more);
    }
    this.#showInputCount();
    return added;
  }

  #showInputCount() {
    const pager = find("#input-pages");
    pager.hidden = this.strip.scrollWidth <= this.strip.clientWidth + 1;
    find("span", pager).textContent =
      `${counted(this.model.inputs.length, "input")}, the most important first`;
  }

  #noteSight(entries) {
    for (const { target, isIntersecting } of entries) {
      this.inSight[isIntersecting ? "add" : "delete"](target);
    }
    if (entries.some((entry) => entry.isIntersecting)) this.refresh();
  }

  async #askAndDraw() {
    const { setting, cards } = this;
    const swept = this.columns
      .filter((column) => column.scale && this.inSight.has(column.node))
      .map((column) => ({ column, positions: column.sweep(), position: column.position }));
    const question = {
      row: setting.row,
      known: Object.fromEntries(setting.measured),
      spec: setting.spec,
      coverage: setting.coverage,
      targets: cards.map((card) => card.name),
      sweeps: swept.map(({ column, positions }) => ({
        input: column.name,
        values: column.valuesAt(positions),
      })),
    };
    try {
      this.#draw(await post("page/profile", question), cards, swept);
      this.node.classList.remove("stale");
    } catch (error) {
      this.status = { tone: "fault", text: error.message };
      this.node.classList.add("stale");
    }
    this.#showStatus();
  }

  /** The answer has one entry for the setting itself, and then those of each sweep in turn. */
  #draw(answer, cards, swept) {
    const pointOf = (place, entry) => {
      const { mean, lower, upper } = answer.targets[place];
      const unusual = answer.unusual?.[entry];
      return {
        mean: mean[entry],
        lower: lower?.[entry] ?? null,
        upper: upper?.[entry] ?? null,
        unusual,
      };
    };
    const rows = cards.map((card, place) =>
      card.draw(pointOf(place, 0), answer.targets[place].p_pass),
    );
    let start = 1;
    for (const { column, positions, position } of swept) {
      const points = (place) => positions.map((_, k) => pointOf(place, start + k));
      column.draw(
        positions,
        position,
        rows.map((row, place) => ({ ...row, points: points(place) })),
      );
      start += positions.length;
    }
    for (const column of this.columns) {
      column.node.classList.toggle("blamed", answer.blamed.includes(column.name));
    }
    this.#drawChance(answer.p_pass);
    this.status = statusOf(answer);
    this.node.classList.toggle("unusual", Boolean(answer.unusual?.[0]));
    this.predictions = new Map(rows.map((row) => [row.name, row.current.mean]));
    this.dispatchEvent(new Event("draw"));
  }

  #drawChance(chance) {
    const limited = Object.keys(this.setting.spec ?? {});
    const hint = this.model.can.distribution
      ? "Type a min or max for a target."
      : "This model gives none.";
    find("#p-pass").textContent = chance === null ? "–" : percent(chance);
    find("#summary span").textContent =
      chance === null ? "Inputs" : `Chance of passing ${percent(chance)}`;
    find("#chance .bar span").style.width = `${100 * (chance ?? 0)}%`;
    find("#chance").classList.toggle("worse", chance !== null && chance < 0.5);
    find("#chance").classList.toggle("undefined", chance === null);
    find("#chance-note").textContent =
      chance === null ? hint : `of meeting your limits on ${counted(limited.length, "target")}`;
  }

  #showStatus() {
    const fault = faultInside(this.node);
    const { tone, text } = fault ? { tone: "fault", text: fault } : this.status;
    const place = find("#status");
    place.className = tone;
    find("#summary b").textContent = FLAGS[tone];
    if (place.textContent !== text) place.textContent = text;
  }
}

function statusOf({ unusual, blamed, warnings }) {
  if (unusual?.[0]) {
    const where = blamed.length ? `, mostly in ${listed(blamed)}` : "";
    const text = `Unusual setting: it is unlike the training rows${where}. Do not rely on these predictions.`;
    return { tone: "unusual-setting", text: [text, ...warnings].join(" ") };
  }
  if (warnings.length) return { tone: "doubtful", text: warnings.join(" ") };
  return {
    tone: "",
    text: unusual
      ? "This setting is like the training rows. Drag a slider or a chart to change it."
      : "",
  };
}
