// The admin token. It is kept in localStorage, which only this scheme, host and port can read.

import { problem, remark } from "./parts/controls.js";
import { h, show } from "./parts/dom.js";
import { field, valuesOf } from "./parts/form.js";
import { warn } from "./parts/notices.js";

const WRONG_LINK = "The token in that link is not this server's.";

export const credentials = (token = localStorage.token) => ({
  authorization: `Bearer ${token}`,
  "x-smalt-console": "1",
});

export function signOut() {
  delete localStorage.token;
  sessionStorage.signedOut = "The server no longer takes the saved token. It may have been started anew.";
  location.reload();
}

/**
 * Keeps a token only if the server takes it, so that a wrong link does not undo a sign-in.
 * @param {string} token
 */
async function tryToken(token) {
  if (!/^[ -~]+$/.test(token)) return false;
  const reply = await fetch("/faults", { headers: credentials(token), signal: AbortSignal.timeout(10_000) });
  if (reply.headers.get("x-smalt-status") !== "200") return false;
  localStorage.token = token;
  return true;
}

/** Takes the token out of the address, and so out of the tab's history. The view that was wanted takes its place. */
function takeFromAddress() {
  const [inFragment, inQuery] = [location.hash, location.search].map((part) =>
    new URLSearchParams(part.slice(1)).get("token"),
  );
  const token = inFragment ?? inQuery;
  const view = inFragment === null ? location.hash : (localStorage.wantedView ?? "");
  if (token !== null) history.replaceState(null, "", `/${view}`);
  return token?.trim();
}

/** @param {string | undefined} reason */
function askForToken(reason) {
  localStorage.wantedView = location.hash;
  const said = h("div.said", {}, reason && problem(reason));
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      if (await tryToken(valuesOf(form).token.trim())) location.reload();
      else show(said, problem("That is not this server's admin token."));
    } catch {
      show(said, problem("The server does not answer."));
    }
  };
  const form = h(
    "form.locked.card",
    { onsubmit },
    h("h1", {}, h("img", { src: "/console/icon.svg", alt: "" }), "Smalt"),
    h("p", {}, "Open the link that Smalt printed when it started, or enter the admin token."),
    field("Admin token", "token", { type: "password", required: true }),
    said,
    h("button.button.primary", {}, "Open the console"),
    remark("Unless it was given with --admin-token, the token is in admin.smalt/token under the data folder."),
  );
  document.body.className = "";
  document.body.replaceChildren(h("main", {}, form));
  form.token.focus();
}

/** Ends once there is a token. Without one it shows a form instead, which loads the page anew. */
export async function signIn() {
  // A link that is pasted into an open tab changes only the fragment.
  addEventListener("hashchange", () => location.hash.startsWith("#token=") && location.reload());
  const linked = takeFromAddress();
  const isWrong = linked !== undefined && !(await tryToken(linked).catch(() => true));
  const reason = isWrong ? WRONG_LINK : sessionStorage.signedOut;
  delete sessionStorage.signedOut;
  if (!localStorage.token) {
    askForToken(reason);
    await new Promise(() => {});
  }
  delete localStorage.wantedView;
  if (isWrong) warn(`${WRONG_LINK} The saved one is used.`);
}
