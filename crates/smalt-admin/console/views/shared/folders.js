// What a container's folders and a share's directories have in common.

import { button, link } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { field } from "../../parts/form.js";

/** @param {string} path */
export const lastSegment = (path) => path.replace(/\/$/, "").split("/").at(-1) || path;

/**
 * The way from the top to a folder, as links but for the last step.
 * @param {string} top
 * @param {string} prefix Empty, or it ends with a slash.
 * @param {Pairs} place
 */
export function crumbs(top, prefix, place) {
  const names = [top, ...prefix.split("/").slice(0, -1)];
  return names.map((name, depth) => {
    const path = names.slice(1, depth + 1).map((segment) => `${segment}/`);
    return depth === names.length - 1 ? name : link(name || "(no name)", { ...place, prefix: path.join("") });
  });
}

/**
 * @param {string} hint
 * @param {(name: string) => Promise<Outcome>} create
 */
export function newFolderButton(hint, create) {
  /** @param {Values} values */
  const submit = async (values) => {
    const name = values.name.trim();
    if (!/^[^/\\]*[^/\\.]$/.test(name)) throw new Error("A folder's name has no slash, and does not end with a dot.");
    return create(name);
  };
  return button("New folder", () =>
    ask("New folder", field("Name", "name", { required: true, hint }), "Create", submit),
  );
}

/**
 * @param {string} path
 * @param {(to: string) => Promise<Outcome>} rename
 */
export function renameButton(path, rename) {
  const hint = "The whole path, so another folder moves it. Nothing is replaced.";
  /** @param {Values} values */
  const submit = async ({ to }) => {
    if (to.split("/").some((segment) => /^\.*$/.test(segment))) throw new Error("Each part of a path needs a name.");
    if (to.includes("\\")) throw new Error("Separate the parts of a path with /, not with a backslash.");
    return rename(to);
  };
  return button("Rename", () =>
    ask(`Rename ${path}`, field("New path", "to", { value: path, hint }), "Rename", submit),
  );
}
