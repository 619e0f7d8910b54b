// A service of one account, which answers the console as it does any client.

import { post, send } from "./api.js";
import { isSecondary, toQuery } from "./place.js";
import { account } from "./server.js";
import { parseXml, textOf } from "./xml.js";

export const PAGE = 100;

/** @param {string[]} segments */
export const encode = (...segments) => segments.map(encodeURIComponent).join("/");

/**
 * The headers that give an item this metadata, with the case of its names.
 * @param {[string, string][]} pairs
 * @returns {Pairs}
 */
export function metadataHeaders(pairs) {
  const headers = Object.fromEntries(pairs.map(([name, value]) => [`x-ms-meta-${name}`, value]));
  return { ...headers, "x-smalt-spellings": Object.keys(headers).join(",") || null };
}

/** It stays with the account and the side that were shown when it was made, so work can go on after the view has gone. */
export class Service {
  /** @param {"blob" | "file" | "queue" | "table"} name */
  constructor(name) {
    this.name = name;
    this.account = account();
    this.isWritable = !isSecondary();
    this.root = `/${this.account.name}${this.isWritable ? "" : "-secondary"}/`;
  }

  /**
   * @param {string} path Encoded.
   * @param {Pairs} query
   */
  url(path, query = {}) {
    return `/storage/${this.name}${this.root}${path}?${toQuery(query)}`;
  }

  /**
   * How a copy or a rename names its source. The server gives the console's requests this host.
   * @param {string} path
   * @param {Pairs} query
   */
  source(path, query = {}) {
    return `http://localhost${this.root}${path}?${toQuery(query)}`.replace(/\?$/, "");
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {Pairs} [query]
   * @param {Pairs} [headers]
   * @param {string} [body]
   */
  send(method, path, query, headers, body) {
    const exact = this.name === "file" && { "x-ms-allow-trailing-dot": true, "x-ms-source-allow-trailing-dot": true };
    return send(method, this.url(path, query), { headers: { ...exact, ...headers }, body });
  }

  /**
   * A page of a listing: the elements of its items, and the marker of the next page.
   * @param {string} path
   * @param {Pairs} query
   */
  async list(path, query) {
    const root = parseXml((await this.send("GET", path, { comp: "list", maxresults: PAGE, ...query })).text());
    const items = [...root.children].find((child) => /^(Blobs|Containers|Entries|Queues|Shares)$/.test(child.tagName));
    return { items: [...(items?.children ?? [])], next: textOf(root, "NextMarker") };
  }

  /**
   * The pages of a listing, one after another.
   * @param {string} path
   * @param {Pairs} query
   */
  async *pages(path, { marker, ...query }) {
    do {
      const page = await this.list(path, { maxresults: 1000, ...query, marker });
      yield page;
      marker = page.next;
    } while (marker);
  }

  /**
   * A URL that reads one item for the next minute, for what the browser fetches itself and so without the token.
   * @param {string} path
   * @param {Pairs} [query]
   * @returns {Promise<string>}
   */
  async ticket(path, query) {
    const { pathname, search } = new URL(this.url(path, query), location.href);
    return (await post("/console/tickets", { target: pathname + search })).url;
  }
}
