// The queues of an account.

import { forEachOf } from "../../bulk.js";
import { count, number } from "../../format.js";
import { heading, link, refreshButton } from "../../parts/controls.js";
import { destroy } from "../../parts/dialog.js";
import { emptyPage, pager } from "../../parts/pager.js";
import { table } from "../../parts/table.js";
import { Service, encode } from "../../service.js";
import { nameOf } from "../../xml.js";
import { CREATE_HINT, newButton, startsWith } from "../shared/parents.js";
import { lengthOf, messages } from "./messages.js";

/** @param {Place} place */
export const queues = (place) => (place.queue ? messages(place.queue, place) : allQueues(place));

/** @param {Place} place */
async function allQueues({ starts, from }) {
  const service = new Service("queue");
  const { items, next } = await service.list("", { prefix: starts, marker: from, maxresults: 50 });
  const [names, lengths] = [items.map(nameOf), /** @type {Map<string, string>} */ (new Map())];
  await forEachOf(names, String, async (queue) =>
    lengths.set(queue, await lengthOf(service, queue).then(number, () => "unknown")),
  );
  /** @param {string} queue */
  const remove = (queue) => service.send("DELETE", encode(queue)).then(() => `Deleted ${queue}.`);
  /** @param {string} queue */
  const create = async (queue) => {
    const { header } = await service.send("PUT", encode(queue));
    if (header("x-smalt-status") === "204") throw new Error(`There is a queue ${queue} already.`);
  };
  const list = table(
    names,
    String,
    [
      ["Name", (queue) => link(queue, { queue })],
      ["Messages", (queue) => lengths.get(queue), "number"],
      service.isWritable && [
        "",
        (queue) => destroy("Delete", queue, "The queue goes, with every message in it.", () => remove(queue)),
        "actions",
      ],
    ],
    {
      deletion: service.isWritable && {
        noun: ["queue", "queues"],
        consequence: "They go with every message in them.",
        remove,
      },
    },
  );
  return [
    heading(["Queues"], refreshButton(), service.isWritable && newButton("queue", create)),
    startsWith({}, starts),
    names.length > 0 ? list : emptyPage(next, starts ? "No queue matches" : "No queues yet", CREATE_HINT),
    pager(next, names.length > 0 && count(names.length, "queue")),
  ];
}
