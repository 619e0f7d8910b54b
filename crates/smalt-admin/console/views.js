// The views. Each is a function of the URL's parameters that gives its elements.

import { accounts } from "./views/accounts.js";
import { blobs } from "./views/blobs/containers.js";
import { checkpoints } from "./views/checkpoints.js";
import { clock } from "./views/clock.js";
import { events } from "./views/events.js";
import { faults } from "./views/faults.js";
import { files } from "./views/files/shares.js";
import { identities } from "./views/identities.js";
import { lifecycle } from "./views/lifecycle.js";
import { overview } from "./views/overview.js";
import { queues } from "./views/queues/queues.js";
import { replication } from "./views/replication.js";
import { requests } from "./views/requests.js";
import { tables } from "./views/tables/tables.js";

/**
 * @typedef {object} View
 * @property {string} title
 * @property {(place: Place) => Child | Promise<Child>} draw
 * @property {string} group
 * @property {string} [service] The service that it needs.
 * @property {boolean} [isLive] Whether it is drawn anew every second.
 */

/** @type {Map<string | undefined, View>} */
export const VIEWS = new Map(
  Object.entries({
    overview: { title: "Overview", draw: overview, group: "", isLive: true },
    blobs: { title: "Blobs", draw: blobs, group: "Data", service: "blob" },
    files: { title: "Files", draw: files, group: "Data", service: "file" },
    tables: { title: "Tables", draw: tables, group: "Data", service: "table" },
    queues: { title: "Queues", draw: queues, group: "Data", service: "queue" },
    requests: { title: "Requests", draw: requests, group: "Activity", isLive: true },
    events: { title: "Events", draw: events, group: "Activity", service: "blob", isLive: true },
    replication: { title: "Replication", draw: replication, group: "Activity", isLive: true },
    faults: { title: "Faults", draw: faults, group: "Testing", isLive: true },
    clock: { title: "Clock", draw: clock, group: "Testing", isLive: true },
    checkpoints: { title: "Checkpoints", draw: checkpoints, group: "Testing" },
    accounts: { title: "Accounts", draw: accounts, group: "Setup" },
    identities: { title: "Identities", draw: identities, group: "Setup" },
    lifecycle: { title: "Lifecycle", draw: lifecycle, group: "Setup", service: "blob" },
  }),
);
