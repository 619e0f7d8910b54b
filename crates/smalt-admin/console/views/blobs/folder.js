// A folder of a container.

import { isRefusal } from "../../api.js";
import { count, messageOf, size, when } from "../../format.js";
import { action, badge, heading, link, problem, refreshButton } from "../../parts/controls.js";
import { destroy } from "../../parts/dialog.js";
import { checkbox, search, searchBox, select } from "../../parts/form.js";
import { emptyPage, pager } from "../../parts/pager.js";
import { split } from "../../parts/panel.js";
import { opener, table } from "../../parts/table.js";
import { Service } from "../../service.js";
import { nameOf, propertyOf, tagsOf, textOf } from "../../xml.js";
import { crumbs, newFolderButton } from "../shared/folders.js";
import { sasButton } from "../shared/sas.js";
import { dropArea, uploadButtons } from "../shared/uploads.js";
import { accessButton, renamePathButton } from "./access.js";
import { blobPanel } from "./blob.js";
import { Container, pastOf } from "./changes.js";
import { findBlobs, isDeleted } from "./search.js";

const DROP_HINT = "Drop files or folders here to upload them.";

/** @param {Element} item */
const isFolder = (item) => item.tagName === "BlobPrefix" || propertyOf(item, "ResourceType") === "directory";

/** @param {Element} item */
const prefixOf = (item) => nameOf(item) + (item.tagName === "BlobPrefix" ? "" : "/");

/**
 * @param {Container} container
 * @param {Place} place
 */
async function listing(container, place) {
  const { prefix = "", find, by, deleted, show } = place;
  const { items, next, note = "" } = await findBlobs(container, place);
  const isByTags = by === "tags" && Boolean(find);
  if (items.length === 0) {
    if (container.isTree && prefix && !deleted && !(await container.history(prefix.slice(0, -1))).length) {
      return problem(`There is no directory ${prefix} now.`);
    }
    const title = find ? "No name matches" : deleted ? "Nothing deleted is kept here" : "Nothing here";
    const hint = deleted
      ? "Deleted blobs are kept only with soft delete or versioning."
      : !find && container.isWritable && DROP_HINT;
    return [emptyPage(next, isByTags ? "No blob has such tags" : title, hint), pager(next, note && `None${note}.`)];
  }
  items.sort((first, second) => Number(isFolder(second)) - Number(isFolder(first)));

  /** @param {Element} item */
  const title = (item) => {
    const text = nameOf(item).slice(isByTags ? 0 : prefix.length) || "(this folder)";
    const kind = textOf(item, "Snapshot") ? "deleted snapshot" : pastOf(item) ? "deleted version" : "deleted";
    const hasHistory = pastOf(item) || textOf(item, "HasVersionsOnly");
    if (isDeleted(item)) return [hasHistory ? opener(text, nameOf(item)) : text, " ", badge(kind, "bad")];
    if (isFolder(item)) return link(text, { container: container.name, prefix: prefixOf(item) });
    return [opener(text, nameOf(item)), propertyOf(item, "LeaseStatus") === "locked" && [" ", badge("leased", "warn")]];
  };
  /** @param {Element} item */
  const remove = (item) =>
    (isFolder(item) ? container.removeFolder(prefixOf(item)) : container.remove(nameOf(item))).catch((error) => {
      // It may have gone with a directory that was selected too.
      if (!isRefusal(error, "BlobNotFound", "PathNotFound")) throw error;
    });
  /** @param {Element} item */
  const actions = (item) => {
    const name = nameOf(item);
    if (isDeleted(item))
      return action("Restore", () => container.restore(item), { label: `Restore ${name} ${pastOf(item)}`.trim() });
    const work = () => remove(item).then(() => `Deleted ${name}.`);
    return isFolder(item) && destroy("Delete", name, "The folder goes, with all that is below it.", work);
  };
  const list = table(
    items,
    (item) => [nameOf(item), textOf(item, "DeletionId"), deleted && pastOf(item)].filter(Boolean).join(" "),
    [
      ["Name", title],
      isByTags && [
        "Tags that match",
        (item) =>
          tagsOf(item)
            .map((tag) => tag.join(" = "))
            .join(", "),
        "quiet",
      ],
      !isByTags && [
        "Size",
        (item) => !isFolder(item) && !textOf(item, "HasVersionsOnly") && size(propertyOf(item, "Content-Length")),
        "number",
      ],
      !isByTags && !show && ["Type", (item) => !isFolder(item) && propertyOf(item, "Content-Type"), "quiet.minor"],
      !isByTags && !show && ["Tier", (item) => !isFolder(item) && propertyOf(item, "AccessTier"), "quiet.minor"],
      !isByTags && ["Modified", (item) => when(propertyOf(item, "Last-Modified")), "quiet.minor"],
      container.isWritable && ["", actions, "actions"],
    ],
    {
      deletion: container.isWritable &&
        !deleted && {
          noun: ["item", "items"],
          consequence: "A blob goes with its snapshots, and a folder with all that is below it.",
          remove,
        },
    },
  );
  return [
    list,
    pager(next, `${count(items.length, "item")}${note}. ${container.isWritable && !find && !deleted ? DROP_HINT : ""}`),
  ];
}

/**
 * @param {Container} container
 * @param {string} prefix
 */
function folderButton(container, prefix) {
  const hint = container.isTree ? "" : "Without a hierarchical namespace, a folder exists only while a blob is in it.";
  return newFolderButton(hint, async (name) => {
    const place = { container: container.name, prefix: `${prefix}${name}/` };
    if (!container.isTree) return { text: `Upload something to keep ${name}.`, place };
    await container.service.send(
      "PUT",
      container.path(prefix + name),
      { resource: "directory" },
      { "if-none-match": "*" },
    );
    return { text: `Created ${name}.`, place };
  });
}

/**
 * @param {string} name
 * @param {Place} place
 */
export async function folder(name, place) {
  const { prefix = "", find, by, deleted, show } = place;
  const container = new Container(new Service("blob"), name);
  const [list, aside] = await Promise.all([
    listing(container, place).catch((error) => (find ? problem(messageOf(error)) : Promise.reject(error))),
    show !== undefined && blobPanel(container, show, place),
  ]);
  const [directory, destination] = [prefix.slice(0, -1), container.isWritable && container.destination(prefix)];
  /** @type {[string, string][]} */
  const ways = [
    ["", "Name starts with"],
    ["part", "Name contains"],
    ["tags", "Tags"],
  ];
  const example =
    by === "tags"
      ? "colour = blue AND year >= 2020"
      : by === "part"
        ? "Any part of a name, in this folder and below"
        : "The beginning of a name";
  return [
    heading(
      [link("Blobs", {}), ...crumbs(name, prefix, { container: name })],
      refreshButton(),
      sasButton(container.service, name),
      container.isTree && accessButton(container, directory, true),
      container.isTree && container.isWritable && directory && renamePathButton(container, directory, true),
      destination && [folderButton(container, prefix), uploadButtons(destination)],
    ),
    search(
      { container: name, prefix },
      select({ name: "by", "aria-label": "Search by" }, container.isTree ? ways.slice(0, 2) : ways, by ?? ""),
      searchBox("Search", "find", find, example),
      checkbox("Deleted only", "deleted", Boolean(deleted)),
    ),
    split(dropArea(destination, list), aside),
  ];
}
