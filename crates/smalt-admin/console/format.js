// Numbers, sizes and times in words.

/** @param {number | string} value */
export const number = (value) => Number(value).toLocaleString("en");

/**
 * @param {number} amount
 * @param {string} one
 */
export const count = (amount, one, many = `${one}s`) => `${number(amount)} ${amount === 1 ? one : many}`;

/** @param {number | string} bytes */
export function size(bytes) {
  const step = Math.min(4, Math.floor(Math.log2(Math.max(1, Number(bytes))) / 10));
  return `${Number((Number(bytes) / 1024 ** step).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const units = Object.entries({ d: 86400, h: 3600, min: 60 });
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Number((seconds / length).toFixed(1))} ${unit}`;
}

/**
 * A time as the browser's clock would show it, to the second.
 * @param {string | number | null | undefined} time
 */
export const when = (time) => (time ? new Date(time).toLocaleString("sv") : "");

/**
 * The admin API writes its messages to follow a colon.
 * @param {string} text
 */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Lays JSON out without reading its values, so that order, repeated names and every digit stay. Other text is unchanged.
 * @param {string} text
 */
export function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, 32))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (["{", "[", ","].includes(token)) return token + line();
    if (["}", "]"].includes(token)) return line() + token;
    return token === ":" ? ": " : token.trim();
  });
}
