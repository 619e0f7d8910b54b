// One blob: its preview, what describes it, and its history.

import { isRefusal } from "../../api.js";
import { number, size, when } from "../../format.js";
import { action, button, facts, link, remark, subheading } from "../../parts/controls.js";
import { ask, destroy } from "../../parts/dialog.js";
import { h } from "../../parts/dom.js";
import { choice, field } from "../../parts/form.js";
import { panel } from "../../parts/panel.js";
import { metadataHeaders } from "../../service.js";
import { metadataOf, nameOf, propertyOf, tagsOf, textOf, xmlText } from "../../xml.js";
import { lastSegment } from "../shared/folders.js";
import { METADATA, pairsSection } from "../shared/metadata.js";
import { downloadButton, noPreview, preview } from "../shared/preview.js";
import { sasButton } from "../shared/sas.js";
import { accessButton, renamePathButton } from "./access.js";
import { breakLeaseButton, isCurrent, revisionOf } from "./changes.js";

/** @import { Container } from "./changes.js" */

const NEWEST = 10;
const HEADERS = ["Content-Type", "Content-Encoding", "Content-Language", "Content-Disposition", "Cache-Control"];
const TAGS = {
  title: "Tags",
  name: /^[\w +\-./:=]{1,128}$/,
  value: /^[\w +\-./:=]{0,256}$/,
  rule: "Up to 10 tags. Names and values have letters, digits, spaces and + - . / : = _, up to 128 and 256 of them.",
  ignoresCase: false,
};

/**
 * Changes a blob unless it has changed since it was listed.
 * @param {Container} container
 * @param {Element} item
 * @param {string} comp
 * @param {Pairs} headers
 */
function change(container, item, comp, headers) {
  const condition = { "if-match": propertyOf(item, "Etag") };
  return container.service
    .send("PUT", container.path(nameOf(item)), { comp }, { ...headers, ...condition })
    .catch((error) => {
      throw isRefusal(error, "ConditionNotMet")
        ? new Error("The blob has changed since this was opened. Open it again.")
        : error;
    });
}

/**
 * @param {Container} container
 * @param {Element} item
 */
function editProperties(container, item) {
  /** @param {Values} values */
  const submit = async (values) => {
    // A property that is not sent is cleared.
    const all = { ...values, "Content-MD5": propertyOf(item, "Content-MD5") };
    const headers = Object.entries(all).map(([name, value]) => [`x-ms-blob-${name}`, value.trim() || null]);
    await change(container, item, "properties", Object.fromEntries(headers));
    return "Saved the properties.";
  };
  ask(
    "Properties",
    HEADERS.map((name) => field(name, name, { value: propertyOf(item, name) })),
    "Save",
    submit,
  );
}

/**
 * @param {Container} container
 * @param {Element} item
 */
function editTier(container, item) {
  /** @param {Values} values */
  const submit = async ({ tier }) => {
    await container.service.send("PUT", container.path(nameOf(item)), { comp: "tier" }, { "x-ms-access-tier": tier });
    const isWaking = propertyOf(item, "AccessTier") === "Archive" && tier !== "Archive";
    return isWaking ? `It is on its way to ${tier}, which takes a minute.` : `Set the tier to ${tier}.`;
  };
  const tiers = choice("Tier", "tier", ["Hot", "Cool", "Cold", "Archive"], propertyOf(item, "AccessTier"));
  ask("Access tier", [tiers, remark("An archived blob cannot be read until it is brought back.")], "Save", submit);
}

/**
 * Snapshots or versions, the newest first.
 * @param {Container} container
 * @param {string} title
 * @param {Element[]} items
 * @param {Element | undefined} current
 * @param {Place} place
 */
function past(container, title, items, current, place) {
  const shown = items.toReversed().slice(0, place.all ? Infinity : NEWEST);
  const rows = shown.map((item) => {
    const [revision, name] = [revisionOf(item), nameOf(item)];
    const id = revision.snapshot ?? revision.versionid;
    const consequence = "Its content, properties and metadata take the place of the current blob's. The tags stay.";
    const work = () => container.promote(item, current).then(() => `Promoted ${id}.`);
    const promote = () => ask(`Promote ${id}?`, h("p", {}, consequence), "Promote", work);
    return h(
      "div.past.bar",
      { "data-key": id },
      h("span.grow", {}, h("span.mono", {}, id), " ", h("span.quiet", {}, size(propertyOf(item, "Content-Length")))),
      downloadButton(container.service, container.path(name), revision, lastSegment(name), {
        kind: "small",
        label: `Download ${id}`,
      }),
      container.isWritable && button("Promote", promote, { kind: "small", label: `Promote ${id}` }),
    );
  });
  const more = remark(
    `The newest ${shown.length} of ${number(items.length)}. `,
    link("Show all", { ...place, all: true }),
  );
  return items.length > 0 && [subheading(title), h("div.stack.rows", {}, rows), shown.length < items.length && more];
}

