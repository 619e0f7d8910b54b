// Uploading files and folders: choosing or dropping them, their progress, and what became of them.

import { forEachOf } from "../../bulk.js";
import { count, messageOf, size } from "../../format.js";
import { button, code, problem } from "../../parts/controls.js";
import { ask, inform } from "../../parts/dialog.js";
import { find, h, show } from "../../parts/dom.js";
import { checkbox } from "../../parts/form.js";
import { notice, tell, warn } from "../../parts/notices.js";
import { refresh } from "../../place.js";

/** @param {Upload[]} uploads */
const bytesOf = (uploads) => uploads.reduce((sum, { file }) => sum + file.size, 0);

/**
 * @param {Destination} destination
 * @param {Upload[]} uploads
 * @param {UploadOptions["ifTaken"]} ifTaken
 */
async function uploadAll(destination, uploads, ifTaken = "refuse") {
  const [stored, taken, failures] = /** @type {[Upload[], Upload[], string[]]} */ ([[], [], []]);
  const [stop, words] = [new AbortController(), h("span.grow")];
  const bar = h("progress", { max: bytesOf(uploads) || 1, value: 0, "aria-label": "Upload" });
  const shown = notice(
    h(
      "div.bar",
      {},
      words,
      button("Cancel", () => stop.abort(), { label: "Cancel the upload" }),
    ),
    bar,
  );
  const tally = () => show(words, `Uploaded ${stored.length} of ${count(uploads.length, "file")}`);
  /** @param {Event} event */
  const askBeforeLeaving = (event) => event.preventDefault();

  /** @param {Upload} upload */
  const put = async (upload) => {
    let counted = 0;
    /** @param {number} bytes */
    const onProgress = (bytes) => {
      bar.value += bytes - counted;
      counted = bytes;
    };
    try {
      stop.signal.throwIfAborted();
      const isStored = await destination.put(upload, { ifTaken, signal: stop.signal, onProgress });
      (isStored ? stored : taken).push(upload);
    } catch (error) {
      if (error !== stop.signal.reason) failures.push(`${upload.path}: ${messageOf(error)}`);
    }
    onProgress(upload.file.size);
    tally();
  };
  tally();
  addEventListener("beforeunload", askBeforeLeaving);
  await forEachOf(uploads, ({ path }) => path, put);
  removeEventListener("beforeunload", askBeforeLeaving);
  shown.remove();
  refresh();

  const done = `Uploaded ${count(stored.length, "file")}, ${size(bytesOf(stored))}.`;
  const cancelled = uploads.length - stored.length - taken.length - failures.length;
  if (stored.length === uploads.length) return tell(done);
  // A dialog of the person's own comes first.
  while (document.querySelector("dialog[open]")) {
    await new Promise((closed) => find("dialog[open]").addEventListener("close", closed));
  }
  const summary = [
    h("p", {}, done, cancelled > 0 && ` Cancelled ${count(cancelled, "file")}.`),
    failures.length > 0 && problem(`${count(failures.length, "file")} failed.`, code(failures.join("\n"))),
  ];
  if (taken.length === 0) inform(cancelled > 0 ? "The upload was cancelled" : "Not all was uploaded", summary);
  else offerToReplace(destination, taken, stored.length + failures.length + cancelled > 0 && summary);
}

/**
 * @param {Destination} destination
 * @param {Upload[]} taken
 * @param {Child} summary
 */
function offerToReplace(destination, taken, summary) {
  const content = [
    summary,
    h("p", {}, "These names are taken. Replacing them drops their content and their properties."),
    code(taken.map(({ path }) => path).join("\n")),
    checkbox(`Keep their ${destination.described}`, "keep", true),
  ];
  /** @param {Values} values */
  const submit = async ({ keep }) => {
    uploadAll(destination, taken, keep ? "keep" : "replace");
    return `Replacing ${count(taken.length, "file")}…`;
  };
  ask(`Replace ${count(taken.length, "file")}?`, content, "Replace", submit, "danger");
}

/**
 * @param {Destination} destination
 * @param {Upload[]} uploads
 */
function begin(destination, uploads) {
  if (uploads.length === 0) warn("There are no files in that.");
  else uploadAll(destination, uploads);
}

/** @param {Destination} destination */
export function uploadButtons(destination) {
  /** @param {boolean} isFolder */
  const pick = (isFolder) => {
    const picker = h("input", { type: "file", multiple: true, webkitdirectory: isFolder });
    const uploads = () =>
      [...(picker.files ?? [])].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
    picker.onchange = () => begin(destination, uploads());
    picker.click();
  };
  return [button("Upload folder", () => pick(true)), button("Upload", () => pick(false), { kind: "primary" })];
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Upload[]>}
 */
async function uploadsIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((...ends) => /** @type {FileSystemFileEntry} */ (entry).file(...ends));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const [reader, found] = [
    /** @type {FileSystemDirectoryEntry} */ (entry).createReader(),
    /** @type {Upload[][]} */ ([]),
  ];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const entries = await new Promise((...ends) => reader.readEntries(...ends));
    if (entries.length === 0) return found.flat();
    found.push(...(await Promise.all(entries.map(uploadsIn))));
  }
}

/**
 * An area that takes dropped files and folders, if there is a destination.
 * @param {Destination | false} destination
 * @param {Child[]} children
 */
export function dropArea(destination, ...children) {
  if (!destination) return h("div.stack", {}, children);
  /** @param {DragEvent} event */
  const hover = (event) => {
    event.preventDefault();
    /** @type {Element} */ (event.currentTarget).classList.toggle("dropping", event.type === "dragover");
  };
  /** @param {DragEvent} event */
  const ondrop = (event) => {
    hover(event);
    const found = [...(event.dataTransfer?.items ?? [])].map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? uploadsIn(entry) : file ? [{ path: file.name, file }] : [];
    });
    Promise.all(found).then(
      (uploads) => begin(destination, uploads.flat()),
      (error) => warn(messageOf(error)),
    );
  };
  return h("div.drops.stack", { ondragover: hover, ondragleave: hover, ondrop }, children);
}
