// Storage time, by which data ages.

import { post } from "../api.js";
import { duration, when } from "../format.js";
import { button, facts, heading, remark } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { field } from "../parts/form.js";
import { server, storageTime } from "../server.js";

function offerToAdvance() {
  /** @param {Values} values */
  const submit = async ({ by }) => `Storage time is ${when((await post("/clock/advance", { by })).storageTime)}.`;
  const warning =
    "It never goes back. Leases end, messages and deleted items expire, and lifecycle rules act, in every account.";
  ask(
    "Advance the clock",
    [field("By", "by", { required: true, hint: "Such as 90s, 12h or 30d." }), h("p", {}, warning)],
    "Advance",
    submit,
  );
}

export function clock() {
  /** @param {string} text */
  const live = (text) => h("span.status", {}, text);
  return [
    heading(["Clock"], server.movableClock && button("Advance", offerToAdvance, { kind: "primary" })),
    h(
      "div.card.padded.stack",
      {},
      facts([
        ["Storage time", live(when(storageTime()))],
        ["Real time", live(when(server.realTime))],
        ["Ahead by", duration(Math.round(server.aheadSeconds))],
      ]),
      remark("Data ages by storage time. Signatures and tokens go by real time."),
      !server.movableClock && remark("This clock is fixed. Start Smalt with --movable-clock to move it."),
    ),
  ];
}
