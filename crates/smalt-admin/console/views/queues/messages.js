// A look at a queue's messages that takes none of them.

import { isRefusal } from "../../api.js";
import { fromBase64, toBase64, toText } from "../../bytes.js";
import { count, duration, indented, messageOf, size, when } from "../../format.js";
import {
  badge,
  button,
  code,
  copyButton,
  facts,
  heading,
  link,
  refreshButton,
  remark,
  subheading,
} from "../../parts/controls.js";
import { ask, destroy } from "../../parts/dialog.js";
import { fieldOf, h } from "../../parts/dom.js";
import { checkbox, choice, textArea } from "../../parts/form.js";
import { emptyPage, pager } from "../../parts/pager.js";
import { panel, split } from "../../parts/panel.js";
import { opener, table } from "../../parts/table.js";
import { go } from "../../place.js";
import { storageTime } from "../../server.js";
import { Service, encode } from "../../service.js";
import { nameOf, parseXml, textOf, xmlText } from "../../xml.js";

const SHORT = 80;
/** Azure Functions gives a message up at this count. */
const OFTEN = 5;
const GONE = "It was taken, changed or deleted since this page was read.";

/**
 * @param {Service} service
 * @param {string} queue
 */
export async function lengthOf(service, queue) {
  return Number(
    (await service.send("GET", encode(queue), { comp: "metadata" })).header("x-ms-approximate-messages-count"),
  );
}

/**
 * Null unless it is the base64 of some text.
 * @param {string} text
 */
function decoded(text) {
  const bytes = text ? fromBase64(text) : null;
  return bytes && toText(bytes);
}

/**
 * @param {Service} service
 * @param {string} queue
 * @param {string} text
 * @param {Pairs} [query]
 */
const put = (service, queue, text, query) =>
  service.send(
    "POST",
    encode(queue, "messages"),
    query,
    {},
    `<QueueMessage>${xmlText("MessageText", text)}</QueueMessage>`,
  );

/**
 * @param {Service} service
 * @param {string} queue
 * @param {Element} message
 */
function remove(service, queue, message) {
  const path = encode(queue, "messages", textOf(message, "MessageId"));
  return service.send("DELETE", path, { popreceipt: textOf(message, "PopReceipt") }).catch((error) => {
    const isGone = isRefusal(error, "MessageNotFound", "PopReceiptMismatch");
    throw isGone ? new Error(GONE) : error;
  });
}

/** @param {Element} message */
const lastsForEver = (message) => textOf(message, "ExpirationTime").includes(" 9999 ");

/**
 * The copy is made first, so that a failure loses nothing.
 * @param {Service} service
 * @param {string} queue
 * @param {Element} message
 */
async function offerToMove(service, queue, message) {
  const others = [];
  for await (const { items } of service.pages("", {}))
    others.push(...items.map(nameOf).filter((name) => name !== queue));
  if (others.length === 0) throw new Error("There is no other queue to move it to.");
  /** @param {Values} values */
  const submit = async ({ to }) => {
    const reply = await put(service, to, textOf(message, "MessageText"), { messagettl: lastsForEver(message) && -1 });
    await remove(service, queue, message).catch(async (error) => {
      const copy = parseXml(reply.text()).children[0];
      const isUndone = messageOf(error) === GONE && (await remove(service, to, copy).catch(() => false));
      throw new Error(`${messageOf(error)} ${isUndone ? "Nothing was moved." : `A copy is in ${to}.`}`);
    });
    return { text: `Moved the message to ${to}.`, place: { queue } };
  };
  const note = remark(
    "It arrives as a new message: visible, never dequeued, and with a week to live unless it lasts for ever.",
  );
  ask("Move the message", [choice("To the queue", "to", others), note], "Move", submit);
}

/**
 * @param {Service} service
 * @param {string} queue
 */
function offerToAdd(service, queue) {
  /** @param {Values} values */
  const submit = async ({ text, base64 }) => {
    await put(service, queue, base64 ? toBase64(new TextEncoder().encode(text)) : text);
    return "Added the message.";
  };
  ask(
    "New message",
    [textArea("Text", "text", "", "Up to 64 KiB."), checkbox("Encode as base64", "base64")],
    "Add",
    submit,
  );
}

