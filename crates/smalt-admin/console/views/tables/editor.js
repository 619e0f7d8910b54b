// Editing an entity.

import { isRefusal } from "../../api.js";
import { button, remark } from "../../parts/controls.js";
import { ask, inform } from "../../parts/dialog.js";
import { find, h, show } from "../../parts/dom.js";
import { field, select, sideBySide } from "../../parts/form.js";
import { table } from "../../parts/table.js";
import { encode } from "../../service.js";
import { address, odata, queryEntities, quoted } from "./odata.js";
import { FORMATS, shownText, withLineEnds } from "./values.js";

/** @import { Service } from "../../service.js" */

const NAME_RULE =
  "A name has letters, digits and underscores, with no digit first, and is not PartitionKey, RowKey or Timestamp.";
const KEY_RULE = "A key has no / \\ # or ?, and no control character.";

/** @type {WeakMap<Element, () => [string, Property] | null>} */
const readers = new WeakMap();

/**
 * @param {string} name
 * @param {Property} property
 * @param {boolean} isOffer Whether it is a column of other entities, which is left out unless it is filled in.
 */
function propertyRow(name, property, isOffer) {
  const nameBox = h("input", { value: name, "aria-label": "Name", placeholder: "Name", spellcheck: "false" });
  const typeBox = select({ "aria-label": `Type of ${name || "the property"}` }, Object.keys(FORMATS), property.type);
  const valueBox = h("textarea", { rows: 1, "aria-label": name || "Value", spellcheck: "false" }, shownText(property));
  const hint = h("small.quiet");
  const row = h(
    "div.property",
    {},
    nameBox,
    typeBox,
    valueBox,
    button("×", (pressed) => pressed.parentElement?.remove(), { label: `Remove ${name}` }),
    hint,
  );
  typeBox.onchange = () => show(hint, typeBox.value !== "String" && FORMATS[typeBox.value].hint);
  typeBox.dispatchEvent(new Event("change"));

  const shown = valueBox.value;
  readers.set(row, () => {
    const [typedName, format, typed] = [nameBox.value.trim(), FORMATS[typeBox.value], valueBox.value];
    if (typed === "" && (isOffer || !typedName)) return null;
    if (
      typedName !== name &&
      !/^(?!(PartitionKey|RowKey|Timestamp)$)[\p{L}\p{Nl}_][\p{L}\p{N}\p{M}\p{Pc}]*$/u.test(typedName)
    ) {
      throw new Error(`“${typedName}” cannot be a name. ${NAME_RULE}`);
    }
    if (!typedName) throw new Error("A property needs a name.");
    if (name && !isOffer && typed === shown && typeBox.value === property.type) return [typedName, property];
    const text = format.read(typeBox.value === "String" ? withLineEnds(property.text, typed) : typed.trim());
    if (typeof text !== "string") throw new Error(`${typedName} is not of the type ${typeBox.value}. ${format.hint}`);
    return [typedName, { type: format.type ?? typeBox.value, text }];
  });
  return row;
}

/**
 * The properties in which an entity as it is stored differs from what was typed.
 * @param {Map<string, Property>} stored
 * @param {Map<string, Property>} typed
 */
function differences(stored, typed) {
  /** @param {Property | undefined} property */
  const cell = (property) => (property ? `${shownText(property).slice(0, 500)} (${property.type})` : "(absent)");
  const names = [...new Set([...stored.keys(), ...typed.keys()])];
  const differing = names.filter((name) => JSON.stringify(stored.get(name)) !== JSON.stringify(typed.get(name)));
  if (differing.length === 0) return remark("What is stored is the same as what you have typed.");
  return table(differing, String, [
    ["Property", String],
    ["Stored now", (name) => cell(stored.get(name)), "wrap"],
    ["Yours", (name) => cell(typed.get(name)), "wrap"],
  ]);
}

/**
 * Opens the editor. A new entity is offered the columns that others have.
 * @param {Service} service
 * @param {string} name The table.
 * @param {Entity | Map<string, Set<string>>} subject
 */
export function edit(service, name, subject) {
  const entity = subject instanceof Map ? undefined : subject;
  const first =
    subject instanceof Map
      ? [...subject].map(([column, [type]]) => propertyRow(column, { type, text: "" }, true))
      : [...subject.properties].map(([column, property]) => propertyRow(column, property, false));
  const [rows, conflict] = [h("div.stack.rows", {}, first), h("div.said")];
  const add = () => find("input", rows.appendChild(propertyRow("", { type: "String", text: "" }, false))).focus();
  let etag = entity?.etag;

  /** @param {Values} values */
  const save = async ({ partition, row }) => {
    const typed = [...rows.children].map((row) => readers.get(row)?.()).filter((pair) => !!pair);
    if (new Map(typed).size < typed.length) throw new Error("Two properties have the same name.");
    if (!entity && /[/\\#?\p{Cc}]/u.test(partition + row)) throw new Error(KEY_RULE);
    const members = typed.flatMap(([property, { type, text }]) => [
      [`${property}@odata.type`, `Edm.${type}`],
      [property, text],
    ]);
    const body = { ...Object.fromEntries(members), PartitionKey: partition, RowKey: row };
    try {
      if (etag) await odata(service, "PUT", address(name, { partition, row }), { body, etag });
      else await odata(service, "POST", encode(name), { body });
      return "Saved the entity.";
    } catch (error) {
      if (!entity || !isRefusal(error, "UpdateConditionNotSatisfied", "ResourceNotFound", "EntityAlreadyExists"))
        throw error;
      const filter = `PartitionKey eq ${quoted(partition)} and RowKey eq ${quoted(row)}`;
      const [stored] = (await queryEntities(service, name, { $filter: filter })).found;
      etag = stored?.etag;
      show(conflict, stored && differences(stored.properties, new Map(typed)));
      const advice = stored
        ? "The entity has changed since it was read. Save again to replace it with yours."
        : "The entity was deleted since it was read. Save again to create it.";
      throw new Error(advice, { cause: error });
    }
  };
  const keys = sideBySide(
    field("PartitionKey", "partition", { value: entity?.partition, readonly: Boolean(entity) }),
    field("RowKey", "row", { value: entity?.row, readonly: Boolean(entity) }),
  );
  if (!service.isWritable) {
    inform("Entity", h("fieldset.stack", { disabled: true }, keys, rows));
    return;
  }
  const offer =
    !entity && first.length > 0 && remark("These are the columns of other entities. One that stays empty is left out.");
  // A key is sent as it was read, since a field would drop its line ends.
  const submit = (/** @type {Values} */ values) =>
    save(entity ? { partition: entity.partition, row: entity.row } : values);
  ask(
    entity ? "Entity" : "New entity",
    [keys, offer, rows, h("div.bar", {}, button("Add property", add)), conflict],
    "Save",
    submit,
  );
}
