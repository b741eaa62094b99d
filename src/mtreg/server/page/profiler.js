// The grid of targets against inputs, with the chance of passing and the status line.

import { posting } from "./api.js";
import { element, fill, find, markCurrency, tell } from "./dom.js";
import { addField } from "./field.js";
import { counted, listed, percent } from "./format.js";
import { InputColumn, sweepOf } from "./input-column.js";
import { requireSound, whenChanged } from "./page.js";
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

/** The entries whose name holds this text: the name itself first, then those that begin so. */
function matching(entries, search) {
  const wanted = search.trim().toLowerCase();
  if (!wanted) return entries;
  const rank = ({ name }) => (name.toLowerCase().startsWith(wanted) ? name.length : Infinity);
  const found = entries.filter(({ name }) => name.toLowerCase().includes(wanted));
  return found.sort((a, b) => rank(a) - rank(b) || 0);
}

export function shownTargets({ model, state }) {
  const found = matching(model.targets, state.targetSearch);
  return found.slice(state.firstTarget, state.firstTarget + TARGETS_AT_ONCE);
}

function shownInputs({ model, state }) {
  return matching(model.inputs, state.inputSearch).slice(0, state.inputPages * INPUTS_AT_ONCE);
}

export function addProfiler(page) {
  const profile = page.addResult({
    when: "at once",
    question: () => question(page),
    ask: posting("page/profile"),
  });
  if (page.model.field) addField(page, profile);
  const cards = addTargetCards(page);
  const columns = addInputColumns(page);
  const drawAnswer = whenChanged((answer) => {
    draw(profile.asked, answer, cards(), columns());
    // Figures dim a moment after they go out of date. A new answer restarts that moment, so
    // they do not flicker during a drag.
    for (const dimming of find("#board").getAnimations({ subtree: true })) dimming.currentTime = 0;
  });
  page.addView(() => {
    markCurrency(find("#profiler"), profile);
    drawAnswer(profile.obstacle ? null : profile.answer, cards(), columns());
    drawChance(page, profile);
    drawStatus(page, profile);
  });
  holdStillDuringDrags();
}

function question(page) {
  const { row, known, spec, rowFaults, specFaults } = page.setting;
  requireSound(rowFaults);
  const swept = shownInputs(page).filter(
    (input) => input.scale && page.state.inputsWithCurves.includes(input.name),
  );
  return {
    row,
    known,
    spec: specFaults.length ? null : spec,
    coverage: page.state.coverage,
    targets: shownTargets(page).map((target) => target.name),
    sweeps: swept.map((input) => ({ input: input.name, values: sweepOf(input, row[input.name]) })),
  };
}

/** Keep a card for each target that is shown, and return the function that gives those cards. */
function addTargetCards(page) {
  const [search, pager] = [find("#find-target"), find("#target-pages")];
  const [earlier, later] = pager.querySelectorAll("button");
  search.hidden = pager.hidden = page.model.targets.length <= TARGETS_AT_ONCE;
  const turn = (by) => page.update({ firstTarget: page.state.firstTarget + by * TARGETS_AT_ONCE });
  earlier.addEventListener("click", () => turn(-1));
  later.addEventListener("click", () => turn(1));
  search.addEventListener("input", () =>
    page.update({ targetSearch: search.value, firstTarget: 0 }),
  );

  let cards = [];
  const layOut = whenChanged((text, first) => {
    cards = shownTargets(page).map((target) => new TargetCard(target, page));
    find("#targets").replaceChildren(...cards.map((card) => card.node));
    find("#profiler").style.setProperty("--targets", Math.max(cards.length, 1));
    const [last, total] = [first + cards.length, matching(page.model.targets, text).length];
    const count = `Targets ${first + 1} to ${last} of ${total}`;
    find("span", pager).textContent = total ? count : "No target has that in its name.";
    earlier.disabled = first === 0;
    later.disabled = last === total;
    fill(search, text);
  });
  page.addView(() => {
    layOut(page.state.targetSearch, page.state.firstTarget);
    for (const card of cards) card.showState();
  });
  return () => cards;
}

