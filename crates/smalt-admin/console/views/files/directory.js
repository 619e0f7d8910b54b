// A directory of a share or of one of its snapshots, and one file in it.

import { count, size, when } from "../../format.js";
import { banner, facts, heading, link, refreshButton, remark, subheading } from "../../parts/controls.js";
import { destroy } from "../../parts/dialog.js";
import { h } from "../../parts/dom.js";
import { emptyPage, pager } from "../../parts/pager.js";
import { panel, split } from "../../parts/panel.js";
import { opener, table } from "../../parts/table.js";
import { metadataHeaders } from "../../service.js";
import { metadataOf, nameOf, propertyOf } from "../../xml.js";
import { crumbs, lastSegment, newFolderButton, renameButton } from "../shared/folders.js";
import { METADATA, pairsSection } from "../shared/metadata.js";
import { startsWith } from "../shared/parents.js";
import { downloadButton, preview } from "../shared/preview.js";
import { sasButton } from "../shared/sas.js";
import { dropArea, uploadButtons } from "../shared/uploads.js";
import { DIRECTORY, Share, isDirectory, prefixOf } from "./changes.js";

/** @import { Service } from "../../service.js" */

/**
 * @param {Share} share
 * @param {string} name
 * @param {Place} place
 */
async function filePanel(share, name, place) {
  const [{ service, query }, path, item] = [share, share.path(name), await share.find(name)];
  if (!item || isDirectory(item)) return panel(name, lastSegment(name), remark("There is no such file now."));
  /** @param {string} property */
  const fact = (property) => propertyOf(item, property);
  const remove = () =>
    share.remove(name, false).then(() => ({ text: `Deleted ${name}.`, place: { ...place, show: null } }));
  const restore = () => share.restore(name).then(() => `Restored ${name} from the snapshot.`);
  /** @param {string} to */
  const rename = async (to) => {
    await share.rename(name, to, {});
    return { text: `Renamed ${name} to ${to}.`, place: { share: share.name, prefix: prefixOf(to), show: to } };
  };
  const changes = share.isWritable
    ? [
        sasButton(service, share.name, name),
        renameButton(name, rename),
        destroy("Delete", name, "The file goes.", remove),
      ]
    : destroy("Restore", name, "It takes the place of the file that the share has under this name now.", restore);
  /** @param {[string, string][]} pairs */
  const store = (pairs) => service.send("PUT", path, { comp: "metadata" }, metadataHeaders(pairs));
  return panel(
    name,
    lastSegment(name),
    h("div.bar", {}, downloadButton(service, path, query, lastSegment(name)), changes),
    await preview(service, path, query, { type: fact("Content-Type"), length: Number(fact("Content-Length")) }),
    subheading("Properties"),
    facts([
      ["Size", size(fact("Content-Length"))],
      ["Content-Type", fact("Content-Type")],
      ["Content-Encoding", fact("Content-Encoding")],
      ["Cache-Control", fact("Cache-Control")],
      ["Link to", fact("LinkText")],
      ["Created", when(fact("CreationTime"))],
      ["Modified", when(fact("Last-Modified"))],
      ["ETag", fact("Etag")],
    ]),
    pairsSection(METADATA, metadataOf(item), share.isWritable && store, () =>
      share.find(name).then((now) => now && metadataOf(now)),
    ),
  );
}

/**
 * @param {Share} share
 * @param {string} prefix
 */
function folderButtons(share, prefix) {
  const [path, place] = [prefix.slice(0, -1), { share: share.name }];
  /** @param {string} name */
  const create = async (name) => {
    await share.service.send("PUT", share.path(prefix + name), DIRECTORY);
    return { text: `Created ${name}.`, place: { ...place, prefix: `${prefix}${name}/` } };
  };
  /** @param {string} to */
  const rename = async (to) => {
    await share.rename(path, to, DIRECTORY);
    return { text: `Renamed ${path} to ${to}.`, place: { ...place, prefix: `${to}/` } };
  };
  return [
    sasButton(share.service, share.name),
    path && renameButton(path, rename),
    newFolderButton('It may not have " * : < > ? or |.', create),
  ];
}

/**
 * @param {Service} service
 * @param {string} name
 * @param {Place} place
 */
export async function directory(service, name, place) {
  const { prefix = "", snapshot, starts, from, show } = place;
  const [share, top] = [new Share(service, name, snapshot), { share: name, snapshot }];
  const [{ items, next }, aside] = await Promise.all([
    share.list(prefix, { prefix: starts, marker: from }),
    show !== undefined && filePanel(share, show, place),
  ]);
  items.sort((first, second) => Number(isDirectory(second)) - Number(isDirectory(first)));
  /** @param {Element} item */
  const pathOf = (item) => prefix + nameOf(item);
  /** @param {Element} item */
  const remove = (item) => share.remove(pathOf(item), isDirectory(item));
  /** @param {Element} item */
  const removeButton = (item) =>
    destroy("Delete", `${nameOf(item)}/`, "The directory goes, with all that is below it.", () =>
      remove(item).then(() => `Deleted ${nameOf(item)}.`),
    );
  const list = table(
    items,
    pathOf,
    [
      [
        "Name",
        (item) =>
          isDirectory(item)
            ? link(`${nameOf(item)}/`, { ...top, prefix: `${pathOf(item)}/` })
            : opener(nameOf(item), pathOf(item)),
      ],
      ["Size", (item) => !isDirectory(item) && size(propertyOf(item, "Content-Length")), "number"],
      !aside && ["Type", (item) => propertyOf(item, "Content-Type"), "quiet.minor"],
      ["Modified", (item) => when(propertyOf(item, "Last-Modified")), "quiet.minor"],
      share.isWritable && ["", (item) => isDirectory(item) && removeButton(item), "actions"],
    ],
    {
      deletion: share.isWritable && {
        noun: ["item", "items"],
        consequence: "A directory goes with all that is below it.",
        remove,
      },
    },
  );
  const destination = share.isWritable && share.destination(prefix);
  const hint = destination && "Drop files or folders here to upload them.";
  return [
    snapshot &&
      banner(
        `This is the snapshot of ${when(snapshot)}, which is read-only. `,
        link("See the share as it is now", { share: name }),
      ),
    heading(
      [link("Files", {}), ...crumbs(name, prefix, top)],
      refreshButton(),
      destination && [folderButtons(share, prefix), uploadButtons(destination)],
    ),
    startsWith({ ...top, prefix }, starts),
    split(
      dropArea(
        destination,
        items.length > 0 ? list : emptyPage(next, starts ? "No name matches" : "Nothing here", hint),
        pager(next, items.length > 0 && [`${count(items.length, "item")}. `, hint]),
      ),
      aside,
    ),
  ];
}
