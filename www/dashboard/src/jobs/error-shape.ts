// The shape of an error: what the errors of one group of dead jobs have in common.
//
// The server makes the groups by the same rule, in `core/src/dashboard/dead.rs`. Change both together. The page needs
// its own copy because it matches errors after they have been redacted.

import type { Text } from "../replies";

/** How many characters of an error count. */
const LENGTH = 200;
/** Stands for a word with a digit in it. */
const NUMBER = "#";

export function shapeOf(error: Text | null): string {
  // SQL counts code points, and each takes one or two of a string's units.
  const codePoints = [...(error?.text ?? "").slice(0, 2 * LENGTH)];
  const start = codePoints.slice(0, LENGTH).join("");
  const [firstLine = ""] = start.split(/\r?\n/);
  const words = firstLine.split(" ");
  return words.map((word) => (/\d/.test(word) ? NUMBER : word)).join(" ");
}

/** The longest text that every error of this shape contains, if there is any. */
export function longestTextOf(shape: string): string | undefined {
  const [longest] = shape.split(NUMBER).toSorted((a, b) => b.length - a.length);
  return longest?.trim() || undefined;
}
