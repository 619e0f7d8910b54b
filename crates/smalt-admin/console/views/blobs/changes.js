// What the console does to blobs and folders.

import { isRefusal, upload } from "../../api.js";
import { forEachOf } from "../../bulk.js";
import { destroy } from "../../parts/dialog.js";
import { encode, metadataHeaders } from "../../service.js";
import { metadataOf, nameOf, propertyOf, tagsOf, textOf } from "../../xml.js";

/** @import { Service } from "../../service.js" */

/** @param {string} container */
export const isSystem = (container) => ["$logs", "$blobchangefeed"].includes(container);

/** @param {[string, string][]} tags */
const tagsHeader = (tags) => tags.map((tag) => tag.map(encodeURIComponent).join("=")).join("&") || null;

/**
 * Whether a listed item is the blob that its name has now.
 * @param {Element} item
 */
export const isCurrent = (item) =>
  !["Snapshot", "Deleted", "HasVersionsOnly"].some((name) => textOf(item, name)) &&
  (!textOf(item, "VersionId") || textOf(item, "IsCurrentVersion") === "true");

/**
 * The time that names a listed snapshot or version. It is empty for anything else.
 * @param {Element} item
 */
export const pastOf = (item) => textOf(item, "Snapshot") || textOf(item, "VersionId");

/**
 * The parameter that names a listed snapshot or version.
 * @param {Element} item
 */
export const revisionOf = (item) =>
  textOf(item, "Snapshot") ? { snapshot: textOf(item, "Snapshot") } : { versionid: textOf(item, "VersionId") };

/**
 * @param {Service} service
 * @param {string} path
 * @param {Pairs} query
 * @param {string} name
 */
export function breakLeaseButton(service, path, query, name) {
  const headers = { "x-ms-lease-action": "break", "x-ms-lease-break-period": 0 };
  const work = () => service.send("PUT", path, { ...query, comp: "lease" }, headers).then(() => "Broke the lease.");
  return destroy("Break lease", `on ${name}`, "Whoever holds it loses it at once, and anyone can write.", work);
}

export class Container {
  /**
   * @param {Service} service
   * @param {string} name
   */
  constructor(service, name) {
    this.service = service;
    this.name = name;
    this.isWritable = service.isWritable && !isSystem(name);
    /** Whether it has real directories. */
    this.isTree = service.account.hierarchicalNamespace && !isSystem(name);
  }

  /** @param {string} blob */
  path(blob) {
    return encode(this.name, blob);
  }

  /** @param {Pairs} query */
  pages(query) {
    return this.service.pages(encode(this.name), { restype: "container", ...query });
  }

  /**
   * All that is listed under one name, oldest first: its snapshots, its versions and itself.
   * @param {string} blob
   */
  async history(blob) {
    const include = `metadata,tags,copy,${this.isTree ? "permissions" : "snapshots,versions"}`;
    const found = [];
    for await (const { items } of this.pages({ prefix: blob, include, maxresults: 200 })) {
      found.push(...items.filter((item) => nameOf(item) === blob));
      if (items.some((item) => nameOf(item) !== blob)) break;
    }
    return found;
  }

  /** @param {string} blob */
  remove(blob) {
    return this.service.send("DELETE", this.path(blob), {}, { "x-ms-delete-snapshots": !this.isTree && "include" });
  }

  /** @param {string} prefix It ends with a slash. */
  async removeFolder(prefix) {
    if (this.isTree) {
      await this.service.send("DELETE", this.path(prefix.slice(0, -1)), { recursive: true });
      return;
    }
    for await (const { items } of this.pages({ prefix })) {
      await forEachOf(items.map(nameOf), String, (blob) => this.remove(blob));
    }
  }

  /**
   * Makes a copy of a snapshot or a version the current blob. That keeps its tags, if there is one.
   * @param {Element} past
   * @param {Element | undefined} current
   */
  promote(past, current) {
    const path = this.path(nameOf(past));
    const condition = current ? { "if-match": propertyOf(current, "Etag") } : { "if-none-match": "*" };
    const source = { "x-ms-copy-source": this.service.source(path, revisionOf(past)) };
    return this.service.send(
      "PUT",
      path,
      {},
      { ...source, ...condition, "x-ms-tags": tagsHeader(tagsOf(current ?? past)) },
    );
  }

  /**
   * Brings back what is listed as deleted. A name that has only versions gets the newest that was not itself deleted.
   * @param {Element} item
   */
  async restore(item) {
    const [blob, id] = [nameOf(item), textOf(item, "DeletionId")];
    if (textOf(item, "HasVersionsOnly")) {
      const newest = (await this.history(blob)).findLast((found) => !textOf(found, "Snapshot"));
      if (!newest) throw new Error(`Every version of ${blob} is deleted. Restore one of those first.`);
      await this.promote(newest, undefined);
      return `Restored ${blob} from its version ${textOf(newest, "VersionId")}.`;
    }
    const source = id ? `${encode(blob)}?deletionid=${id}` : null;
    await this.service.send("PUT", this.path(blob), { comp: "undelete" }, { "x-ms-undelete-source": source });
    return pastOf(item)
      ? `Restored all deleted snapshots and versions of ${blob}. Open it to promote one.`
      : `Restored ${blob}.`;
  }

  /**
   * @param {string} prefix
   * @returns {Destination}
   */
  destination(prefix) {
    /** @type {Destination["put"]} */
    const put = async ({ path, file }, options) => {
      const blob = prefix + path;
      const old = options.ifTaken === "keep" && (await this.history(blob)).find(isCurrent);
      const headers = {
        "x-ms-blob-type": "BlockBlob",
        "if-none-match": options.ifTaken === "refuse" && "*",
        ...(old && { ...metadataHeaders(metadataOf(old)), "x-ms-tags": tagsHeader(tagsOf(old)) }),
      };
      try {
        await upload(this.service.url(this.path(blob)), file, headers, options);
        return true;
      } catch (error) {
        if (isRefusal(error, "BlobAlreadyExists")) return false;
        throw error;
      }
    };
    return { described: "metadata and tags", put };
  }
}
