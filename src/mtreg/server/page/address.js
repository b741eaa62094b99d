// The setting's copy in the page's address, which makes links, reloading and Back work.

import { find, tell } from "./dom.js";
import { listed } from "./format.js";
import { initialSetting, NO_GOAL } from "./state.js";

const COVERAGES = [0.5, 0.8, 0.9, 0.95];
const TARGET_PARTS = ["min", "max", "must", "measured"];
// The address holds this many inputs even if they are unchanged, so that it outlives a refit.
const INPUTS_ALWAYS_KEPT = 30;

/** Take the setting from the address, and keep the two alike from then on. */
export function followAddress(page) {
  let timer;
  function read(address) {
    const { setting, leftOut } = fromAddress(page.model, new URL(address).hash);
    const message = `This model cannot take ${listed(leftOut)} from the address.`;
    tell(find("#fault"), leftOut.length ? message : null);
    page.update(setting);
  }
  page.addView(() => {
    // Browsers refuse to change the address at the pace of a drag.
    clearTimeout(timer);
    timer = setTimeout(() => writeAddress(page), 100);
  });
  // By the time of the event, a late write may have put the old setting back into `location`.
  addEventListener("hashchange", (event) => read(event.newURL));
  read(location.href);
}

export function writeAddress(page) {
  const hash = toAddress(page.model, page.state);
  if (hash !== location.hash) history.replaceState(null, "", hash);
}

/** Replace much of the setting at once, as a step that the browser's Back button undoes. */
export function jumpTo(page, changes) {
  writeAddress(page);
  page.update(changes);
  const hash = toAddress(page.model, page.state);
  if (hash !== location.hash) history.pushState(null, "", hash);
  tell(find("#fault"), null);
}

function toAddress(model, state) {
  const pairs = new URLSearchParams();
  model.inputs.forEach((input, place) => {
    const text = state.values.get(input.name);
    const isKept = place < INPUTS_ALWAYS_KEPT || text !== input.text(input.typical);
    if (isKept) pairs.append(`x.${input.name}`, text);
  });
  for (const part of TARGET_PARTS) {
    for (const [name, text] of state[part]) if (text) pairs.append(`${part}.${name}`, text);
  }
  for (const name of state.locked) pairs.append("lock", name);
  for (const { sense, what, value } of state.goals) {
    if (what && sense === "match") pairs.append(`match.${what}`, value);
    else if (what) pairs.append(sense, what);
  }
  if (state.where) pairs.append("where", state.where);
  if (state.atMost) pairs.append("most", state.atMost);
  for (const name of state.ingredients) pairs.append("of", name);
  if (state.explore) pairs.append("explore", "true");
  pairs.append("coverage", state.coverage);
  return `#${pairs}`;
}

function fromAddress(model, hash) {
  const setting = { ...initialSetting(model), goals: [] };
  const leftOut = [];
  for (const [key, text] of new URLSearchParams(hash.slice(1))) {
    if (!take(model, setting, key, text)) leftOut.push(`“${key}=${text}”`);
  }
  if (!setting.goals.length) setting.goals = [NO_GOAL];
  return { setting, leftOut };
}

/** Put one pair of the address into the setting, and say whether it has a place there. */
function take(model, setting, key, text) {
  const [, part, name] = key.match(/^([^.]*)\.?(.*)$/s);
  // A typed field shows any text with its fault, but a list can only show one of its choices.
  const canShow = (column) => column && (!column.choices || ["", ...column.choices].includes(text));
  const input = model.inputs.find((each) => each.name === name);
  const target = model.targets.find((each) => each.name === name);

  if (part === "x" && canShow(input)) setting.values.set(name, text);
  else if (canShow(target) && target.parts.includes(part)) setting[part].set(name, text);
  else if (key === "lock" && setting.values.has(text)) setting.locked.add(text);
  else if (key === "coverage" && COVERAGES.includes(Number(text))) setting.coverage = Number(text);
  else if (part === "match") setting.goals.push({ sense: part, what: name, value: text });
  else if (/^m(ax|in)imize$/.test(key)) setting.goals.push({ ...NO_GOAL, sense: key, what: text });
  else if (key === "where") setting.where = text;
  else if (key === "most") setting.atMost = text;
  else if (key === "of" && setting.values.has(text)) setting.ingredients.add(text);
  else if (key === "explore") setting.explore = text === "true";
  else return false;
  return true;
}
