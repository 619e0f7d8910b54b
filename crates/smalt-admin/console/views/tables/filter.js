// Help with a filter: for what the server refuses, and for what it takes but does not read as it was meant.

import { messageOf } from "../../format.js";
import { banner, code, link, problem } from "../../parts/controls.js";
import { h } from "../../parts/dom.js";
import { quoted } from "./odata.js";
import { FORMATS } from "./values.js";

/** @type {Record<string, string>} */
const OPERATORS = {
  "=": "eq",
  "==": "eq",
  "!=": "ne",
  "<>": "ne",
  "<": "lt",
  "<=": "le",
  ">": "gt",
  ">=": "ge",
  "&&": "and",
  "||": "or",
};
const TEXT = String.raw`'(?:[^']|'')*'`;
const HABITS = new RegExp(
  String.raw`${TEXT}|["“]([^"”]*)["”]|\s*(<>|[=!<>]=|[=<>]|&&|\|\|)\s*|\b(AND|OR|NOT|EQ|NE|LT|LE|GT|GE)\b`,
  "gi",
);
const COMPARISONS = new RegExp(
  String.raw`${TEXT}|([\p{L}\p{N}_]+)(\s+(?:eq|ne|lt|le|gt|ge)\s+)(\w*${TEXT}|[^\s)]+)`,
  "gu",
);

const SYSTEM_TYPES = { PartitionKey: "String", RowKey: "String", Timestamp: "DateTime" };
/** The other types of literal that a column of a type is compared with by value. */
const NARROWER = /** @type {Record<string, string[]>} */ ({ Int64: ["Int32"], Double: ["Int32", "Int64"] });

/** How a literal of each type is written. */
const LITERALS = /** @type {Record<string, (text: string) => string>} */ ({
  String: quoted,
  DateTime: (text) => `datetime'${text}'`,
  Guid: (text) => `guid'${text}'`,
  Int64: (text) => `${text}L`,
  Int32: String,
  Double: String,
  Boolean: String,
});

/**
 * The filter with OData's words and quotes in the place of those of SQL or C.
 * @param {string} filter
 */
const inOdata = (filter) =>
  filter.replace(HABITS, (all, text, sign, word) =>
    text !== undefined ? quoted(text) : sign ? ` ${OPERATORS[sign]} ` : (word?.toLowerCase() ?? all),
  );

/**
 * Marks the place in a filter at which the server gave up, and offers a way to write it.
 * @param {string} table
 * @param {string} filter
 * @param {unknown} error
 */
export function mistake(table, filter, error) {
  const [, position, hint] = messageOf(error).match(/at position (\d+) in '.*'\. ?(.*)$/s) ?? [];
  const [before, after] = [[...filter].slice(0, Number(position)), [...filter].slice(Number(position))];
  const [, space, word, rest] = after.join("").match(/^(\s*)(\S*)(.*)$/s) ?? [];
  const marked = position && code(before.join(""), space, h("mark", {}, word || " "), rest);
  const mended = inOdata(filter);
  if (mended === filter) return problem(position ? hint || "This is not understood." : messageOf(error), marked);
  const rule =
    "A filter compares with eq, ne, lt, le, gt and ge, joins with and, or and not, all in lower case, and has text in single quotes.";
  return problem(rule, marked, h("p", {}, "Try ", link(mended, { table, filter: mended })));
}

/** @param {string} literal */
function typeOf(literal) {
  const prefix = literal.match(/^(\w*)'/)?.[1].toLowerCase();
  if (prefix !== undefined) return { "": "String", datetime: "DateTime", guid: "Guid" }[prefix] ?? "Binary";
  if (/^-?\d+L?$/i.test(literal)) return FORMATS.Int32.read(literal) ? "Int32" : "Int64";
  return /^(true|false)$/.test(literal) ? "Boolean" : /^-?[\d.]/.test(literal) ? "Double" : null;
}

/**
 * Warns of comparisons between a column and a literal of another type, which Azure takes and does not compare by value.
 * @param {string} table
 * @param {string} filter
 * @param {Map<string, Set<string>>} columns
 */
export function typeWarning(table, filter, columns) {
  const known = new Map([
    ...columns,
    ...Object.entries(SYSTEM_TYPES).map(([name, type]) => /** @type {const} */ ([name, new Set([type])])),
  ]);
  /** @type {string[]} */
  const clashes = [];
  const mended = filter.replace(COMPARISONS, (all, name, operator, literal) => {
    const [types, given] = [[...(known.get(name) ?? [])], name && typeOf(literal)];
    if (!given || types.length === 0 || types.some((type) => type === given || NARROWER[type]?.includes(given)))
      return all;
    clashes.push(`${name} is of the type ${types.join(" or ")}, and ${literal} of the type ${given}.`);
    const text = FORMATS[types[0]].read(literal.replace(/^\w*'(.*)'$/s, "$1").replace(/^(-?\d+)(L|\.0+)$/i, "$1"));
    return typeof text === "string" && LITERALS[types[0]] ? name + operator + LITERALS[types[0]](text) : all;
  });
  const rule = " Azure does not compare values of different types, so this may match every entity or none.";
  return (
    clashes.length > 0 &&
    banner(clashes.join(" "), rule, mended !== filter && h("p", {}, "Try ", link(mended, { table, filter: mended })))
  );
}
