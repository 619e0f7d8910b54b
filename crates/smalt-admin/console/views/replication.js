// The secondary: how far behind it is, and the controls of replication.

import { post } from "../api.js";
import { capitalized, duration, size, when } from "../format.js";
import { action, banner, button, empty, facts, heading, link, problem, remark, status } from "../parts/controls.js";
import { ask, destroy } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { checkbox, field } from "../parts/form.js";
import { plot } from "../parts/plot.js";
import { table } from "../parts/table.js";
import { ages, server, worstAge } from "../server.js";

const ageInWords = () => (Number.isFinite(worstAge()) ? duration(worstAge()) : "unknown");

const agePlot = () => plot("Age of LastSyncTime", ages, duration, ageInWords());

/** @param {string} service */
const browse = (service) =>
  service !== "file" && link("View the secondary", { view: `${service}s`, side: "secondary" });

/** @param {string} time */
const lossInWords = (time) => `Every write that was acknowledged before ${when(time)} is here. Later ones may be lost.`;

/** @param {Replica[]} replicas */
function offerFailover(replicas) {
  const isKnown = replicas.every(({ behindBytes }) => behindBytes !== null);
  const behind = replicas.reduce((sum, { behindBytes }) => sum + (behindBytes ?? 0), 0);
  const times = replicas.map(({ lastSyncTime }) => lastSyncTime ?? "").sort();
  // An unplanned failover runs where the secondary is.
  const isElsewhere = replicas.every(({ role, peer }) => role === "primary" && peer);
  const content = [
    h("p", {}, "A planned failover stops writes, lets the secondary catch up, and swaps the roles. It loses nothing."),
    facts([
      ["Not yet on the secondary", isKnown ? size(behind) : "unknown"],
      ["LastSyncTime", times[0] ? `${when(times[0])}, ${ageInWords()} ago` : "unknown"],
    ]),
    isElsewhere
      ? remark(`An unplanned one is begun on the follower, at ${replicas[0].peer}.`)
      : checkbox("Unplanned: promote the secondary as it is, and lose what has not reached it", "unplanned"),
  ];
  /** @param {Values} values */
  const submit = async ({ unplanned }) => {
    const { lastSyncTime } = await post("/geo/failover", { unplanned: Boolean(unplanned) });
    return unplanned && lastSyncTime ? `Failed over. ${lossInWords(lastSyncTime)}` : "Failed over.";
  };
  ask("Fail over?", content, "Fail over", submit, "danger");
}

/** @param {Replica[]} replicas */
function controls(replicas) {
  const lag = field("How far the secondary stays behind", "lag", {
    value: `${replicas[0].lagSeconds}s`,
    hint: "Such as 30s or 5m, up to 24h.",
  });
  const setLag = () =>
    ask("Set the lag", lag, "Set", (values) => post("/geo/lag", values).then(() => `Set the lag to ${values.lag}.`));
  const [verb, done] = replicas.some(({ paused }) => paused)
    ? ["Resume", "Resumed replication."]
    : ["Pause", "Paused replication."];
  return [
    button("Set lag", setLag),
    button("Fail over", () => offerFailover(replicas), { kind: "danger" }),
    action(verb, () => post(`/geo/${verb.toLowerCase()}`).then(() => done), { kind: "primary", key: "flow" }),
  ];
}

/** @param {Geo} geo */
function followed({ services, lastSyncTime, canRejoin }) {
  const replicas = Object.values(services);
  const isFenced = replicas.some(({ role }) => role === "fenced");
  const rejoin = () => post("/geo/rejoin", { discardDivergedData: true }).then(() => "The copy is being made anew.");
  const consequence =
    "Its data is erased, with the writes that only it has. It then copies the primary, and is the secondary.";
  /** @param {Replica} replica */
  const state = ({ paused, status: text }) => status(paused ? "paused" : text, text === "live" ? "good" : "warn");
  return [
    heading(["Replication"], canRejoin ? destroy("Rejoin", "the old copy", consequence, rejoin) : controls(replicas)),
    lastSyncTime && banner(`There was an unplanned failover. ${lossInWords(lastSyncTime)}`),
    isFenced &&
      banner(
        "This copy is fenced, since another has taken over. It refuses writes. Rescue what only it has, and then rejoin.",
      ),
    canRejoin && !isFenced && banner("There is no secondary until the old copy has rejoined."),
    agePlot(),
    table(Object.entries(services), ([name]) => name, [
      ["Service", ([name]) => capitalized(name)],
      ["Status", ([, replica]) => state(replica)],
      ["LastSyncTime", ([, replica]) => when(replica.lastSyncTime) || "unknown"],
      ["This side", ([, { role }]) => role, "quiet.minor"],
      ["Set lag", ([, { lagSeconds }]) => duration(lagSeconds), "number.minor"],
      ["Behind", ([, { behindBytes }]) => (behindBytes === null ? "unknown" : size(behindBytes)), "number"],
      ["", ([name, replica]) => replica.lastSyncTime && browse(name), "actions"],
    ]),
    Object.entries(services).map(
      ([name, replica]) => replica.problem && problem(`${capitalized(name)}: ${replica.problem}`),
    ),
  ];
}

function standbys() {
  return [
    heading(["Replication"]),
    agePlot(),
    table(Object.entries(server.standbys), ([name]) => name, [
      ["Service", ([name]) => capitalized(name)],
      ["Status", ([, state]) => status(state.status, state.status === "live" ? "good" : "warn")],
      ["LastSyncTime", ([, state]) => when(state.lastSyncTime) || "unknown"],
      ["", ([name]) => browse(name), "actions"],
    ]),
    remark("The secondary is a PostgreSQL standby. Pause it, delay it and promote it with PostgreSQL's own tools."),
  ];
}

export function replication() {
  if (server.geo) return followed(server.geo);
  if (Object.keys(server.standbys).length > 0) return standbys();
  const hint = server.inCluster
    ? "Start Smalt with --metadata-standby to serve it from a PostgreSQL standby."
    : "Start Smalt with --geo-lag 0s, or add a follower, for a second copy that can lag, pause and fail over.";
  return [heading(["Replication"]), empty("The secondary is the primary itself", hint)];
}
