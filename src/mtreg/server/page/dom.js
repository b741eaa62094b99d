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

/** A user's name or value, kept from reordering the text around it. */
export const named = (text) => element("bdi", { title: text }, text);

export const warning = (text) => element("p", { class: "warning" }, text);

/** Show a message in its place, or hide the place if there is none. */
export function tell(place, message) {
  place.hidden = !message;
  place.textContent = message ?? "";
}

/** Bring a section into sight, and the keyboard with it. */
export function goTo(section) {
  section.scrollIntoView();
  section.focus({ preventScroll: true });
}

/** Run `work` when a section's form is sent, and show what it returns, or what went wrong. */
export function onSubmit(section, waiting, work) {
  const form = find("form", section);
  const result = find(".result", section);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    result.replaceChildren(element("p", { class: "note" }, waiting));
    try {
      result.replaceChildren(...(await work()));
    } catch (error) {
      result.replaceChildren(warning(error.message));
    }
    form.ariaBusy = "false";
  });
}
