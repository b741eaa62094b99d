// A field that is typed into, and says in words what is wrong with its text.

import { element } from "./dom.js";

/** `take(text)` uses what was typed, or throws. `show(text)` fills the field from outside. */
export function typedField(attributes, take) {
  const node = element("input", { autocomplete: "off", spellcheck: "false", ...attributes });
  const mark = (message) => {
    node.setCustomValidity(message);
    node.ariaInvalid = String(Boolean(message));
  };
  const read = () => {
    try {
      take(node.value);
      mark("");
    } catch (error) {
      mark(`${attributes["aria-label"]}: ${error.message}`);
    }
    node.dispatchEvent(new Event("checked", { bubbles: true }));
  };
  // Half-typed text such as "-" or "1e" is no fault yet, so the field waits for a pause.
  let timer;
  node.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(read, 350);
  });
  node.addEventListener("change", () => {
    clearTimeout(timer);
    read();
  });
  return {
    node,
    show(text) {
      clearTimeout(timer);
      node.value = text;
      mark("");
    },
  };
}

/** What is wrong with the first faulty field inside `node`, if there is one. */
export const faultInside = (node) => node.querySelector("[aria-invalid=true]")?.validationMessage;
