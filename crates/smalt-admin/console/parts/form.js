// Fields, and the form that searches.

import { go } from "../place.js";
import { button } from "./controls.js";
import { fieldOf, find, h } from "./dom.js";

let hints = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
function labelled(label, control, hint) {
  const id = hint && `hint-${(hints += 1)}`;
  if (id) control.setAttribute("aria-describedby", id);
  control.ariaLabel = label;
  return h("div.field", {}, h("label", {}, label, control), hint && h("small.quiet", { id }, hint));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Attributes & { hint?: string }} attributes
 */
export const field = (label, name, { hint, ...attributes } = {}) =>
  labelled(label, h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes }), hint);

/**
 * @param {string} label
 * @param {string} name
 * @param {string} text
 * @param {string} [hint]
 */
export const textArea = (label, name, text = "", hint) =>
  labelled(label, h("textarea.mono.tall", { name, spellcheck: "false" }, text), hint);

/**
 * @param {Attributes} attributes
 * @param {(string | [string, string])[]} options Each is a value, perhaps with its text.
 * @param {string} [chosen]
 */
export function select(attributes, options, chosen) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return h(
    "select",
    attributes,
    pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Parameters<typeof select>[1]} options
 * @param {string} [chosen]
 */
export const choice = (label, name, options, chosen) => labelled(label, select({ name }, options, chosen));

/**
 * @param {string} label
 * @param {string} name
 * @param {Attributes} attributes
 */
export const checkbox = (label, name, checked = false, attributes = {}) =>
  h("label.inline", {}, h("input", { type: "checkbox", name, checked, ...attributes }), label);

/** @param {Child[]} fields */
export const sideBySide = (...fields) => h("div.pairs", {}, fields);

/** @param {HTMLFormElement} form */
export const valuesOf = (form) => /** @type {Values} */ (Object.fromEntries(new FormData(form)));

/**
 * A form that puts its fields in the URL. A choice or a tick counts at once.
 * @param {Pairs} place
 * @param {Child[]} fields
 */
export function search(place, ...fields) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    go({ ...place, ...valuesOf(/** @type {HTMLFormElement} */ (event.currentTarget)) });
  };
  /** @param {Event} event */
  const onchange = (event) => fieldOf(event).matches("select, [type=checkbox]") && onsubmit(event);
  return h("form.bar", { onsubmit, onchange, role: "search" }, fields);
}

/**
 * A box of a search form.
 * @param {string} label
 * @param {string} name
 * @param {string | undefined} value
 */
export const searchBox = (label, name, value, placeholder = label, kind = "grow") =>
  h(`input.${kind}`, { name, value, placeholder, "aria-label": label, autocomplete: "off", spellcheck: "false" });

/**
 * Rows of names and values to edit, and what reads them.
 * @param {[string, string][]} pairs
 * @returns {[Child, () => [string, string][]]}
 */
export function pairsEditor(pairs) {
  /** @param {[string, string]} pair */
  const rowOf = ([name, value]) =>
    h(
      "div.pair",
      {},
      h("input", { value: name, "aria-label": "Name", placeholder: "Name" }),
      h("input", { value, "aria-label": "Value", placeholder: "Value" }),
      button("×", (pressed) => pressed.parentElement?.remove(), { label: `Remove ${name}` }),
    );
  const rows = h(
    "div.stack.rows",
    {},
    (pairs.length > 0 ? pairs : [/** @type {[string, string]} */ (["", ""])]).map(rowOf),
  );
  const add = () => find("input", rows.appendChild(rowOf(["", ""]))).focus();
  const read = () => {
    const typed = [...rows.children].map((row) => [...row.querySelectorAll("input")].map((input) => input.value));
    return typed
      .filter((texts) => texts.some(Boolean))
      .map(
        ([name, value]) =>
          /** @type {[string, string]} */ ([pairs.some(([old]) => old === name) ? name : name.trim(), value]),
      );
  };
  return [[rows, h("div.bar", {}, button("Add a row", add))], read];
}
