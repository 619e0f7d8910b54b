// A small figure of the last two minutes.

import { h } from "./dom.js";

export const PLOTTED_SECONDS = 120;

/**
 * @param {string} title
 * @param {number[]} values One for each second, newest last.
 * @param {(value: number) => string} format Writes a value with its unit.
 * @param {string} headline
 */
export function plot(title, values, format, headline, kind = "") {
  const [peak, first, last] = [Math.max(0, ...values), PLOTTED_SECONDS - values.length, PLOTTED_SECONDS - 1];
  const points = values
    .map((value, index) => `${first + index},${(100 - (value / (peak || 1)) * 100).toFixed(1)}`)
    .join(" ");
  const label = `${title}, over two minutes`;
  const drawing = { viewBox: `0 0 ${last} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label };
  return h(
    `figure.card.padded.${kind}`,
    {},
    h("figcaption", {}, title, h("strong.status", {}, headline)),
    h("svg", drawing, h("polygon", { points: `${first},100 ${points} ${last},100` }), h("polyline", { points })),
    h("div.bar", {}, h("span", {}, "Last 2 minutes"), h("span", {}, values.length > 0 && `Peak ${format(peak)}`)),
  );
}
