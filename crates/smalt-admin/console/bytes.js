// Bytes, and the texts that stand for them.

/** @param {Uint8Array} bytes */
export const toLatin1 = (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");

/** @param {string} text */
export const fromLatin1 = (text) => Uint8Array.from(text, (byte) => byte.charCodeAt(0));

/** @param {Uint8Array} bytes */
export const toBase64 = (bytes) => btoa(toLatin1(bytes));

/** @param {Uint8Array} bytes */
export const toHex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * Null unless it is base64 as an encoder writes it. A browser would also decode a word such as "OK".
 * @param {string} text
 */
export function fromBase64(text) {
  if (text.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(text)) return null;
  const decoded = atob(text);
  return btoa(decoded) === text ? fromLatin1(decoded) : null;
}

/** @param {string} text */
export function fromHex(text) {
  const digits = text.replace(/^\s*0x|[\s:-]/gi, "");
  if (digits.length % 2 !== 0 || /[^0-9a-f]/i.test(digits)) return null;
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/**
 * Null unless the bytes are UTF-8 without control characters.
 * @param {Uint8Array} bytes
 * @param {boolean} isCut Whether they may end within a character.
 */
export function toText(bytes, isCut = false) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: isCut });
    return /(?![\t\n\r\f])\p{Cc}/u.test(text) ? null : text;
  } catch {
    return null;
  }
}
