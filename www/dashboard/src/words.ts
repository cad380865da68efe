// Numbers, times and statuses as people read them.

import { now } from "./client";
import type { Count } from "./replies";

/** The stored time that means never, and the number of attempts that means no limit. */
export const NEVER = Number.MAX_SAFE_INTEGER;

export const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
  ["ms", 1],
] as const;

export const number = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;

export const counted = ({ count, isCapped }: Count): string => `${number(count)}${isCapped ? "+" : ""}`;

export const plural = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function sum(...counts: Count[]): Count {
  return {
    count: counts.reduce((all, { count }) => all + count, 0),
    isCapped: counts.some(({ isCapped }) => isCapped),
  };
}

/** In its largest unit, with a decimal while that is small. */
export function duration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ["ms", 1];
  const amount = ms / size;
  return `${number(amount < 10 && size > 1000 ? amount : Math.round(amount))} ${unit}`;
}

export function relative(at: number): string {
  const ahead = at - now();
  if (at >= NEVER) return "never";
  if (Math.abs(ahead) < 1000) return ahead > 0 ? "now" : "just now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

export function absolute(at: number): string {
  return at >= NEVER
    ? "never"
    : new Date(at)
        .toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" })
        .replace("Invalid Date", "far off");
}

export function label(status: string): string {
  return status === "heldBack" ? "Held back" : status.charAt(0).toUpperCase() + status.slice(1);
}

const JSON_TOKENS = /"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/gs;

/** Indents JSON without parsing it, so that no number is rounded and no key is moved. */
export function indented(json: string): string {
  let depth = 0;
  const newLine = (): string => `\n${"  ".repeat(Math.max(0, depth))}`;
  const pieces = Array.from(json.matchAll(JSON_TOKENS), ([token]) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth--;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    return token === ":" ? ": " : token;
  });
  return pieces.join("");
}
