// Finding the blobs that a folder's view shows.

import { Refusal } from "../../api.js";
import { count } from "../../format.js";
import { PAGE, encode } from "../../service.js";
import { nameOf, textOf } from "../../xml.js";

/** @import { Container } from "./changes.js" */

/** A search that has to look at every name ends its page after this long. */
const SEARCH_MILLISECONDS = 4000;
const TAG_HELP = "Write conditions such as colour = blue, or year >= '2020' AND kind = 'report'.";

/** @param {Element} item */
export const isDeleted = (item) => Boolean(textOf(item, "Deleted") || textOf(item, "HasVersionsOnly"));

/**
 * Puts in the quotes that Azure wants around keys and values.
 * @param {string} typed
 */
function tagQuery(typed) {
  const conditions = typed.split(/\s+and\s+(?=(?:[^']*'[^']*')*[^']*$)/i).map((condition) => {
    const [, key, operator, value] = condition.match(/^\s*"?(.+?)"?\s*(<=|>=|==?|<|>)\s*['"]?(.*?)['"]?\s*$/) ?? [];
    if (!key) throw new Error(TAG_HELP);
    if (/\sor\s.*[<=>]/i.test(value)) throw new Error("Azure joins conditions on tags only with AND.");
    return `"${key}" ${operator.replace("==", "=")} '${value}'`;
  });
  return conditions.join(" AND ");
}

/**
 * Goes through every name below a prefix, for those that pass a test.
 * @param {Container} container
 * @param {Pairs} query
 * @param {(item: Element) => boolean} isWanted
 */
async function sift(container, query, isWanted) {
  const found = { items: /** @type {Element[]} */ ([]), next: "", examined: 0 };
  const ends = Date.now() + SEARCH_MILLISECONDS;
  for await (const { items, next } of container.pages(query)) {
    found.items.push(...items.filter(isWanted));
    found.examined += items.length;
    found.next = next;
    if (found.items.length >= PAGE || Date.now() > ends) break;
  }
  return { ...found, note: `, of ${count(found.examined, "name")} examined` };
}

/**
 * @param {Container} container
 * @param {Place} place
 * @returns {Promise<{ items: Element[], next: string, note?: string }>}
 */
export async function findBlobs(container, { prefix = "", find = "", by, deleted, from: marker }) {
  const list = (/** @type {Pairs} */ query) =>
    container.service.list(encode(container.name), { restype: "container", marker, ...query });
  if (by === "tags" && find) {
    if (deleted) throw new Error("Deleted blobs cannot be found by their tags.");
    const page = await list({ comp: "blobs", where: tagQuery(find) }).catch((error) => {
      throw error instanceof Refusal && error.status === 400 ? new Error(`${error.message} ${TAG_HELP}`) : error;
    });
    return { ...page, note: " in the whole container" };
  }
  const isPart = by === "part" && find;
  const hasPart = (/** @type {Element} */ item) =>
    !isPart || nameOf(item).slice(prefix.length).toLowerCase().includes(find.toLowerCase());
  const query = { prefix: isPart ? prefix : prefix + find, marker };
  if (deleted) {
    const which = container.isTree
      ? { showonly: "deleted" }
      : { include: "deleted,deletedwithversions,snapshots,versions" };
    return sift(container, { ...query, ...which }, (item) => isDeleted(item) && hasPart(item));
  }
  return isPart ? sift(container, query, hasPart) : list({ ...query, delimiter: "/" });
}
