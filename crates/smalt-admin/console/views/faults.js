// The fault rules, and their hits.

import { get, post, send } from "../api.js";
import { capitalized, number } from "../format.js";
import { button, empty, heading, remark, subheading } from "../parts/controls.js";
import { ask, destroy } from "../parts/dialog.js";
import { fieldOf, find } from "../parts/dom.js";
import { checkbox, choice, field, select, sideBySide } from "../parts/form.js";
import { table } from "../parts/table.js";
import { server } from "../server.js";

/** @typedef {{ id: number, hits: number, afterCommit: boolean } & Record<string, string | number | boolean | null>} Rule */

const NUMBERS = ["times", "probability", "throttle"];
/** @type {[string, string][]} */
const CUTS = [
  ["", "No"],
  ["mid-upload", "Within the upload"],
  ["before-reply", "Before the reply"],
  ["before-body", "Before its body"],
  ["mid-body", "Within its body"],
];
/** These come first, as they are what clients must cope with. */
const COMMON_ERRORS = ["ServerBusy", "InternalError", "OperationTimedOut"];

async function offerToAdd() {
  /** @type {{ operations: Record<string, string[]>, errors: Record<string, number> }} */
  const { operations, errors } = await get("/faults/choices");
  /**
   * @param {string} service
   * @returns {Parameters<typeof select>[1]}
   */
  const operationsOf = (service) => [
    ["", "Any"],
    ...[...new Set(operations[service] ?? Object.values(operations).flat())].sort(),
  ];
  /** @type {[string, string][]} */
  const codes = [...new Set([...COMMON_ERRORS, ...Object.keys(errors)])].map((name) => [
    name,
    `${name} (${errors[name]})`,
  ]);
  /** @type {[string, string][]} */
  const services = Object.keys(operations).map((name) => [name, capitalized(name)]);
  const share = { type: "number", step: "any", min: 0, max: 1 };
  const content = [
    subheading("Which requests"),
    sideBySide(
      choice("Service", "service", [["", "Any"], ...services]),
      choice("Operation", "operation", operationsOf("")),
      field("Resource", "resource", { placeholder: "Any, or photos/*" }),
      choice("Account", "account", [["", "Any"], ...server.accounts.map(({ name }) => name)]),
      choice("Side", "side", [
        ["", "Either"],
        ["primary", "Primary"],
        ["secondary", "Secondary"],
      ]),
      field("Client request id", "clientRequestId", { placeholder: "Any, or test-*" }),
    ),
    subheading("What happens"),
    sideBySide(
      choice("Error", "error", [["", "None"], ...codes]),
      field("Delay", "delay", { placeholder: "Such as 2s" }),
      field("Bandwidth", "bandwidth", { placeholder: "Such as 64KiB" }),
      choice("Cut the connection", "cut", CUTS),
      field("Throttle at this share", "throttle", { ...share, placeholder: "1 is Azure’s targets" }),
    ),
    checkbox("Run the operation first, and then wait, fail or cut", "afterCommit"),
    subheading("How often"),
    sideBySide(
      field("Times", "times", { type: "number", min: 1, placeholder: "Always" }),
      field("Probability", "probability", { ...share, placeholder: "1" }),
    ),
  ];
  /** @param {Values} values */
  const submit = async (values) => {
    const given = Object.entries(values).filter(([, value]) => value);
    const typed = given.map(([name, value]) => [
      name,
      NUMBERS.includes(name) ? Number(value) : name === "afterCommit" || value,
    ]);
    return `Added rule ${(await post("/faults", Object.fromEntries(typed))).id}.`;
  };
  const form = ask("New fault rule", content, "Add", submit);
  find("[name=service]", form).onchange = (event) => {
    const chosen = form.operation.value;
    const options = select({}, operationsOf(fieldOf(event).value), chosen).children;
    form.operation.replaceChildren(...options);
  };
}

/**
 * @param {unknown[]} parts
 * @param {string} otherwise
 */
const phrase = (parts, otherwise = "") => parts.filter(Boolean).join(", ") || otherwise;

/** @param {unknown} share */
const percent = (share) => Number(share).toLocaleString("en", { style: "percent", maximumFractionDigits: 6 });

/** @param {Rule} rule */
const effectOf = ({ error, delay, bandwidth, cut, throttle, afterCommit }) =>
  phrase([
    delay && `delay ${delay}`,
    error,
    bandwidth && `${bandwidth} a second`,
    cut && `cut ${cut}`,
    throttle && `throttle at ${percent(throttle)}`,
    afterCommit && "after the commit",
  ]);

/** @param {Rule} rule */
const subjectOf = ({ account, service, operation, resource, side, clientRequestId }) =>
  phrase([account, service, operation, resource, side, clientRequestId && `id ${clientRequestId}`], "all");

export async function faults() {
  /** @type {{ rules: Rule[], seed: number }} */
  const { rules, seed } = await get("/faults");
  /** @param {Rule} rule */
  const remove = ({ id }) => send("DELETE", `/faults/${id}`).then(() => `Removed rule ${id}.`);
  const list = table(
    rules,
    ({ id }) => `rule ${id}`,
    [
      ["Id", ({ id }) => id, "quiet"],
      ["Requests", subjectOf],
      ["Effect", effectOf],
      [
        "How often",
        ({ times, probability }) => phrase([times && `${times}×`, probability && percent(probability)], "always"),
        "quiet",
      ],
      ["Hits", ({ hits }) => number(hits), "number"],
      ["", (rule) => destroy("Remove", `rule ${rule.id}`, "It stops firing.", () => remove(rule)), "actions"],
    ],
    { deletion: { noun: ["rule", "rules"], consequence: "They stop firing.", remove } },
  );
  return [
    heading(["Faults"], button("Add rule", offerToAdd, { kind: "primary" })),
    rules.length > 0
      ? [list, remark(`Chances follow the seed ${seed}. The console’s own requests meet no rule.`)]
      : empty(
          "No fault rules",
          "A rule makes matching requests fail, wait or lose their connection, as on a bad day in Azure.",
        ),
  ];
}