/** @param {Element} message */
function state(message) {
  const wait = Math.floor((Date.parse(textOf(message, "TimeNextVisible")) - storageTime()) / 1000);
  return wait > 0 ? badge(`hidden for ${duration(wait)}`, "warn") : badge("visible", "good");
}

/** @param {Element} message */
function dequeued(message) {
  const times = Number(textOf(message, "DequeueCount"));
  return times >= OFTEN ? badge(`${times} times`, "bad") : times;
}

/**
 * @param {Service} service
 * @param {string} queue
 * @param {Element} message
 * @param {Place} place
 */
function messagePanel(service, queue, message, place) {
  const [id, text] = [textOf(message, "MessageId"), textOf(message, "MessageText")];
  const plain = decoded(text);
  const work = () =>
    remove(service, queue, message).then(() => ({ text: "Deleted the message.", place: { ...place, show: null } }));
  const changes = [
    button("Move", () => offerToMove(service, queue, message)),
    destroy("Delete", "the message", "It goes, even if a worker has it.", work),
  ];
  return panel(
    id,
    "Message",
    h("div.bar", {}, copyButton(text, "Copy text"), service.isWritable && changes),
    code(text),
    plain !== null && [subheading("Decoded from base64"), code(indented(plain))],
    facts([
      ["Id", id],
      ["Size", size(new TextEncoder().encode(text).length)],
      ["State", state(message)],
      ["Dequeued", dequeued(message)],
      ["Added", when(textOf(message, "InsertionTime"))],
      ["Expires", lastsForEver(message) ? "never" : when(textOf(message, "ExpirationTime"))],
    ]),
  );
}

/**
 * @param {string} queue
 * @param {Place} place
 */
export async function messages(queue, place) {
  const [{ from, decode, show }, service, path] = [place, new Service("queue"), encode(queue, "messages")];
  const [reply, total] = await Promise.all([
    service.send("GET", path, { peekonly: true, marker: from }),
    lengthOf(service, queue),
  ]);
  const [found, next] = [[...parseXml(reply.text()).children], reply.header("x-smalt-marker")];
  /** @param {Element} message */
  const idOf = (message) => textOf(message, "MessageId");
  /** @param {Element} message */
  const title = (message) => {
    const plain = decode ? decoded(textOf(message, "MessageText")) : null;
    const text = plain ?? textOf(message, "MessageText");
    const short = text.slice(0, SHORT).toWellFormed().replace(/\s+/g, " ") + (text.length > SHORT ? "…" : "");
    return [plain !== null && [badge("decoded"), " "], opener(short.trim() || "(blank)", idOf(message))];
  };
  const list = table(
    found,
    idOf,
    [
      ["Text", title],
      ["State", state],
      ["Dequeued", dequeued, "number"],
      !show && ["Added", (message) => when(textOf(message, "InsertionTime")), "quiet.minor"],
    ],
    {
      deletion: service.isWritable && {
        noun: ["message", "messages"],
        consequence: "They go, even if a worker has them.",
        remove: (message) => remove(service, queue, message),
      },
    },
  );
  const chosen = found.find((message) => idOf(message) === show);
  const gone =
    show && panel(show, "Message", remark("It is no longer on this page: it was taken, deleted or has expired."));
  const clear = () =>
    service.send("DELETE", path).then(() => ({ text: `Cleared ${queue}.`, place: { queue, decode } }));
  const nothing =
    total > 0
      ? emptyPage(next, "Only expired messages are left", "They will be removed soon.")
      : emptyPage(next, "No messages", "Add one here, or from your application.");
  return [
    heading(
      [link("Queues", {}), queue],
      checkbox("Decode base64", "decode", Boolean(decode), {
        onchange: (event) => go({ ...place, decode: fieldOf(event).checked }),
      }),
      refreshButton(),
      service.isWritable && [
        destroy("Clear", queue, "Every message goes, hidden ones too.", clear),
        button("Add message", () => offerToAdd(service, queue), { kind: "primary" }),
      ],
    ),
    split(
      [
        found.length > 0 ? list : nothing,
        pager(next, total > 0 && `${count(total, "message")} in all. Looking does not disturb them.`),
      ],
      chosen ? messagePanel(service, queue, chosen, place) : gone,
    ),
  ];
}
