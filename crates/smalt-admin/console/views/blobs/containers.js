// The containers of an account.

import { count, when } from "../../format.js";
import { action, badge, heading, link, refreshButton } from "../../parts/controls.js";
import { destroy } from "../../parts/dialog.js";
import { checkbox } from "../../parts/form.js";
import { emptyPage, pager } from "../../parts/pager.js";
import { table } from "../../parts/table.js";
import { Service, encode } from "../../service.js";
import { nameOf, propertyOf, textOf } from "../../xml.js";
import { CREATE_HINT, newButton, startsWith } from "../shared/parents.js";
import { breakLeaseButton, isSystem } from "./changes.js";
import { folder } from "./folder.js";

const CONTAINER = { restype: "container" };

/** @param {Place} place */
export const blobs = (place) => (place.container ? folder(place.container, place) : containers(place));

/** @param {Element} item */
const isDeleted = (item) => textOf(item, "Deleted") === "true";

/** @param {Place} place */
async function containers({ starts, deleted, from }) {
  const service = new Service("blob");
  const { items, next } = await service.list("", {
    prefix: starts,
    marker: from,
    include: deleted ? "system,deleted" : "system",
  });
  /** @param {Element} item */
  const remove = (item) => service.send("DELETE", encode(nameOf(item)), CONTAINER);
  /** @param {Element} item */
  const restore = async (item) => {
    const headers = {
      "x-ms-deleted-container-name": nameOf(item),
      "x-ms-deleted-container-version": textOf(item, "Version"),
    };
    await service.send("PUT", encode(nameOf(item)), { ...CONTAINER, comp: "undelete" }, headers);
    return `Restored ${nameOf(item)}.`;
  };
  /** @param {Element} item */
  const actions = (item) => {
    const name = nameOf(item);
    if (isDeleted(item)) return action("Restore", () => restore(item), { label: `Restore ${name}` });
    return [
      propertyOf(item, "LeaseStatus") === "locked" && breakLeaseButton(service, encode(name), CONTAINER, name),
      destroy("Delete", name, "The container goes, with every blob in it.", () =>
        remove(item).then(() => `Deleted ${name}.`),
      ),
    ];
  };
  /** @param {Element} item */
  const title = (item) =>
    isDeleted(item) ? [nameOf(item), " ", badge("deleted", "bad")] : link(nameOf(item), { container: nameOf(item) });
  const own = items.filter((item) => !isSystem(nameOf(item)));
  const list = table(
    items,
    (item) => `${nameOf(item)} ${textOf(item, "Version")}`.trim(),
    [
      ["Name", title],
      ["Public access", (item) => propertyOf(item, "PublicAccess") || "none", "quiet.minor"],
      ["Lease", (item) => propertyOf(item, "LeaseState"), "quiet.minor"],
      ["Modified", (item) => when(propertyOf(item, "Last-Modified")), "quiet.minor"],
      service.isWritable && ["", (item) => own.includes(item) && actions(item), "actions"],
    ],
    {
      deletion: service.isWritable && {
        noun: ["container", "containers"],
        consequence: "They go with every blob in them.",
        suits: (item) => own.includes(item) && !isDeleted(item),
        remove,
      },
    },
  );
  return [
    heading(
      ["Blobs"],
      refreshButton(),
      service.isWritable && newButton("container", (name) => service.send("PUT", encode(name), CONTAINER)),
    ),
    startsWith({}, starts, checkbox("Show deleted", "deleted", Boolean(deleted))),
    items.length > 0 && list,
    own.length === 0 && emptyPage(next, starts ? "No container matches" : "No containers yet", CREATE_HINT),
    pager(next, own.length > 0 && count(items.length, "container")),
  ];
}