/**
 * @param {Container} container
 * @param {Element} item
 * @param {Place} place
 */
async function description(container, item, place) {
  const [{ service, isWritable, isTree }, name] = [container, nameOf(item)];
  const [path, fact] = [container.path(name), (/** @type {string} */ name) => propertyOf(item, name)];
  const isArchived = fact("AccessTier") === "Archive";
  const remove = () =>
    container.remove(name).then(() => ({ text: `Deleted ${name}.`, place: { ...place, show: null } }));
  const snapshot = () => service.send("PUT", path, { comp: "snapshot" }).then(() => "Took a snapshot.");
  /** @param {[string, string][]} tags */
  const storeTags = (tags) => {
    const set = tags.map(([key, value]) => `<Tag>${xmlText("Key", key)}${xmlText("Value", value)}</Tag>`);
    return service.send("PUT", path, { comp: "tags" }, {}, `<Tags><TagSet>${set.join("")}</TagSet></Tags>`);
  };
  const edits = isWritable && [
    fact("BlobType") === "BlockBlob" &&
      button("Tier", () => editTier(container, item), { kind: "small", label: "Change tier" }),
    button("Edit", () => editProperties(container, item), { kind: "small", label: "Edit properties" }),
  ];
  return [
    h(
      "div.bar",
      {},
      !isArchived && downloadButton(service, path, {}, lastSegment(name)),
      sasButton(service, container.name, name),
      isTree && accessButton(container, name, false),
      isWritable && [
        isTree ? renamePathButton(container, name, false) : action("Snapshot", snapshot),
        fact("LeaseStatus") === "locked" && breakLeaseButton(service, path, {}, name),
        destroy("Delete", name, "The blob goes, with its snapshots.", remove),
      ],
    ),
    isArchived
      ? noPreview("it is archived.")
      : await preview(service, path, {}, { type: fact("Content-Type"), length: Number(fact("Content-Length")) }),
    subheading("Properties", edits),
    facts([
      ["Size", `${size(fact("Content-Length"))}, ${fact("BlobType")}`],
      ...HEADERS.map((header) => /** @type {[string, string]} */ ([header, fact(header)])),
      ["Tier", [fact("AccessTier"), fact("ArchiveStatus")].filter(Boolean).join(", ")],
      ["Created", when(fact("Creation-Time"))],
      ["Modified", when(fact("Last-Modified"))],
      ["Expires", when(fact("Expiry-Time"))],
      ["ETag", fact("Etag")],
      ["MD5", fact("Content-MD5")],
      ["Version", textOf(item, "VersionId")],
      ["Lease", [fact("LeaseState"), fact("LeaseDuration")].filter(Boolean).join(", ")],
      ["Copy", fact("CopyStatus")],
      ["Encryption scope", fact("EncryptionScope")],
      ["Customer's key", fact("CustomerProvidedKeySha256")],
      ["Owner", fact("Owner")],
      ["Group", fact("Group")],
      ["ACL", fact("Acl").replaceAll(",", "\n")],
    ]),
    !fact("CustomerProvidedKeySha256") &&
      pairsSection(
        METADATA,
        metadataOf(item),
        isWritable && ((pairs) => change(container, item, "metadata", metadataHeaders(pairs))),
      ),
    pairsSection(
      TAGS,
      tagsOf(item),
      isWritable && storeTags,
      async () => (await container.history(name)).filter(isCurrent).map(tagsOf)[0],
    ),
  ];
}

/**
 * @param {Container} container
 * @param {string} name
 * @param {Place} place
 */
export async function blobPanel(container, name, place) {
  const history = await container.history(name);
  const current = history.find(isCurrent);
  const snapshots = history.filter((item) => textOf(item, "Snapshot"));
  const versions = history.filter((item) => item !== current && !textOf(item, "Snapshot"));
  return panel(
    name,
    lastSegment(name),
    current ? await description(container, current, place) : remark("There is no such blob now."),
    past(container, "Snapshots", snapshots, current, place),
    past(container, "Previous versions", versions, current, place),
  );
}
