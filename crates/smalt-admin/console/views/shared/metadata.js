// Showing and editing the metadata of a blob or a file.

import { button, facts, remark, subheading } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { pairsEditor } from "../../parts/form.js";

/**
 * @typedef {object} Rules
 * @property {string} title
 * @property {RegExp} name
 * @property {RegExp} value
 * @property {string} rule
 * @property {boolean} ignoresCase
 */

/** @type {Rules} */
export const METADATA = {
  title: "Metadata",
  name: /^[A-Za-z_]\w*$/,
  value: /^(?! )[ -~]*(?<! )$/,
  rule: "A name has letters, digits and underscores, and no digit first. A value is ASCII, with no space at either end.",
  ignoresCase: true,
};

/**
 * A part of a panel, with the button that edits it if `store` is given.
 * @param {Rules} rules
 * @param {[string, string][]} pairs
 * @param {false | ((pairs: [string, string][]) => Promise<unknown>)} store
 * @param {() => Promise<[string, string][] | undefined>} [reread] Where the service has no condition for storing them.
 */
export function pairsSection(rules, pairs, store, reread) {
  const edit = () => {
    const [editor, read] = pairsEditor(pairs);
    const submit = async () => {
      const typed = read();
      // What a client has stored may break the rules, and is kept as it is.
      const isNew = (/** @type {string[]} */ pair) => !pairs.some((old) => old.join("\n") === pair.join("\n"));
      const wrong = typed.filter(isNew).find(([name, value]) => !rules.name.test(name) || !rules.value.test(value));
      if (wrong) throw new Error(`“${wrong[0]}” cannot be stored. ${rules.rule}`);
      const names = new Set(typed.map(([name]) => (rules.ignoresCase ? name.toLowerCase() : name)));
      if (names.size < typed.length) throw new Error("Two rows have the same name.");
      if (reread && JSON.stringify(await reread()) !== JSON.stringify(pairs)) {
        throw new Error("They have changed since this was opened. Open it again.");
      }
      if (store) await store(typed);
      return `Saved the ${rules.title.toLowerCase()}.`;
    };
    ask(rules.title, [remark(rules.rule), editor], "Save", submit);
  };
  const editButton = store && button("Edit", edit, { kind: "small", label: `Edit ${rules.title.toLowerCase()}` });
  return [
    subheading(rules.title, editButton),
    facts(pairs.map(([name, value]) => [name, value || " "])) || remark("None"),
  ];
}
