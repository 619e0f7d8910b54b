// A table of rows, some of which can be selected and deleted together.

import { forEachOf } from "../bulk.js";
import { count } from "../format.js";
import { here, listUrl, url } from "../place.js";
import { button } from "./controls.js";
import { ask } from "./dialog.js";
import { fieldOf, h } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Deletion
 * @property {[string, string]} noun What one row is called, and several.
 * @property {string} consequence
 * @property {(row: Row) => Promise<unknown>} remove
 * @property {(row: Row) => boolean} [suits]
 */

/** @param {Element} inner */
const boxesAround = (inner) => [...(inner.closest(".table")?.querySelector("tbody")?.querySelectorAll("input") ?? [])];

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {Deletion<Row>} deletion
 */
function selectionBar(rows, key, { noun, consequence, remove }) {
  /** @param {HTMLElement} pressed */
  const confirm = (pressed) => {
    const keys = new Set(boxesAround(pressed).flatMap((box) => (box.checked ? [box.value] : [])));
    const chosen = rows.filter((row) => keys.has(key(row)));
    const what = count(chosen.length, ...noun);
    const work = () => forEachOf(chosen, key, remove).then(() => `Deleted ${what}.`);
    ask(`Delete ${what}?`, h("p", {}, consequence), "Delete", work, "danger");
  };
  return h("div.selection.bar.card", {}, h("span.grow"), button("Delete selected", confirm, { kind: "danger" }));
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key Tells a row from the others. The row whose key the URL has as `show` is marked.
 * @param {(Column<Row> | false)[]} columns
 * @param {{ deletion?: Deletion<Row> | false, isFeed?: boolean }} options
 */
export function table(rows, key, columns, { deletion, isFeed } = {}) {
  const shown = columns.filter((column) => column !== false);
  if (deletion) {
    /** @param {Event} event */
    const onchange = (event) => {
      for (const box of boxesAround(fieldOf(event))) box.checked = fieldOf(event).checked;
    };
    /** @param {Row} row */
    const box = (row) => h("input", { type: "checkbox", value: key(row), "aria-label": `Select ${key(row)}` });
    const all = h("input", {
      type: "checkbox",
      "aria-label": "Select all",
      onchange,
      "data-key": rows.map(key).join(),
    });
    shown.unshift([all, (row) => (deletion.suits?.(row) ?? true) && box(row), "tick"]);
  }
  const titles = shown.map(([title, , kind = ""]) =>
    h(`th.${kind}`, { scope: "col" }, title || h("span.unseen", {}, "Actions")),
  );
  /** @param {Row} row */
  const cells = (row) =>
    shown.map(([, content, kind = ""]) => {
      const cell = h(`td.${kind}`, {}, content(row));
      if (cell.textContent.length > 40 && kind !== "actions") cell.title = cell.textContent.slice(0, 1000);
      return cell;
    });
  const chosen = here().show;
  const body = rows.map((row) =>
    h("tr", { "data-key": key(row), "aria-current": key(row) === chosen && "true" }, cells(row)),
  );
  /** @param {Event} event */
  const onchange = (event) => {
    const all = fieldOf(event).closest("table")?.querySelector("input");
    if (all) all.checked = boxesAround(all).every((box) => box.checked);
  };
  const grid = h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", { onchange }, body));
  return h(
    `div.table.stack.${isFeed ? "feed" : ""}`,
    { "data-key": listUrl() },
    h("div.grid.card", { tabindex: 0 }, grid),
    deletion && selectionBar(rows, key, deletion),
  );
}

/**
 * A link that opens a row in a panel beside its list.
 * @param {Child} text
 * @param {string} key
 */
export const opener = (text, key) => h("a.opener", { href: url({ ...here(), show: key, all: null }) }, text);
