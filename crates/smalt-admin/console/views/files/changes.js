// What the console does to files and directories.

import { isRefusal, upload } from "../../api.js";
import { forEachOf } from "../../bulk.js";
import { encode, metadataHeaders } from "../../service.js";
import { metadataOf, nameOf } from "../../xml.js";

/** @import { Service } from "../../service.js" */

export const DIRECTORY = { restype: "directory" };
const RANGE_BYTES = 4 << 20;

/** @param {Element} item */
export const isDirectory = (item) => item.tagName === "Directory";

/** @param {string} path */
export const prefixOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);

/** A share, or one of its snapshots. */
export class Share {
  /**
   * @param {Service} service
   * @param {string} name
   * @param {string} [snapshot]
   */
  constructor(service, name, snapshot) {
    this.service = service;
    this.name = name;
    this.snapshot = snapshot;
    this.isWritable = !snapshot;
    /** What every read of it has in its query. */
    this.query = { sharesnapshot: snapshot };
  }

  /** @param {string} path */
  path(path) {
    return encode(this.name, ...path.split("/").filter(Boolean));
  }

  /**
   * @param {string} prefix The directory.
   * @param {Pairs} query
   */
  list(prefix, query) {
    return this.service.list(this.path(prefix), { ...DIRECTORY, ...this.query, include: "Timestamps,ETag", ...query });
  }

  /**
   * The listed item of a path, in any case, if there is one.
   * @param {string} path
   */
  async find(path) {
    const name = path.slice(prefixOf(path).length);
    const { items } = await this.list(prefixOf(path), { prefix: name, maxresults: 10 });
    return items.find((item) => nameOf(item).toUpperCase() === name.toUpperCase());
  }

  /**
   * @param {string} path
   * @param {boolean} isWhole Whether it is a directory, which goes with all that is below it.
   * @returns {Promise<unknown>}
   */
  async remove(path, isWhole) {
    if (!isWhole) return this.service.send("DELETE", this.path(path));
    for await (const { items } of this.service.pages(this.path(path), DIRECTORY)) {
      const files = items.filter((item) => !isDirectory(item)).map((item) => `${path}/${nameOf(item)}`);
      await forEachOf(files, String, (file) => this.remove(file, false));
      for (const item of items.filter(isDirectory)) await this.remove(`${path}/${nameOf(item)}`, true);
    }
    return this.service.send("DELETE", this.path(path), DIRECTORY);
  }

  /**
   * @param {string} from
   * @param {string} to
   * @param {Pairs} query
   */
  rename(from, to, query, mayReplace = false) {
    const headers = {
      "x-ms-file-rename-source": this.service.source(this.path(from)),
      "x-ms-file-rename-replace-if-exists": mayReplace,
    };
    return this.service.send("PUT", this.path(to), { ...query, comp: "rename" }, headers);
  }

  /**
   * Makes a directory, and those above it, unless they are there.
   * @param {string} prefix
   * @param {Set<string>} made Those that are known to be there.
   */
  async makeDirectories(prefix, made = new Set()) {
    if (!prefix || made.has(prefix)) return;
    await this.makeDirectories(prefixOf(prefix.slice(0, -1)), made);
    await this.service.send("PUT", this.path(prefix), DIRECTORY).catch((error) => {
      if (!isRefusal(error, "ResourceAlreadyExists")) throw error;
    });
    made.add(prefix);
  }

  /**
   * Copies a file of this snapshot over the share's own.
   * @param {string} path
   */
  async restore(path) {
    await this.makeDirectories(prefixOf(path));
    await this.service.send(
      "PUT",
      this.path(path),
      {},
      { "x-ms-copy-source": this.service.source(this.path(path), this.query) },
    );
  }

  /**
   * A file is written in ranges, so it gets its name only once it is whole.
   * @param {string} prefix
   * @returns {Destination}
   */
  destination(prefix) {
    const [{ service }, made] = [this, new Set([prefix])];
    /** @type {Destination["put"]} */
    const put = async ({ path: below, file }, { ifTaken, signal, onProgress }) => {
      const path = prefix + below;
      await this.makeDirectories(prefixOf(path), made);
      const old = await this.find(path);
      if (old && isDirectory(old)) throw new Error("A directory has this name.");
      if (old && ifTaken === "refuse") return false;
      const draft = `${prefixOf(path)}.upload-${crypto.getRandomValues(new Uint32Array(1))[0]}`;
      const headers = { "x-ms-type": "file", "x-ms-content-length": file.size, "x-ms-content-type": file.type || null };
      await service.send(
        "PUT",
        this.path(draft),
        {},
        { ...headers, ...(old && ifTaken === "keep" && metadataHeaders(metadataOf(old))) },
      );
      try {
        for (let start = 0; start < file.size; start += RANGE_BYTES) {
          const range = file.slice(start, start + RANGE_BYTES);
          const write = {
            "x-ms-write": "update",
            "x-ms-range": `bytes=${start}-${start + range.size - 1}`,
            "x-ms-allow-trailing-dot": true,
          };
          await upload(service.url(this.path(draft), { comp: "range" }), range, write, {
            signal,
            onProgress: (bytes) => onProgress(start + bytes),
          });
        }
        await this.rename(draft, path, {}, ifTaken !== "refuse");
        return true;
      } catch (error) {
        await this.remove(draft, false).catch(() => {});
        throw error;
      }
    };
    return { described: "metadata", put };
  }
}
