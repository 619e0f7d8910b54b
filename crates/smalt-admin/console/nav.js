// The links to the views, and the choices that hold for all of them.

import { fieldOf, find, h, show } from "./parts/dom.js";
import { checkbox, select } from "./parts/form.js";
import { go, here, isSecondary, url } from "./place.js";
import { account, server } from "./server.js";
import { VIEWS } from "./views.js";

/** @param {string} theme */
export function setTheme(theme) {
  localStorage.theme = document.documentElement.dataset.theme = theme;
}

export function drawNav() {
  const served = [...VIEWS].filter(([, { service }]) => !service || server.endpoints[service]);
  const isKnown = here().account === account()?.name;
  const links = served.map(([name, { title, group }], index) => [
    group !== served[index - 1]?.[1].group && group && h("span.group", {}, group),
    h(
      "a",
      { href: url({ view: name, account: isKnown && here().account }), "aria-current": name === here().view && "page" },
      title,
    ),
  ]);
  const chosen = here().account ?? account()?.name;
  const names = [...new Set([...server.accounts.map(({ name }) => name), chosen])];
  const accounts = select({ onchange: (event) => go({ account: fieldOf(event).value }) }, names, chosen);
  const themes = select(
    { onchange: (event) => setTheme(fieldOf(event).value) },
    [
      ["system", "System"],
      ["light", "Light"],
      ["dark", "Dark"],
    ],
    localStorage.theme,
  );
  /** @param {Event} event */
  const onchange = (event) => go({ ...here(), side: fieldOf(event).checked && "secondary", from: null, page: null });
  show(
    find("nav"),
    h("span.brand", {}, h("img", { src: "/console/icon.svg", alt: "" }), "Smalt"),
    h("div.links", {}, links),
    h(
      "div.settings",
      {},
      h("label", {}, h("span", {}, "Account"), accounts),
      h("label.theme", {}, h("span", {}, "Theme"), themes),
      checkbox("Secondary", "side", isSecondary(), { onchange }),
    ),
  );
}
