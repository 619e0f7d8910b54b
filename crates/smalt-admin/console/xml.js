// The services' XML.

/** @param {string} text */
export const parseXml = (text) => new DOMParser().parseFromString(text, "application/xml").documentElement;

/**
 * The text of a descendant, by a path such as "Properties > Etag". It is empty if there is none.
 * @param {Element} element
 * @param {string} path
 */
export const textOf = (element, path) => element.querySelector(`:scope > ${path}`)?.textContent ?? "";

/**
 * @param {Element} item
 * @param {string} name
 */
export const propertyOf = (item, name) => textOf(item, `Properties > ${name}`);

/** @param {Element} item */
export function nameOf(item) {
  const name = textOf(item, "Name");
  return item.querySelector(":scope > Name[Encoded]") ? decodeURIComponent(name) : name;
}

/**
 * @param {Element} item
 * @returns {[string, string][]}
 */
export const metadataOf = (item) =>
  [...item.querySelectorAll(":scope > Metadata > *")].map((pair) => [pair.tagName, pair.textContent]);

/**
 * @param {Element} item
 * @returns {[string, string][]}
 */
export const tagsOf = (item) =>
  [...item.querySelectorAll(":scope > Tags Tag")].map((tag) => [textOf(tag, "Key"), textOf(tag, "Value")]);

/**
 * An element with a text. A carriage return is escaped too, or a parser would make a line feed of it.
 * @param {string} name
 * @param {string} text
 */
export const xmlText = (name, text) =>
  `<${name}>${text.replace(/[<>&\r]/g, (found) => `&#${found.charCodeAt(0)};`)}</${name}>`;
