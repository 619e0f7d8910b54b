// Doing one thing to many items.

import { messageOf, number } from "./format.js";

/** A browser opens six connections to a host, and the console needs some for itself. */
const AT_ONCE = 3;
const NAMED = 3;

/**
 * Goes through all items even if some fail, and then fails with what became of them.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => string} name
 * @param {(item: Item) => Promise<unknown>} work
 */
export async function forEachOf(items, name, work) {
  const [waiting, failures] = [items.values(), /** @type {string[]} */ ([])];
  const worker = async () => {
    for (const item of waiting) {
      await work(item).catch((error) => failures.push(`${name(item)}: ${messageOf(error)}`));
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
  if (failures.length === 0) return;
  const more = failures.length > NAMED ? [`And ${number(failures.length - NAMED)} more.`] : [];
  const done = `${number(items.length - failures.length)} of ${number(items.length)} were done.`;
  throw new Error([done, ...failures.slice(0, NAMED), ...more].join("\n"));
}
