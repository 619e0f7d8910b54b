// Notices in the corner: that something is done, is under way, or has failed.

import { find, h } from "./dom.js";

const SHOWN_MILLISECONDS = 4000;

/**
 * It stays until it is removed.
 * @param {Child[]} children
 */
export const notice = (...children) => find("#notices").appendChild(h("div.card", {}, children));

/** @param {string} text */
export function tell(text) {
  const shown = notice(text);
  setTimeout(() => shown.remove(), SHOWN_MILLISECONDS);
}

/**
 * A failure stays until it is dismissed.
 * @param {string} text
 */
export function warn(text) {
  const dismiss = h("button.button", { type: "button", onclick: () => shown.remove() }, "Dismiss");
  const shown = notice(h("div.bar", {}, h("span.grow.bad", {}, text), dismiss));
}
