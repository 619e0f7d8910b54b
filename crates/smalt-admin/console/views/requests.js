// The recent requests, live.

import { Refusal, get } from "../api.js";
import { count, messageOf, size, when } from "../format.js";
import { badge, code, facts, heading, link, problem, remark } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import { checkbox, search, searchBox } from "../parts/form.js";
import { emptyPage, pager } from "../parts/pager.js";
import { panel, split } from "../parts/panel.js";
import { opener, table } from "../parts/table.js";

/**
 * @typedef {object} Exchange
 * @property {string} time
 * @property {string} requestId
 * @property {string | null} clientRequestId
 * @property {string} client
 * @property {string} service
 * @property {boolean} secondary
 * @property {string | null} operation
 * @property {string} method
 * @property {string} target
 * @property {number | null} status
 * @property {boolean} cut
 * @property {string | null} error
 * @property {string | null} reason
 * @property {number} milliseconds
 * @property {number} requestBytes
 * @property {number} replyBytes
 * @property {number[]} faults
 */

/** @param {Exchange} exchange */
function outcome({ status, cut, error }) {
  if (status === null || cut) return badge(status ? `${status}, cut` : "cut", "bad");
  return badge(status, status >= 500 ? "bad" : error ? "warn" : "good");
}

/** @param {string} target */
function readable(target) {
  try {
    return decodeURI(target);
  } catch {
    return target;
  }
}

/**
 * Links to the identity that a refusal names, and to the role that it lacked.
 * @param {string} reason
 */
function remedy(reason) {
  const [identity, role] = [/The identity (.+?) lacks /, /The role (.+?) allows this\./].map(
    (words) => reason.match(words)?.[1],
  );
  /** @param {string | undefined} name */
  const linked = (name) => name && link(name, { view: "identities", show: name });
  return facts([
    ["Identity", linked(identity)],
    ["The role that it lacks", linked(role)],
  ]);
}

/** @param {string} id */
async function requestPanel(id) {
  /** @type {{ requests: Exchange[] }} */
  const {
    requests: [found],
  } = await get("/requests", { id });
  if (!found) return panel(id, "Request", remark("It is no longer kept."));
  return panel(
    id,
    [outcome(found), " ", found.operation ?? found.method],
    found.error && problem(h("strong", {}, found.error), code(found.reason)),
    found.cut && problem(`The reply broke off after ${size(found.replyBytes)} of its body.`),
    remedy(found.reason ?? ""),
    facts([
      ["Request", `${found.method} ${readable(found.target)}`],
      ["Service", found.service + (found.secondary ? ", secondary" : "")],
      ["Time", when(found.time)],
      ["Took", `${found.milliseconds.toFixed(1)} ms`],
      ["Bodies", `${size(found.requestBytes)} in, ${size(found.replyBytes)} out`],
      ["Client", found.client],
      ["Request id", found.requestId],
      ["Client request id", found.clientRequestId],
      ["Fault rules", found.faults.length > 0 && link(found.faults.join(", "), { view: "faults" })],
    ]),
  );
}

/** @param {Place} place */
async function listing({ id, status, operation, own, from, show }) {
  /** @type {{ requests: Exchange[], older: number | null, matching: number }} */
  const {
    requests: found,
    older,
    matching,
  } = await get("/requests", { id, status, operation, console: own ? null : "false", until: from });
  const next = older === null ? null : String(older);
  const list = table(
    found.toReversed(),
    ({ requestId }) => requestId,
    [
      ["Time", ({ time }) => when(time).slice(-8), "quiet.minor"],
      ["Status", outcome],
      ["Operation", (exchange) => opener(exchange.operation ?? exchange.method, exchange.requestId)],
      ["Resource", ({ target }) => readable(target.split("?")[0])],
      !show && ["Error", ({ error }) => error, "quiet.minor"],
      !show && ["Client request id", ({ clientRequestId }) => clientRequestId, "mono.quiet.minor"],
      ["ms", ({ milliseconds }) => milliseconds.toFixed(1), "number.minor"],
    ],
    { isFeed: true },
  );
  const isFiltered = id || status || operation;
  const nothing = emptyPage(
    next,
    isFiltered ? "No recent request matches" : "No requests yet",
    "Those of your application appear here as they come.",
  );
  const summary = `${found.length} of ${count(matching, "recent request")}, the newest first. The server keeps about 10,000.`;
  return [found.length > 0 ? list : nothing, pager(next, found.length > 0 && summary)];
}

/** @param {Place} place */
export async function requests(place) {
  const { id, status, operation, own, show } = place;
  const list = await listing(place).catch((error) =>
    error instanceof Refusal ? problem(messageOf(error)) : Promise.reject(error),
  );
  return [
    heading(["Requests"]),
    search(
      {},
      searchBox("Request id or client request id", "id", id),
      searchBox("Status", "status", status, "Status: 404, 5xx or failed", "fixed"),
      searchBox("Operation", "operation", operation, "Operation: Put Blob", "fixed"),
      checkbox("Include the console", "own", Boolean(own)),
      h("button.button", {}, "Search"),
    ),
    split(list, show && (await requestPanel(show))),
  ];
}
