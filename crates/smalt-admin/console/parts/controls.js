// Links, buttons and the other small things that views are made of.

import { messageOf } from "../format.js";
import { refresh, url } from "../place.js";
import { h, isShown } from "./dom.js";
import { tell, warn } from "./notices.js";

const DOUBLE_CLICK_MILLISECONDS = 500;

/** @type {WeakSet<EventTarget>} */
const busy = new WeakSet();

/**
 * @param {Child} text
 * @param {Pairs} place
 */
export const link = (text, place) => h("a", { href: url(place) }, text);

/**
 * A button whose work may fail, which is then told. A double click counts once, and no click counts while it works.
 * @param {string} text
 * @param {(pressed: HTMLElement) => unknown} work
 * @param {{ kind?: string, label?: string, key?: string }} options
 */
export function button(text, work, { kind = "", label, key = text } = {}) {
  /** @param {MouseEvent} event */
  const onclick = async (event) => {
    const pressed = /** @type {HTMLElement} */ (event.currentTarget);
    if (event.detail > 1 || busy.has(pressed)) return;
    busy.add(pressed);
    pressed.ariaBusy = "true";
    try {
      await work(pressed);
    } catch (error) {
      warn(messageOf(error));
    }
    busy.delete(pressed);
    pressed.ariaBusy = null;
  };
  return h(`button.button.${kind}`, { type: "button", onclick, "aria-label": label, "data-key": key }, text);
}

/**
 * A button that changes something without asking, and tells what its work gives.
 * @param {string} text
 * @param {() => Promise<string>} work
 * @param {Parameters<typeof button>[2]} [options]
 */
export function action(text, work, options) {
  // Its text may be another by the time of a second click, which not every browser counts as part of a double one.
  const rest = () => new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MILLISECONDS));
  return button(text, () => Promise.all([work().then(tell).finally(refresh), rest()]), options);
}

/** @param {string} text */
export function copyButton(text, label = "Copy") {
  return button(label, async () => {
    if (!navigator.clipboard) throw new Error("The browser allows copying only on localhost or over HTTPS.");
    await navigator.clipboard.writeText(text);
    tell("Copied.");
  });
}

/**
 * The title, with the way to it, and the view's actions.
 * @param {Child[]} trail
 * @param {Child[]} actions
 */
export function heading(trail, ...actions) {
  const parts = trail.map((part, index) => [index > 0 && h("span.quiet", {}, "/"), part]);
  return h("header.bar", {}, h("h1", {}, parts), actions);
}

/**
 * @param {Child} title
 * @param {Child[]} actions
 */
export const subheading = (title, ...actions) => h("div.bar.section", {}, h("h2", {}, title), actions);

export const refreshButton = () => button("Refresh", refresh);

/**
 * @param {string} title
 * @param {Child} hint
 */
export const empty = (title, hint = "") => h("div.empty.card", {}, h("h2", {}, title), h("p", {}, hint));

/** @param {Child[]} children */
export const problem = (...children) => h("div.problem", { role: "alert" }, children);

/** @param {Child[]} children */
export const banner = (...children) => h("div.banner", {}, children);

/** @param {Child[]} children */
export const remark = (...children) => h("p.quiet", {}, children);

/** @param {Child[]} children */
export const code = (...children) => h("pre", { tabindex: 0 }, children);

/** @param {string | number} text */
export const badge = (text, kind = "quiet") => h(`span.badge.${kind}`, {}, text);

/**
 * A badge that holds only for as long as the server answers.
 * @param {string} text
 * @param {string} kind
 */
export const status = (text, kind) => badge(text, `${kind}.status`);

/**
 * Names and values. Those without a value are left out.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => isShown(value) && value !== "");
  const rows = given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return rows.length > 0 && h("dl", {}, rows);
}

/**
 * Has the browser save what a URL gives.
 * @param {string} address
 * @param {string} name
 */
export const save = (address, name) => h("a", { href: address, download: name }).click();
