// The frame around the views: drawing the one that the URL names, keeping it current, and saying when it is not.

import { messageOf, when } from "./format.js";
import { drawNav, setTheme } from "./nav.js";
import { banner, button, heading, link, problem } from "./parts/controls.js";
import { find, h, show } from "./parts/dom.js";
import { here, isSecondary, listUrl, refresh, url } from "./place.js";
import { account, askServer, noteAge, server } from "./server.js";
import { signIn } from "./sign-in.js";
import { VIEWS } from "./views.js";

/** The rows of a feed stand still for this long after the pointer has moved over them. */
const POINTING_MILLISECONDS = 3000;

const [main, stage] = [find("main"), find("#view")];
const pointer = { isDown: false, moved: 0 };
/** The newest drawing that has not ended. Any earlier one is dropped. */
let drawing = /** @type {object | null} */ (null);
let shown = { list: "", item: here().show };
/** When the server last answered, and whether it has failed to since. */
const contact = { time: Date.now(), isLost: false };

const currentView = () => VIEWS.get(here().view) ?? [...VIEWS.values()][0];

async function content() {
  const [place, { title, draw, group }] = [here(), currentView()];
  try {
    if (place.account && place.account !== account()?.name) {
      throw new Error(`There is no account ${place.account}.`);
    }
    const isBehind = group === "Data" && isSecondary();
    return [isBehind && banner("This is the secondary: it is read-only, and may be behind."), await draw(place)];
  } catch (error) {
    const top = link(title, { account: place.account === account()?.name && place.account });
    return [heading([top], button("Try again", refresh)), problem(messageOf(error))];
  }
}

/** What was typed into a view stays only for as long as it shows the same thing. */
function subject() {
  const { container, prefix, share, snapshot, table, queue } = here();
  return url({ container, prefix, share, snapshot, table, queue });
}

const isPointing = () =>
  pointer.isDown || (Date.now() - pointer.moved < POINTING_MILLISECONDS && stage.querySelector(".feed tbody:hover"));

/** @param {boolean} isQuiet Whether it only brings a live view up to date. */
async function draw(isQuiet) {
  const own = (drawing = {});
  if (!isQuiet) {
    main.ariaBusy = "true";
    if (!contact.isLost) await askServer().catch(() => {});
  }
  const children = server.accounts && (await content());
  if (own !== drawing) return;
  drawing = main.ariaBusy = null;
  if (!children || (isQuiet && isPointing())) return;
  drawNav();
  show(stage, h("div.stack", { "data-key": subject() }, children));
  markIfStale();
  document.title = `${currentView().title} · Smalt`;
  if (!isQuiet) moveFocus();
}

/** A panel that opens takes the focus, and one that closes gives it back to its row. */
function moveFocus() {
  const [before, aside] = [shown, stage.querySelector("aside")];
  shown = { list: listUrl(), item: here().show };
  if (shown.list !== before.list) scrollTo(0, 0);
  if (aside && (shown.item !== before.item || shown.list !== before.list)) {
    aside.focus({ preventScroll: true });
    aside.firstElementChild?.scrollIntoView({ block: "nearest" });
  } else if (document.activeElement === document.body) {
    const row = [...stage.querySelectorAll("tr")].find((row) => before.item && row.dataset.key === before.item);
    (aside ?? (row && find(".opener", row)) ?? main).focus({ preventScroll: true });
  }
}

function markIfStale() {
  const advice = "Start it again, or look at its output. This page reconnects by itself.";
  const text = `The server has not answered since ${when(contact.time)}, so what is shown may be out of date. ${advice}`;
  show(find("#offline"), contact.isLost && text);
  stage.classList.toggle("stale", contact.isLost);
  for (const status of contact.isLost ? stage.querySelectorAll(".status") : []) status.textContent = "unknown";
}

async function poll() {
  const wasLost = contact.isLost;
  try {
    await askServer();
    noteAge();
    Object.assign(contact, { time: Date.now(), isLost: false });
    if (wasLost) draw(false);
    else if (currentView().isLive && !drawing) draw(true);
  } catch {
    contact.isLost = true;
    markIfStale();
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping =
    event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select");
  if (document.querySelector("dialog")) return;
  if (event.key === "Escape" && here().show !== undefined) location.hash = listUrl();
  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    find("[role=search] input")?.focus();
  }
}

setTheme(localStorage.theme ?? "system");
await signIn();
// A file that is dropped beside its target would replace the page.
for (const type of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}
for (const type of /** @type {const} */ (["pointerdown", "pointerup", "pointermove", "pointercancel"])) {
  addEventListener(type, (event) => Object.assign(pointer, { isDown: event.buttons === 1, moved: Date.now() }));
}
addEventListener("hashchange", () => draw(false));
addEventListener("popstate", () => document.querySelector("dialog")?.close());
addEventListener("keydown", onKey);
draw(false);
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  if (!document.hidden) await poll();
}
