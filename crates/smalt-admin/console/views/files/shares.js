// The shares of an account, with their snapshots.

import { count, size, when } from "../../format.js";
import { action, badge, empty, heading, link, refreshButton } from "../../parts/controls.js";
import { destroy } from "../../parts/dialog.js";
import { checkbox } from "../../parts/form.js";
import { emptyPage, pager } from "../../parts/pager.js";
import { table } from "../../parts/table.js";
import { Service, encode } from "../../service.js";
import { nameOf, propertyOf, textOf } from "../../xml.js";
import { CREATE_HINT, newButton, startsWith } from "../shared/parents.js";
import { directory } from "./directory.js";

const SHARE = { restype: "share" };

/** @param {Place} place */
export function files(place) {
  const service = new Service("file");
  if (!service.isWritable)
    return [heading(["Files"]), empty("Files cannot be read on the secondary", "It is the same in Azure.")];
  return place.share ? directory(service, place.share, place) : shares(service, place);
}

/** @param {Element} item */
const isDeleted = (item) => textOf(item, "Deleted") === "true";

/** @param {Element} item */
function title(item) {
  const [share, snapshot] = [nameOf(item), textOf(item, "Snapshot")];
  if (isDeleted(item)) return [share, " ", badge("deleted", "bad")];
  return snapshot
    ? [link(`${share} at ${when(snapshot)}`, { share, snapshot }), " ", badge("snapshot")]
    : link(share, { share });
}

/**
 * @param {Service} service
 * @param {Place} place
 */
async function shares(service, { starts, deleted, from }) {
  const { items, next } = await service.list("", {
    prefix: starts,
    marker: from,
    include: deleted ? "snapshots,deleted" : "snapshots",
  });
  // The service lists a share after its snapshots.
  const rows = [...Map.groupBy(items, nameOf).values()].flatMap((group) => group.reverse());
  /** @param {Element} item */
  const key = (item) => `${nameOf(item)} ${textOf(item, "Snapshot")}${textOf(item, "Version")}`.trim();
  /** @param {Element} item */
  const remove = (item) => {
    const sharesnapshot = textOf(item, "Snapshot");
    return service.send(
      "DELETE",
      encode(nameOf(item)),
      { ...SHARE, sharesnapshot },
      { "x-ms-delete-snapshots": !sharesnapshot && "include" },
    );
  };
  /** @param {Element} item */
  const actions = (item) => {
    const name = nameOf(item);
    const headers = { "x-ms-deleted-share-name": name, "x-ms-deleted-share-version": textOf(item, "Version") };
    const restore = () =>
      service.send("PUT", encode(name), { ...SHARE, comp: "undelete" }, headers).then(() => `Restored ${name}.`);
    const snapshot = () =>
      service.send("PUT", encode(name), { ...SHARE, comp: "snapshot" }).then(() => `Took a snapshot of ${name}.`);
    const work = () => remove(item).then(() => `Deleted ${key(item)}.`);
    if (isDeleted(item)) return action("Restore", restore, { label: `Restore ${name}` });
    if (textOf(item, "Snapshot")) return destroy("Delete", key(item), "The snapshot goes, and the share stays.", work);
    return [
      action("Snapshot", snapshot, { label: `Snapshot ${name}` }),
      destroy("Delete", name, "The share goes, with every file in it and all its snapshots.", work),
    ];
  };
  const list = table(
    rows,
    key,
    [
      ["Name", title],
      ["Quota", (item) => size(Number(propertyOf(item, "Quota")) * 2 ** 30), "number.minor"],
      ["Tier", (item) => propertyOf(item, "AccessTier"), "quiet.minor"],
      ["Modified", (item) => when(propertyOf(item, "Last-Modified")), "quiet.minor"],
      ["", actions, "actions"],
    ],
    {
      deletion: {
        noun: ["share", "shares"],
        consequence: "They go with every file in them and all their snapshots.",
        suits: (item) => !isDeleted(item) && !textOf(item, "Snapshot"),
        remove,
      },
    },
  );
  return [
    heading(
      ["Files"],
      refreshButton(),
      newButton("share", (name) => service.send("PUT", encode(name), SHARE)),
    ),
    startsWith({}, starts, checkbox("Show deleted", "deleted", Boolean(deleted))),
    items.length > 0 ? list : emptyPage(next, starts ? "No share matches" : "No shares yet", CREATE_HINT),
    pager(next, items.length > 0 && count(items.length, "item")),
  ];
}
