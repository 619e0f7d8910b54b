// Paging. The URL has a page's number and the token from which it begins; the tab remembers those of the pages before.

import { here, url } from "../place.js";
import { empty } from "./controls.js";
import { h } from "./dom.js";

/** @param {number} page */
const slot = (page) => `page ${page} of ${url({ ...here(), page: null, from: null, show: null, all: null })}`;

/**
 * @param {string | null | undefined} next The token of the next page, if there is one.
 * @param {Child} summary
 */
export function pager(next, summary = "") {
  const { from } = here();
  const page = from ? Math.max(2, Number(here().page) || 2) : 1;
  if (from) sessionStorage.setItem(slot(page), from);
  const previous = page === 2 ? "" : sessionStorage.getItem(slot(page - 1));
  /**
   * @param {string} text
   * @param {number} to
   * @param {string | null | undefined} token
   */
  const step = (text, to, token) => {
    const href = url({ ...here(), page: to > 1 && to, from: token, show: null, all: null });
    const exists = to === 1 ? page > 1 : Boolean(token);
    return h(
      "a.button",
      { "data-key": text, role: "link", href: exists && href, "aria-disabled": !exists && "true" },
      text,
    );
  };
  const steps = [
    page > 2 && step("First", 1, ""),
    step("Previous", page - 1, previous),
    h("span.quiet", {}, `Page ${page}`),
    step("Next", page + 1, next),
  ];
  return h("div.pager.bar", {}, h("span.grow.quiet", {}, summary), (page > 1 || Boolean(next)) && steps);
}

/**
 * What a page without rows says. Only a first page with no token after it shows that there is nothing.
 * @param {string | null | undefined} next
 * @param {string} title
 * @param {Child} [hint]
 */
export function emptyPage(next, title, hint) {
  if (next) return empty("This page is empty", "More may follow on the next one.");
  return here().from ? empty("This page is empty", "There are no more.") : empty(title, hint);
}

/**
 * A page of a list that is at hand as a whole, and the token of the next.
 * @template Row
 * @param {Row[]} rows
 * @returns {[Row[], string | null]}
 */
export function pageOf(rows, size = 100) {
  const start = Number(here().from) || 0;
  return [rows.slice(start, start + size), start + size < rows.length ? String(start + size) : null];
}
