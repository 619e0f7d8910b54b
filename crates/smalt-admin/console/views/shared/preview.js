// A look at the beginning of a blob or a file, and its download.

import { toLatin1, toText } from "../../bytes.js";
import { indented, messageOf, size } from "../../format.js";
import { button, code, remark, save } from "../../parts/controls.js";
import { fieldOf, h } from "../../parts/dom.js";

/** @import { Service } from "../../service.js" */

const PREVIEW_BYTES = 64 << 10;
const PICTURE_BYTES = 20 << 20;
/** How PNG, JPEG, GIF, WebP and AVIF begin. */
const PICTURE = /^(\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|.{4}ftypavif)/s;

/** @param {string} why */
export const noPreview = (why) => remark(`No preview: ${why}`);

/**
 * Markup is shown as its source. A picture, even an SVG, can run nothing inside an img.
 * @param {Service} service
 * @param {string} path
 * @param {Pairs} query
 * @param {{ type: string, length: number }} item
 */
export async function preview(service, path, query, { type, length }) {
  if (length === 0) return noPreview("it is empty.");
  try {
    const { bytes } = await service.send("GET", path, query, { "x-ms-range": `bytes=0-${PREVIEW_BYTES - 1}` });
    if (type.startsWith("image/") || PICTURE.test(toLatin1(bytes.subarray(0, 16)))) {
      if (length > PICTURE_BYTES) return noPreview("it is large.");
      /** @param {Event} event */
      const onerror = (event) => fieldOf(event).replaceWith(noPreview("the browser cannot draw it."));
      return h("img", { src: await service.ticket(path, query), alt: "Preview", onerror });
    }
    const text = toText(bytes, length > PREVIEW_BYTES);
    if (text === null) return noPreview("it is neither a picture nor text in UTF-8.");
    return [code(indented(text)), length > PREVIEW_BYTES && remark(`The first ${size(PREVIEW_BYTES)}.`)];
  } catch (error) {
    return noPreview(messageOf(error));
  }
}

/**
 * The browser streams it to disk, so its size does not matter. A refusal is told here, and not saved as the file.
 * @param {Service} service
 * @param {string} path
 * @param {Pairs} query
 * @param {string} name
 * @param {Parameters<typeof button>[2]} [options]
 */
export function downloadButton(service, path, query, name, options) {
  const download = async () => {
    await service.send("HEAD", path, query);
    save(await service.ticket(path, query), name);
  };
  return button("Download", download, options);
}
