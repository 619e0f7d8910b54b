// What only a hierarchical namespace has: renames, owners and ACLs.

import { count } from "../../format.js";
import { button, code, facts } from "../../parts/controls.js";
import { ask, inform } from "../../parts/dialog.js";
import { checkbox, field, sideBySide, textArea } from "../../parts/form.js";
import { encode } from "../../service.js";
import { renameButton } from "../shared/folders.js";

/** @import { Container } from "./changes.js" */

const ENTRY = /^(default:)?((user|group):[^:,]*|(mask|other):):[r-][w-][x-]$/;
const ENTRY_RULE = "One entry on each line, such as user:ID:r-x, group::r-- or default:other::---.";

/**
 * @param {Container} container
 * @param {string} path
 * @param {boolean} isDirectory
 */
export function renamePathButton(container, path, isDirectory) {
  return renameButton(path, async (to) => {
    const headers = { "x-ms-rename-source": `/${encode(container.name, ...path.split("/"))}`, "if-none-match": "*" };
    await container.service.send("PUT", container.path(to), { mode: "legacy" }, headers);
    const where = isDirectory ? { prefix: `${to}/` } : { prefix: to.slice(0, to.lastIndexOf("/") + 1), show: to };
    return { text: `Renamed ${path} to ${to}.`, place: { container: container.name, ...where } };
  });
}

/**
 * Gives how many paths were changed.
 * @param {Container} container
 * @param {string} path
 * @param {string} acl
 */
async function setBelow({ service }, path, acl) {
  let [changed, continuation] = [0, /** @type {string | null} */ (null)];
  do {
    const query = { action: "setAccessControlRecursive", mode: "set", continuation };
    const reply = await service.send("PATCH", path, query, { "x-ms-acl": acl });
    const { directoriesSuccessful, filesSuccessful, failedEntries } = JSON.parse(reply.text());
    changed += directoriesSuccessful + filesSuccessful;
    for (const { name, errorMessage } of failedEntries) {
      throw new Error(`It stopped at ${name}, after ${count(changed, "path")}. ${errorMessage}`);
    }
    continuation = reply.header("x-ms-continuation");
  } while (continuation);
  return changed;
}

/**
 * @param {Container} container
 * @param {string} name Empty for the root.
 * @param {boolean} isDirectory
 */
export function accessButton(container, name, isDirectory) {
  const [{ service }, path, title] = [container, container.path(name), `Access to ${name || container.name}`];
  const open = async () => {
    const { header } = await service.send("HEAD", path, { action: "getAccessControl" });
    const [owner, group, acl] = ["owner", "group", "acl"].map((part) => header(`x-ms-${part}`) ?? "");
    const lines = acl.replaceAll(",", "\n");
    if (!container.isWritable)
      return inform(title, [
        facts([
          ["Owner", owner],
          ["Group", group],
        ]),
        code(lines),
      ]);
    /** @param {Values} values */
    const submit = async (values) => {
      const entries = values.acl
        .split(/[\n,]/)
        .map((entry) => entry.trim())
        .filter(Boolean);
      const wrong = entries.find((entry) => !ENTRY.test(entry));
      if (wrong || entries.length === 0) throw new Error(`“${wrong ?? ""}” is no entry. ${ENTRY_RULE}`);
      const headers = {
        "x-ms-owner": values.owner.trim(),
        "x-ms-group": values.group.trim(),
        "x-ms-acl": entries.join(),
      };
      await service.send("PATCH", path, { action: "setAccessControl" }, headers);
      if (!values.below) return "Saved the access control.";
      return `Set the ACL of ${count(await setBelow(container, path, entries.join()), "path")}.`;
    };
    const content = [
      sideBySide(
        field("Owner", "owner", { value: owner, required: true }),
        field("Group", "group", { value: group, required: true }),
      ),
      textArea("ACL", "acl", lines, ENTRY_RULE),
      isDirectory && checkbox("Give this ACL to everything below too", "below"),
    ];
    return ask(title, content, "Save", submit);
  };
  return button("Access", open);
}
