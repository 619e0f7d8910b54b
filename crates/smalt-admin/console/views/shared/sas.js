// A link with a shared access signature.

import { post } from "../../api.js";
import { messageOf } from "../../format.js";
import { button, code, copyButton, problem } from "../../parts/controls.js";
import { inform } from "../../parts/dialog.js";
import { h, show } from "../../parts/dom.js";
import { checkbox, field, valuesOf } from "../../parts/form.js";
import { server } from "../../server.js";
import { encode } from "../../service.js";

/** @import { Service } from "../../service.js" */

/**
 * The link that is shown is always the one that the form describes.
 * @param {Service} service
 * @param {string} parent A container or a share.
 * @param {string} [item]
 */
export function sasButton(service, parent, item) {
  const letters = Object.entries({ r: "Read", w: "Write", d: "Delete", ...(!item && { l: "List" }) });
  const subject = service.name === "blob" ? { container: parent, blob: item } : { share: parent, file: item };
  // A browser would resolve the segments . and .., unless the slashes are escaped.
  const segments = item === undefined ? [] : /(^|\/)\.\.?(\/|$)/.test(item) ? [item] : item.split("/");
  const address = `${server.endpoints[service.name]}${service.root}${encode(parent, ...segments)}`;

  /** @param {Values} values */
  const make = async (values) => {
    const permissions = letters.map(([letter]) => (values[letter] ? letter : "")).join("");
    if (!permissions) throw new Error("Tick at least one permission.");
    const { sas } = await post("/sas", {
      account: service.account.name,
      ...subject,
      permissions,
      lifetime: values.lifetime,
    });
    return [code(`${address}?${sas}`), h("div.bar", {}, copyButton(`${address}?${sas}`, "Copy link"))];
  };
  const open = () => {
    const made = h("div.stack.made");
    const boxes = letters.map(([letter, label]) => checkbox(label, letter, "rl".includes(letter)));
    const lifetime = field("Valid for", "lifetime", { value: "1h", hint: "Such as 30m, 12h or 7d." });
    const form = inform(`SAS link for ${item ?? parent}`, [h("div.bar", {}, boxes), lifetime, made]);
    let changes = 0;
    const update = async () => {
      const own = (changes += 1);
      show(made);
      const result = await make(valuesOf(form)).catch((error) => problem(messageOf(error)));
      if (own === changes) show(made, result);
    };
    form.oninput = update;
    return update();
  };
  return button("SAS link", open);
}
