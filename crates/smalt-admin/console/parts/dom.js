// Building the page. Whatever comes from the server becomes a text node or an attribute's value, and never markup.

const DRAWN = ["svg", "polyline", "polygon"];

/** @type {WeakMap<Element, Record<string, unknown>>} */
const listeners = new WeakMap();

/** @param {unknown} value */
export const isShown = (value) => value !== false && value !== null && value !== undefined;

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (!isShown(child) || child === "") return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/**
 * An element such as "button.primary". Attributes that begin with "on" are listeners.
 * @template {string} Name
 * @param {Name} name
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {ElementOf<Name>}
 */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const namespace = DRAWN.includes(tag) ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
  const element = document.createElementNS(namespace, tag);
  if (classes.some(Boolean)) element.setAttribute("class", classes.filter(Boolean).join(" "));
  /** @type {Record<string, unknown>} */
  const own = {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) own[key] = value;
    else if (isShown(value)) element.setAttribute(key, value === true ? "" : String(value));
  }
  listeners.set(element, own);
  Object.assign(element, own);
  element.append(...nodesOf(children));
  return /** @type {ElementOf<Name>} */ (element);
}

/**
 * Changes an element's children in place until they are like these. Those that stay keep their focus, their caret and what
 * was typed, and a click on them is not lost. So a listener must find its element through its event.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const [old, fresh] = [byIdentity([...parent.childNodes]), byIdentity(nodesOf(children))];
  for (const [identity, node] of old) {
    if (!fresh.has(identity)) parent.removeChild(node);
  }
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const [identity, node] of fresh) {
    const kept = old.get(identity);
    if (kept) update(kept, node);
    if (kept && kept === next) next = kept.nextSibling;
    else parent.insertBefore(kept ?? node, next);
  }
}

/**
 * A node is known by its tag, its first class, its `data-key`, and how many such come before it.
 * @param {Node[]} nodes
 */
function byIdentity(nodes) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  return new Map(
    nodes.map((node) => {
      const kind =
        node instanceof Element ? `${node.tagName} ${node.classList[0]} ${node.getAttribute("data-key")}` : "";
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      return [`${counts.get(kind)} ${kind}`, node];
    }),
  );
}

/**
 * @param {Node} kept
 * @param {Node} fresh
 */
function update(kept, fresh) {
  if (!(kept instanceof Element && fresh instanceof Element)) {
    if (kept.nodeValue !== fresh.nodeValue) kept.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...kept.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === kept.getAttribute(name)) continue;
    if (value === null) kept.removeAttribute(name);
    else kept.setAttribute(name, value);
    // Once a person has changed a field, it no longer follows these attributes by itself.
    if (["value", "checked", "selected"].includes(name)) Reflect.set(kept, name, Reflect.get(fresh, name));
  }
  for (const name of Object.keys(listeners.get(kept) ?? {})) Reflect.set(kept, name, null);
  listeners.set(kept, listeners.get(fresh) ?? {});
  Object.assign(kept, listeners.get(fresh));
  show(kept, [...fresh.childNodes]);
}

/**
 * An element that the page is known to have.
 * @param {string} selector
 * @param {ParentNode} within
 */
export const find = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));

/**
 * The field that an event comes from.
 * @param {Event} event
 */
export const fieldOf = (event) => /** @type {HTMLInputElement} */ (event.target);
