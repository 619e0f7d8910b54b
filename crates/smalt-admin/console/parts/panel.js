// A panel beside a list, for the item that the URL has as `show`.

import { listUrl } from "../place.js";
import { h } from "./dom.js";

/**
 * @param {string} key
 * @param {Child} title
 * @param {Child[]} children
 */
export function panel(key, title, ...children) {
  const head = h("div.bar", {}, h("h2", {}, title), h("a.button", { href: listUrl() }, "Close"));
  return h("aside.card.padded.stack", { "aria-label": "Details", tabindex: -1, "data-key": key }, head, children);
}

/**
 * @param {Child} list
 * @param {Child} aside
 */
export const split = (list, aside) => h("div.split", {}, h("div.stack", {}, list), aside);