/** Keep a column for each input that is shown, and return the function that gives them. */
function addInputColumns(page) {
  const [search, strip, pager] = [find("#find-input"), find("#inputs"), find("#input-pages")];
  search.hidden = page.model.inputs.length < FEWEST_TO_SEARCH;
  search.addEventListener("input", () => {
    page.update({ inputSearch: search.value, inputPages: 1 });
    strip.scrollTo({ left: 0, behavior: "instant" });
  });
  const [earlier, later] = pager.querySelectorAll("button");
  earlier.addEventListener("click", () => strip.scrollBy({ left: -0.8 * strip.clientWidth }));
  later.addEventListener("click", () => strip.scrollBy({ left: 0.8 * strip.clientWidth }));
  const inputCount = counted(page.model.inputs.length, "input");
  find("span", pager).textContent = `${inputCount}, the most important first`;
  const offerPager = () => (pager.hidden = strip.scrollWidth <= strip.clientWidth + 1);
  new ResizeObserver(offerPager).observe(strip);

  let columns = [];
  const inSight = new Set();
  const margins = { rootMargin: "100%", scrollMargin: "50%" };
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      inSight[isIntersecting ? "add" : "delete"](target.ariaLabel);
    }
    // Those that were seen lately keep their curves, so that scrolling back shows no gap.
    const latestFirst = new Set([...inSight, ...page.state.inputsWithCurves]);
    page.update({ inputsWithCurves: [...latestFirst].slice(0, INPUTS_AT_ONCE) });
  }, margins);

  function moreButton(count) {
    const label = `Show more of the ${counted(count, "other input")}`;
    const button = element("button", { type: "button", class: "more" }, label);
    button.addEventListener("click", () => {
      const firstAdded = columns.length;
      page.update({ inputPages: page.state.inputPages + 1 });
      columns[firstAdded].field.focus();
    });
    return button;
  }
  const layOut = whenChanged((text) => {
    columns = shownInputs(page).map((input) => new InputColumn(input, page));
    strip.replaceChildren(...columns.map((column) => column.node));
    watcher.disconnect();
    inSight.clear();
    for (const column of columns) watcher.observe(column.node);
    const total = matching(page.model.inputs, text).length;
    if (!total) strip.append(element("p", { class: "note" }, "No input has that in its name."));
    if (total > columns.length) strip.append(moreButton(total - columns.length));
    fill(search, text);
    offerPager();
  });
  page.addView(() => {
    layOut(page.state.inputSearch, page.state.inputPages);
    for (const column of columns) column.showState();
  });
  return () => columns;
}

/**
 * Draw an answer from the question that it belongs to, and empty whatever it does not cover.
 * Its lists have one entry for the setting itself, and then those of each sweep in turn.
 */
function draw(asked, answer, cards, columns) {
  const rows = cards.map((card) => {
    const predicted = answer?.targets[asked.targets.indexOf(card.target.name)];
    if (!predicted) return card.clear();
    const pointAt = (entry) => ({
      mean: predicted.mean[entry],
      lower: (card.target.interval && predicted.lower?.[entry]) ?? null,
      upper: (card.target.interval && predicted.upper?.[entry]) ?? null,
      unusual: answer.unusual?.[entry],
    });
    return { ...card.draw(asked, pointAt(0), predicted), pointAt };
  });

  const sweeps = new Map();
  let start = 1;
  for (const { input, values } of rows.every(Boolean) && answer ? asked.sweeps : []) {
    sweeps.set(input, { values, start, value: asked.row[input] });
    start += values.length;
  }
  for (const column of columns) {
    const { name } = column.input;
    if (sweeps.has(name)) column.draw(sweeps.get(name), rows);
    else column.clear(cards.length);
    column.node.classList.toggle("blamed", Boolean(answer?.blamed.includes(name)));
  }
  find("#profiler").classList.toggle("unusual", Boolean(answer?.unusual?.[0]));
}

function drawChance({ model, setting }, { asked, answer }) {
  const chance = setting.faults.length ? null : (answer?.p_pass ?? null);
  let note = model.can.distribution ? "Set a limit for a target." : "This model gives none.";
  if (setting.faults.length) note = "Mend the marked field first.";
  else if (chance !== null) {
    note = `of meeting your limits on ${counted(Object.keys(asked.spec).length, "target")}`;
  }
  find("#p-pass").textContent = chance === null ? "–" : percent(chance);
  find("#summary span").textContent =
    chance === null ? "Inputs" : `Chance of passing ${percent(chance)}`;
  find("#chance .bar span").style.width = `${100 * (chance ?? 0)}%`;
  find("#chance").classList.toggle("worse", chance !== null && chance < 0.5);
  find("#chance").classList.toggle("undefined", chance === null);
  find("#chance-note").textContent = note;
}

function drawStatus({ setting }, { answer, error }) {
  const [fault] = setting.faults;
  let status = { tone: "", text: "Predicting…" };
  if (fault) status = { tone: "fault", text: `${fault.label}: ${fault.message}` };
  else if (error) status = { tone: "fault", text: error };
  else if (answer) status = statusOf(answer);
  find("#status").className = status.tone;
  tell(find("#status"), status.text);
  find("#summary b").textContent = FLAGS[status.tone];
}

function statusOf({ unusual, blamed, warnings }) {
  if (unusual?.[0]) {
    const where = blamed.length ? `, mostly in ${listed(blamed)}` : "";
    const text = `Unusual setting: it is unlike the training rows${where}.`;
    const texts = [text, "Do not rely on these predictions.", ...warnings];
    return { tone: "unusual-setting", text: texts.join(" ") };
  }
  if (warnings.length) return { tone: "doubtful", text: warnings.join(" ") };
  const text = "This setting is like the training rows. Drag a slider or a chart to change it.";
  return { tone: "", text: unusual ? text : "" };
}

/** The status line grows with its text, which must not move a slider from under the pointer. */
function holdStillDuringDrags() {
  const status = find("#status");
  find("#inputs").addEventListener("pointerdown", () => {
    status.style.height = `${status.getBoundingClientRect().height}px`;
  });
  for (const end of ["pointerup", "pointercancel"]) {
    addEventListener(end, () => (status.style.height = ""));
  }
}
