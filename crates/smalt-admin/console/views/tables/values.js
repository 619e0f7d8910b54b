// How a value of each type is shown and typed.

import { fromBase64, fromHex, toBase64, toHex } from "../../bytes.js";

/**
 * @typedef {object} Format
 * @property {string} hint
 * @property {(text: string) => string | null | false} read Gives the text to send, unless what was typed is wrong.
 * @property {string} [type] If that is not the format's name.
 */

/** @param {number} bits */
const whole = (bits) => (/** @type {string} */ text) =>
  /^[+-]?\d+$/.test(text) && BigInt.asIntN(bits, BigInt(text)) === BigInt(text) && String(BigInt(text));

/** @param {string} text */
function readTime(text) {
  const pattern = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d{1,7})?)?)? ?(Z|[+-](?:0\d|1[0-4]):[0-5]\d)?$/i;
  const [, date, time = "00:00", seconds = ":00", zone = "Z"] = text.match(pattern) ?? [];
  const isReal = date >= "1601" && new Date(`${date}T${time}${seconds.slice(0, 3)}Z`).toJSON()?.startsWith(date);
  return isReal ? `${date}T${time}${seconds}${zone.toUpperCase()}` : null;
}

/** @param {Uint8Array | null} bytes */
const binary = (bytes) => bytes && toBase64(bytes);

/** @type {Record<string, Format>} */
export const FORMATS = {
  String: { hint: "Any text.", read: (text) => text },
  Int32: { hint: "A whole number from -2147483648 to 2147483647.", read: whole(32) },
  Int64: { hint: "A whole number of up to 64 bits, without separators.", read: whole(64) },
  Double: {
    hint: "A number with a decimal point, such as 1.5 or 2e-3, or NaN or Infinity.",
    read: (text) =>
      (/^(NaN|-?Infinity)$/.test(text) ||
        (/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) && isFinite(Number(text)))) &&
      text,
  },
  Boolean: { hint: "true or false.", read: (text) => /^(true|false)$/i.test(text) && text.toLowerCase() },
  DateTime: { hint: "Such as 2030-01-31T14:30:00Z. Without a zone it is UTC.", read: readTime },
  Guid: {
    hint: "Such as 0f8fad5b-d9cb-469f-a165-70867728950e.",
    read: (text) => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(text) && text,
  },
  Binary: { hint: "Bytes in hex, such as 00ff10.", read: (text) => binary(fromHex(text)) },
  "Binary, from base64": {
    hint: "Bytes in base64, such as AP8Q.",
    read: (text) => binary(fromBase64(text)),
    type: "Binary",
  },
};

/** @param {Property} property */
export const shownText = ({ type, text }) => (type === "Binary" ? toHex(fromBase64(text) ?? new Uint8Array()) : text);

/**
 * A text area makes a line feed of every line end. This gives an edited text the line ends that it had: the same wherever
 * it was not touched, and elsewhere CRLF if it had only those.
 * @param {string} original
 * @param {string} edited
 */
export function withLineEnds(original, edited) {
  const [before, after] = [original.split(/(?<=\r\n|\r(?!\n)|\n)/), edited.split(/(?<=\n)/)];
  const [head, tail] = /** @type {string[][]} */ ([[], []]);
  /** @type {(line: string | undefined, now: string | undefined) => line is string} */
  const isSame = (line, now) => line !== undefined && line.replace(/\r\n?$/, "\n") === now;
  while (isSame(before[0], after[0])) {
    head.push(...before.splice(0, 1));
    after.shift();
  }
  while (isSame(before.at(-1), after.at(-1))) {
    tail.unshift(...before.splice(-1));
    after.pop();
  }
  const usual = original.includes("\r\n") && !/(?<!\r)\n/.test(original) ? "\r\n" : "\n";
  /** @param {number} index */
  const endOf = (index) => (before.length === after.length && before[index].match(/\r\n?$|\n$/)?.[0]) || usual;
  return [...head, ...after.map((line, index) => line.replace("\n", endOf(index))), ...tail].join("");
}
