// Dialogs. Work that one has begun cannot be called back, so its outcome is told even if the dialog is gone by then.

import { messageOf } from "../format.js";
import { go, refresh } from "../place.js";
import { button, problem, remark } from "./controls.js";
import { h, show } from "./dom.js";
import { valuesOf } from "./form.js";
import { notice, tell, warn } from "./notices.js";

/**
 * @param {string} title
 * @param {HTMLElement} form
 */
function open(title, form) {
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/**
 * A dialog that changes nothing.
 * @param {string} title
 * @param {Child} content
 */
export function inform(title, content) {
  const footer = h(
    "footer.bar",
    {},
    button("Close", () => dialog.close()),
  );
  const form = h("form.stack", { onsubmit: (event) => event.preventDefault() }, h("h1", {}, title), content, footer);
  const dialog = open(title, form);
  return form;
}

/**
 * A form in a dialog. It stays open, and says why, if `submit` fails.
 * @param {string} title
 * @param {Child} content
 * @param {string} verb
 * @param {(values: Values) => Promise<Outcome>} submit
 */
export function ask(title, content, verb, submit, kind = "") {
  const [said, confirm] = [h("div.said"), h(`button.button.primary.${kind}`, {}, verb)];
  const cancel = button("Cancel", () => dialog.close());
  const fields = h("fieldset.stack", {}, content);
  /** @type {HTMLElement | undefined} */
  let underWay;

  /** @param {boolean} isWorking */
  const setWorking = (isWorking) => {
    confirm.disabled = fields.disabled = isWorking;
    cancel.textContent = isWorking ? "Hide" : "Cancel";
    show(said, isWorking && remark("It is under way and cannot be called back. You will be told how it ends."));
  };
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.disabled) return;
    const [values, focused] = [valuesOf(form), document.activeElement];
    setWorking(true);
    try {
      const outcome = await submit(values);
      const wasOpen = dialog.open;
      setWorking(false);
      dialog.close();
      tell(typeof outcome === "string" ? outcome : outcome.text);
      if (wasOpen && typeof outcome !== "string") go(outcome.place);
      else refresh();
    } catch (error) {
      setWorking(false);
      if (dialog.open) show(said, problem(messageOf(error)));
      else warn(`“${title}” failed. ${messageOf(error)}`);
      if (focused instanceof HTMLElement) focused.focus();
      refresh();
    }
    underWay?.remove();
  };

  const form = h("form.stack", { onsubmit }, h("h1", {}, title), fields, said, h("footer.bar", {}, cancel, confirm));
  const dialog = open(title, form);
  dialog.addEventListener("close", () => {
    if (confirm.disabled) underWay = notice(`Still under way: ${title}`, h("progress", { "aria-label": title }));
  });
  return form;
}

/**
 * A button that destroys something once that is confirmed.
 * @param {string} verb
 * @param {string} what
 * @param {string} consequence
 * @param {() => Promise<Outcome>} work
 */
export function destroy(verb, what, consequence, work) {
  const confirm = () => ask(`${verb} ${what}?`, h("p", {}, consequence), verb, work, "danger");
  return button(verb, confirm, { kind: "danger", label: `${verb} ${what}` });
}
