// Entities on the wire. Every value stays a text with its type, so that no digit is lost on the way.

import { encode } from "../../service.js";

/** @import { Service } from "../../service.js" */

/**
 * @param {Service} service
 * @param {string} method
 * @param {string} path
 * @param {{ query?: Pairs, body?: object, etag?: string }} options
 */
export function odata(service, method, path, { query, body, etag } = {}) {
  const headers = {
    accept: "application/json;odata=minimalmetadata",
    "content-type": "application/json",
    "if-match": etag,
  };
  return service.send(method, path, query, headers, JSON.stringify(body));
}

/** @param {string} key */
export const quoted = (key) => `'${key.replaceAll("'", "''")}'`;

/**
 * @param {string} table
 * @param {{ partition: string, row: string }} keys
 */
export const address = (table, { partition, row }) =>
  `${encode(table)}(PartitionKey=${encode(quoted(partition))},RowKey=${encode(quoted(row))})`;

/**
 * @param {string} text
 * @returns {Entity[]}
 */
function readEntities(text) {
  /**
   * Only its spelling tells a whole Double from an Int32.
   * @type {(key: string, value: unknown, context?: { source: string }) => unknown}
   */
  const typed = (_, value, context) =>
    typeof value === "number"
      ? { type: /[.e]/i.test(context?.source ?? "") ? "Double" : "Int32", text: context?.source }
      : value;
  /** @type {Record<string, any>[]} */
  const found = JSON.parse(text, typed).value;
  return found.map(({ PartitionKey, RowKey, Timestamp, ...rest }) => {
    const properties = new Map();
    for (const [name, value] of Object.entries(rest).filter(([name]) => !name.includes("odata."))) {
      const implied = value.type ?? (typeof value === "boolean" ? "Boolean" : "String");
      properties.set(name, {
        type: rest[`${name}@odata.type`]?.slice("Edm.".length) ?? implied,
        text: value.text ?? String(value),
      });
    }
    return { partition: PartitionKey, row: RowKey, timestamp: Timestamp, etag: rest["odata.etag"], properties };
  });
}

/**
 * @param {Service} service
 * @param {string} table
 * @param {Pairs} query
 */
export async function queryEntities(service, table, query) {
  const { text, header } = await odata(service, "GET", `${encode(table)}()`, { query });
  return { found: readEntities(text()), header };
}

/**
 * The types that each property has in some entities, in the order in which the names come.
 * @param {Entity[]} entities
 */
export function columnsOf(entities) {
  /** @type {Map<string, Set<string>>} */
  const columns = new Map();
  for (const [name, { type }] of entities.flatMap(({ properties }) => [...properties])) {
    columns.set(name, (columns.get(name) ?? new Set()).add(type));
  }
  return columns;
}
