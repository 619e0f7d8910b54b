// Where the console is. A view and all its parameters are in the URL's fragment.

import { isShown } from "./parts/dom.js";

/** @returns {Place} */
export function here() {
  const [view, query] = location.hash.slice(2).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), view: view || "overview" };
}

export const isSecondary = () => here().side === "secondary";

/**
 * @param {Pairs} pairs
 * @returns {[string, string][]}
 */
const given = (pairs) =>
  Object.entries(pairs)
    .filter(([, value]) => isShown(value) && value !== "")
    .map(([name, value]) => [name, String(value)]);

/** @param {Pairs} pairs */
export const toQuery = (pairs) => new URLSearchParams(given(pairs));

/**
 * The URL of a view, by default of this one, in the account and on the side that are being shown.
 * @param {Pairs} place
 */
export function url({ view = here().view, ...parameters }) {
  const query = toQuery({ account: here().account, side: here().side, ...parameters });
  query.sort();
  return `#/${view}${query.size ? `?${query}` : ""}`;
}

/** The URL of the list that is shown, whichever of its items is open in a panel. */
export const listUrl = () => url({ ...here(), show: null, all: null });

export const refresh = () => dispatchEvent(new Event("hashchange"));

/** @param {Pairs} place */
export function go(place) {
  if (url(place) === location.hash) refresh();
  else location.hash = url(place);
}
