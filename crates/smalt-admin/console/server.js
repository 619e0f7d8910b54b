// What the server said of itself last.

import { send } from "./api.js";
import { PLOTTED_SECONDS } from "./parts/plot.js";
import { here } from "./place.js";

/** A server that takes longer than this counts as down. */
const PATIENCE_MILLISECONDS = 4000;

/** It is empty until the first answer, before which no view is drawn. */
export const server = /** @type {Overview} */ ({});

/**
 * The worst age of LastSyncTime, for each second since it was last unknown.
 * @type {number[]}
 */
export const ages = [];

export const account = () => server.accounts.find(({ name }) => name === here().account) ?? server.accounts[0];

/** In milliseconds, by the clock that ages the data. */
export const storageTime = () => Date.parse(server.realTime) + server.aheadSeconds * 1000;

/**
 * In whole seconds, as LastSyncTime is. It is NaN if there is no LastSyncTime.
 * @param {SyncState} state
 */
export const ageOf = ({ lastSyncTime }) =>
  Math.floor(Math.max(0, Date.parse(server.realTime) - Date.parse(lastSyncTime ?? "")) / 1000);

export const worstAge = () => Math.max(...Object.values(server.geo?.services ?? server.standbys).map(ageOf));

export async function askServer() {
  Object.assign(server, JSON.parse((await send("GET", "/overview", { patience: PATIENCE_MILLISECONDS })).text()));
}

/** Call it once a second. */
export function noteAge() {
  ages.push(worstAge());
  ages.splice(0, Number.isFinite(worstAge()) ? ages.length - PLOTTED_SECONDS : ages.length);
}
