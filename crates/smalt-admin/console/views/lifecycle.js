// An account's lifecycle policy, and what it would do.

import { get, post, send } from "../api.js";
import { count, messageOf } from "../format.js";
import {
  action,
  banner,
  button,
  code,
  empty,
  heading,
  link,
  problem,
  refreshButton,
  remark,
  subheading,
} from "../parts/controls.js";
import { ask, destroy } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { search, searchBox, textArea } from "../parts/form.js";
import { emptyPage, pager } from "../parts/pager.js";
import { table } from "../parts/table.js";
import { toQuery } from "../place.js";
import { account as shownAccount } from "../server.js";

/** @typedef {{ action: string, container: string, name: string, snapshot: string | null, versionId: string | null, rule: string }} Planned */

const EXAMPLE = {
  rules: [
    {
      name: "cool-old-blobs",
      enabled: true,
      type: "Lifecycle",
      definition: {
        filters: { blobTypes: ["blockBlob"] },
        actions: { baseBlob: { tierToCool: { daysAfterModificationGreaterThan: 30 } } },
      },
    },
  ],
};

/**
 * @param {string} account
 * @param {Place} place
 */
async function preview(account, { after, from }) {
  /** @type {{ actions: Planned[], next: string[] | null }} */
  const page = await post(
    "/lifecycle/preview",
    { after: after?.trim() || null, from: JSON.parse(from ?? "null") },
    { account },
  );
  const next = page.next && JSON.stringify(page.next);
  /** @param {Planned} planned */
  const blob = ({ container, name }) =>
    link(`${container}/${name}`, {
      view: "blobs",
      container,
      prefix: name.slice(0, name.lastIndexOf("/") + 1),
      show: name,
    });
  const list = table(page.actions, (planned) => JSON.stringify(planned), [
    ["Blob", blob],
    ["Snapshot or version", ({ snapshot, versionId }) => snapshot ?? versionId, "mono.quiet.minor"],
    ["Action", (planned) => planned.action.replace("tierTo", "move to ")],
    ["Rule", ({ rule }) => rule, "quiet"],
  ]);
  return [
    page.actions.length > 0 ? list : emptyPage(next, "Nothing is due", "Look further ahead to see what will be."),
    pager(next, page.actions.length > 0 && `${count(page.actions.length, "action")}. A preview changes nothing.`),
  ];
}

/** @param {Place} place */
export async function lifecycle(place) {
  const account = shownAccount().name;
  /** @type {{ policy: object | null, declared: boolean, held: boolean }} */
  const { policy, declared, held } = await get("/lifecycle", { account });
  const text = JSON.stringify(policy ?? EXAMPLE, null, 2);
  /** @param {Values} values */
  const store = (values) => post("/lifecycle", values.policy, { account }).then(() => "Saved the policy.");
  const edit = () =>
    ask(
      "Lifecycle policy",
      textArea("Policy", "policy", text, "Azure's JSON. It acts on what is due as soon as it is saved."),
      "Save",
      store,
    );
  const remove = () => send("DELETE", `/lifecycle?${toQuery({ account })}`).then(() => "Deleted the policy.");
  const resume = () => post("/lifecycle/resume", {}, { account }).then(() => "The stored policies run again.");
  const top = heading(
    [`Lifecycle of ${account}`],
    refreshButton(),
    !declared && [
      policy && destroy("Delete", "the policy", "No rule acts any more.", remove),
      button(policy ? "Edit policy" : "Add policy", edit, { kind: "primary" }),
    ],
  );
  if (!policy)
    return [top, empty("No lifecycle policy", "A policy moves blobs to other tiers, or deletes them, as they age.")];
  return [
    top,
    held && banner("This is a restored copy, so the policy does not run. ", action("Let it run", resume)),
    h("div.card.padded.stack", {}, code(text), declared && remark("It comes from the configuration file.")),
    subheading("What it would do"),
    search(
      {},
      searchBox("After how long", "after", place.after, "Now, or after a time such as 90d"),
      h("button.button", {}, "Preview"),
    ),
    await preview(account, place).catch((error) => problem(messageOf(error))),
  ];
}
