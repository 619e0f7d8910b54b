// The identities that can sign in, and the roles.

import { get } from "../api.js";
import { code, facts, heading, refreshButton, remark, subheading } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import { panel, split } from "../parts/panel.js";
import { opener, table } from "../parts/table.js";
import { account } from "../server.js";

/**
 * @typedef {{ name: string, clientId: string, objectId: string, roles: { role: string, scope: string }[] }} Identity
 * @typedef {{ name: string, builtIn: boolean, description: string } & Record<Permissions, string[]>} Role
 * @typedef {"actions" | "notActions" | "dataActions" | "notDataActions"} Permissions
 */

/** @type {[Permissions, string][]} */
const PERMISSIONS = [
  ["dataActions", "Data actions"],
  ["notDataActions", "Except these data actions"],
  ["actions", "Actions"],
  ["notActions", "Except these actions"],
];

/** @param {Identity} identity */
function identityPanel({ name, clientId, objectId, roles }) {
  return panel(
    name,
    name,
    facts([
      ["Client id", clientId],
      ["Object id", objectId],
    ]),
    subheading("Roles"),
    roles.map(({ role, scope }) => h("p", {}, opener(role, role), h("span.quiet", {}, ` on ${scope}`))),
    roles.length === 0 && remark("None"),
    subheading("To run a program as this identity"),
    code(`eval "$(smalt env --identity '${name.replaceAll("'", "'\\''")}')"`),
  );
}

/**
 * @param {Role} role
 * @param {Identity[]} identities
 */
function rolePanel(role, identities) {
  const holders = identities.flatMap(({ name, roles }) =>
    roles
      .filter((held) => held.role === role.name)
      .map(({ scope }) => h("p", {}, opener(name, name), h("span.quiet", {}, ` on ${scope}`))),
  );
  return panel(
    role.name,
    role.name,
    role.description && remark(role.description),
    subheading("Who has it"),
    holders.length > 0 ? holders : remark("No identity"),
    subheading("To give it, in the configuration file"),
    code(`[identities.NAME]\nroles = [{ role = ${JSON.stringify(role.name)}, scope = "${account().name}" }]`),
    PERMISSIONS.map(([key, title]) => role[key].length > 0 && [subheading(title), code(role[key].join("\n"))]),
  );
}

/** @param {Place} place */
export async function identities({ show }) {
  /** @type {{ identities: Identity[], roles: Role[] }} */
  const { identities: all, roles } = await get("/identities");
  const [identity, role] = [all.find(({ name }) => name === show), roles.find(({ name }) => name === show)];
  const missing = show && panel(show, show, remark("No identity or role that is declared has this name."));
  const lists = [
    table(all, ({ name }) => name, [
      ["Identity", ({ name }) => opener(name, name)],
      ["Roles", (found) => [...new Set(found.roles.map(({ role }) => role))].join(", ") || "none", "quiet"],
      !show && ["Client id", ({ clientId }) => clientId, "mono.quiet.minor"],
    ]),
    table(roles, ({ name }) => name, [
      ["Role", ({ name }) => opener(name, name)],
      ["Origin", ({ builtIn }) => (builtIn ? "built in" : "custom"), "quiet"],
    ]),
  ];
  return [
    heading(["Identities"], refreshButton()),
    split(lists, identity ? identityPanel(identity) : role ? rolePanel(role, all) : missing),
  ];
}
