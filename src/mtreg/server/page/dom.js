// Building the page. Strings only ever become text nodes and attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";

export const find = (selector, within = document) => within.querySelector(selector);

export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS(SVG, tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}

/** A user's name or value, which cannot reorder the text around it and may wrap at "_". */
export function named(text) {
  const pieces = text.split(/(?<=_)/).flatMap((piece) => [element("wbr"), piece]);
  return element("bdi", {}, ...pieces.slice(1));
}

export const warning = (text) => element("p", { class: "warning" }, text);

/** Show a message in its place, or hide the place if there is none. */
export function tell(place, message) {
  place.hidden = !message;
  // A screen reader would read out each assignment, also of the same text.
  if (place.textContent !== (message ?? "")) place.textContent = message ?? "";
}

/** Bring a section into sight, and the keyboard with it. */
export function goTo(section) {
  section.scrollIntoView();
  section.focus({ preventScroll: true });
}

/** Show the state's text in a field. Assigning the same text again would move the caret. */
export function fill(field, text, fault = null) {
  if (field.value !== text) field.value = text;
  field.ariaInvalid = String(Boolean(fault));
}

/** Make a field for a column's value: a list if it has `choices`, and else one to type in. */
export function fieldFor({ choices }, attributes, emptyLabel, take) {
  const option = (choice) => element("option", { value: choice }, choice || emptyLabel);
  const typed = { autocomplete: "off", spellcheck: "false" };
  const field = choices
    ? element("select", attributes, ...[...choices, ""].map(option))
    : element("input", { ...typed, ...attributes });
  field.addEventListener("input", () => take(field.value));
  return field;
}

/** Dim the figures inside `node` unless `result` is current. */
export function markCurrency(node, result) {
  node.classList.toggle("stale", !result.isCurrent);
  node.ariaBusy = String(result.isAwaited);
}

/** A copy of a Set with or without one member. */
export function toggled(set, member, isIn) {
  const copy = new Set(set);
  if (isIn) copy.add(member);
  else copy.delete(member);
  return copy;
}
