// The server at a glance.

import { capitalized, duration, number } from "../format.js";
import { badge, copyButton, heading, link } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import { plot } from "../parts/plot.js";
import { table } from "../parts/table.js";
import { server } from "../server.js";
import { traitsOf } from "./accounts.js";

const LATELY_SECONDS = 5;
const ACCOUNTS = 10;

function plots() {
  /** @param {keyof Overview["traffic"][0]} name */
  const each = (name) => server.traffic.map((second) => second[name]);
  /** @param {keyof Overview["traffic"][0]} name */
  const lately = (name) =>
    each(name)
      .slice(-LATELY_SECONDS)
      .reduce((sum, value) => sum + value);
  /** @param {number} value */
  const rate = (value) => `${number(value.toFixed(1))}/s`;
  /** @param {number} value */
  const time = (value) => `${value.toFixed(1)} ms`;
  const latencies = server.traffic.map((second) => second.totalMilliseconds / (second.requests || 1));
  return [
    plot("Requests", each("requests"), rate, rate(lately("requests") / LATELY_SECONDS)),
    plot("Mean latency", latencies, time, time(lately("totalMilliseconds") / (lately("requests") || 1)), "good"),
    plot("Errors", each("errors"), rate, rate(lately("errors") / LATELY_SECONDS), "bad"),
  ];
}

export function overview() {
  return [
    heading(
      ["Overview"],
      server.inMemory && badge("In memory"),
      server.strict && badge("Strict mode", "warn"),
      server.aheadSeconds >= 1 && badge(`Clock ${duration(server.aheadSeconds)} ahead`, "warn"),
      h("span.quiet", {}, `Version ${server.version}`),
    ),
    h("div.plots", {}, plots()),
    table(server.accounts.slice(0, ACCOUNTS), ({ name }) => name, [
      ["Account", ({ name }) => link(name, { view: "blobs", account: name })],
      ["Features", traitsOf, "quiet.minor"],
      ["", ({ connectionString }) => copyButton(connectionString, "Copy connection string"), "actions"],
    ]),
    server.accounts.length > ACCOUNTS && link(`All ${number(server.accounts.length)} accounts`, { view: "accounts" }),
    table(Object.entries(server.endpoints), ([name]) => name, [
      ["Service", ([name]) => capitalized(name)],
      ["Endpoint", ([, origin]) => origin, "mono"],
      ["", ([, origin]) => copyButton(origin), "actions"],
    ]),
  ];
}
