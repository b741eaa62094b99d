// The page's one state, and the results that are derived from it.
//
// Everything on the page follows one loop: a control calls `update`, each `Result` works out what
// the new state asks of the server, and each view draws the state and the results again. A result
// remembers the question that its answer belongs to, so it always knows whether it is current.

import { initialState, readSetting } from "./state.js";

export class Page {
  #results = [];
  #views = [];

  constructor(model) {
    this.model = model;
    this.state = initialState(model);
    this.setting = readSetting(model, this.state);
  }

  /** Replace some parts of the state. Its Maps, Sets and arrays are never changed in place. */
  update(changes) {
    this.state = { ...this.state, ...changes };
    this.setting = readSetting(this.model, this.state);
    for (const result of this.#results) result.follow();
    this.render();
  }

  /** Set the text that one of the state's Maps holds for a name. */
  type(part, name, text) {
    this.update({ [part]: new Map(this.state[part]).set(name, text) });
  }

  /** Call `view` whenever the state or a result changes. */
  addView(view) {
    this.#views.push(view);
  }

  addResult(options) {
    const result = new Result(options, this);
    this.#results.push(result);
    return result;
  }

  render() {
    for (const view of this.#views) view();
  }
}

/** What a question throws if a field that it rests on cannot be read. */
export class Unanswerable extends Error {}

/**
 * An answer of the server's, tied to the question that it answers.
 *
 * - `question()` derives the question from the state, as plain data. It returns null if there is
 *   nothing to ask, and throws `Unanswerable` if a field must be mended first.
 * - `ask(question, signal)` fetches the answer.
 * - `when` is "at once", "at rest" (once the state has stopped changing) or "on request".
 */
class Result {
  asked = null; // the question that `answer` or `error` belongs to
  answer = null;
  error = null;
  obstacle = null; // why nothing can be asked now
  #options;
  #page;
  #question = null;
  #key = null;
  #answeredKey = null;
  #running = null;
  #timer;

  constructor(options, page) {
    this.#options = options;
    this.#page = page;
  }

  get isCurrent() {
    return this.#key !== null && this.#key === this.#answeredKey;
  }

  /** Whether an answer to the present question is on its way. */
  get isAwaited() {
    if (this.#options.when === "on request") return this.#running?.key === this.#key;
    return this.#key !== null && !this.isCurrent;
  }

  /** Take the question from the present state, and ask it when that is due. */
  follow() {
    const before = this.#key;
    this.#derive();
    const { when } = this.#options;
    if (when === "at once") {
      // During a drag each answer is drawn, and only then is the newest question sent.
      if (!this.#running && this.isAwaited) this.request();
    } else if (when === "at rest" && this.#key !== before) {
      clearTimeout(this.#timer);
      this.#abandon();
      if (this.isAwaited) this.#timer = setTimeout(() => this.request(), 300);
    }
  }

  /** Ask the present question now, in place of any earlier one. */
  async request() {
    this.#abandon();
    if (this.#key === null) return;
    const [key, question] = [this.#key, this.#question];
    const running = (this.#running = { key, controller: new AbortController() });
    const outcome = await this.#options.ask(question, running.controller.signal).then(
      (answer) => ({ answer, error: null }),
      (error) => ({ answer: null, error: error.message }),
    );
    if (this.#running !== running) return;
    this.#running = null;
    this.#answeredKey = key;
    Object.assign(this, { asked: question, ...outcome });
    this.follow();
    this.#page.render();
  }

  #derive() {
    this.obstacle = this.#question = null;
    try {
      this.#question = this.#options.question();
    } catch (error) {
      if (!(error instanceof Unanswerable)) throw error;
      this.obstacle = error.message;
    }
    // The same question has another answer once the server has another model.
    this.#key = this.#question && JSON.stringify([this.#page.state.replacedBy, this.#question]);
  }

  /** The server drops the work for a request whose client has hung up. */
  #abandon() {
    this.#running?.controller.abort();
    this.#running = null;
  }
}

/** Refuse to derive a question while one of these fields has a fault. */
export function requireSound(faults) {
  if (faults.length) throw new Unanswerable(`${faults[0].label}: ${faults[0].message}`);
}

/** Make a function that calls `draw` only if one of its arguments is not the same as last time. */
export function whenChanged(draw) {
  let last = null;
  return (...values) => {
    if (last?.every((value, place) => value === values[place])) return;
    last = values;
    draw(...values);
  };
}
