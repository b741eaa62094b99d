// All that the visitor has set, and its copy in the page's address.
// Names are keys of Maps, since a column may be called "constructor".

import { listed, parseNumber } from "./format.js";

const COVERAGES = [0.5, 0.8, 0.9, 0.95];
// The address holds this many inputs even if they are unchanged, so that it outlives a refit.
const INPUTS_ALWAYS_KEPT = 30;

/** Sends "change" after each change, and "load" before it if the fields must be filled anew. */
export class Setting extends EventTarget {
  constructor(model) {
    super();
    this.model = model;
    this.clear();
  }

  clear() {
    this.values = new Map(this.model.inputs.map((input) => [input.name, input.typical]));
    this.min = new Map();
    this.max = new Map();
    this.measured = new Map();
    this.locked = new Set();
    this.coverage = 0.9;
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  loaded() {
    this.dispatchEvent(new Event("load"));
    this.changed();
  }

  get row() {
    return Object.fromEntries(this.values);
  }

  /** The limits as the server takes them, or null if there are none. */
  get spec() {
    const names = [...new Set([...this.min.keys(), ...this.max.keys()])];
    const limits = (name) => [name, [this.min.get(name) ?? null, this.max.get(name) ?? null]];
    return names.length ? Object.fromEntries(names.map(limits)) : null;
  }

  toAddress() {
    const pairs = new URLSearchParams();
    this.model.inputs.forEach(({ name, typical }, place) => {
      const value = this.values.get(name);
      if (place < INPUTS_ALWAYS_KEPT || value !== typical) pairs.append(`x.${name}`, value ?? "");
    });
    for (const part of ["min", "max", "measured"]) {
      for (const [name, value] of this[part]) pairs.append(`${part}.${name}`, value);
    }
    for (const name of this.locked) pairs.append("lock", name);
    pairs.append("coverage", this.coverage);
    return `#${pairs}`;
  }

  /** Take the setting from an address. Returns a message if some of it had to be left out. */
  fromAddress(hash) {
    this.clear();
    const leftOut = [];
    for (const [key, text] of new URLSearchParams(hash.slice(1))) {
      try {
        this.#take(key, text);
      } catch {
        leftOut.push(`“${key}=${text}”`);
      }
    }
    this.loaded();
    return leftOut.length ? `This model cannot take ${listed(leftOut)} from the address.` : null;
  }

  #take(key, text) {
    const [, part, name] = key.match(/^([^.]*)\.?(.*)$/s);
    const input = this.model.inputs.find((each) => each.name === name);
    const isTarget = this.model.targets.some((each) => each.name === name);
    if (part === "x" && input) {
      this.values.set(name, parseValue(input, text));
    } else if (["min", "max", "measured"].includes(part) && isTarget && text.trim()) {
      this[part].set(name, parseNumber(text));
    } else if (key === "lock" && this.values.has(text)) {
      this.locked.add(text);
    } else if (key === "coverage" && COVERAGES.includes(Number(text))) {
      this.coverage = Number(text);
    } else {
      throw new Error(key);
    }
  }
}

/** The value of an input that `text` stands for; null if it is empty. */
export function parseValue(input, text) {
  if (text === "") return null;
  if (input.kind === "number") return parseNumber(text);
  if (input.kind === "date") {
    if (Number.isNaN(Date.parse(text))) throw new Error(`“${text}” is not a date.`);
    return text;
  }
  const level = input.levels.find((each) => String(each) === text);
  if (level === undefined) throw new Error(`“${text}” is not one of its categories.`);
  return level;
}
