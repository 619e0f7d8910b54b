// What containers, shares, queues and tables have in common: making one, and the rules for its name.

import { button } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { field, search, searchBox } from "../../parts/form.js";

const LABEL = {
  pattern: /^(?=.{3,63}$)[a-z0-9]+(-[a-z0-9]+)*$/,
  rule: "3 to 63 lower-case letters, digits and single hyphens, with no hyphen at either end.",
};
const NAMES = {
  container: { ...LABEL, pattern: new RegExp(`${LABEL.pattern.source}|^\\$(root|web)$`) },
  share: LABEL,
  queue: LABEL,
  table: {
    pattern: /^(?!tables$)[a-z][a-z0-9]{2,62}$/i,
    rule: "3 to 63 letters and digits, beginning with a letter, and not “tables”.",
  },
};

export const CREATE_HINT = "Create one here, or from your application.";

/**
 * @param {keyof typeof NAMES} noun
 * @param {(name: string) => Promise<unknown>} create
 */
export function newButton(noun, create) {
  const { pattern, rule } = NAMES[noun];
  /** @param {Values} values */
  const submit = async (values) => {
    const name = values.name.trim();
    if (!pattern.test(name)) throw new Error(`A ${noun}'s name has ${rule}`);
    await create(name);
    return { text: `Created ${name}.`, place: { [noun]: name } };
  };
  const open = () => ask(`New ${noun}`, field("Name", "name", { required: true, hint: rule }), "Create", submit);
  return button(`New ${noun}`, open, { kind: "primary" });
}

/**
 * @param {Pairs} place
 * @param {string | undefined} starts
 * @param {Child[]} more
 */
export const startsWith = (place, starts, ...more) =>
  search(place, searchBox("Name starts with", "starts", starts, "Name starts with…"), more);
