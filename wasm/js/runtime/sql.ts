// The user's own SQL, made to mean the same to every driver.

import { isRecord } from "./encode.js";
import { invalid } from "./errors.js";

/** A value in your own SQL. An integer beyond 2^53 is read as a `bigint`, and on SQLite a boolean as 0 or 1. */
export type SqlValue = null | number | bigint | string | boolean | Uint8Array;

/** Values for `?`, `?1` and `$1` by position, or for `:name`, `@name` and `$name` by name. Postgres takes only `$1`. */
export type SqlParams = readonly SqlValue[] | Readonly<Record<string, SqlValue>>;

/** What a statement did. */
export interface RunResult {
  /** How many rows it changed, not counting its triggers' changes. */
  changes: number;
  /** The rowid of the latest insert on this connection. On Postgres it is 0. */
  lastInsertRowid: number | bigint;
}

/** A value as drivers are given it. Whole numbers are bigints, or some would bind them as reals. @internal */
export type Bindable = null | number | bigint | string | Uint8Array;

/** @internal */
export interface Parsed {
  /** The text, with a plain `?` for each placeholder. Drivers agree on no other form. */
  sql: string;
  /** The position or the name that each `?` stands for. */
  slots: (number | string)[];
  /** How many positions it uses. */
  positions: number;
  /** Whether anything follows a semicolon. */
  isScript: boolean;
}

const TOKENS =
  /--[^\n]*|\/\*.*?(?:\*\/|$)|'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|\?\d*|[:@$]?[\w\u0080-\uffff][\w$\u0080-\uffff]*|\S/gs;

/** @internal */
export function parse(text: string): Parsed {
  const slots: (number | string)[] = [];
  let positions = 0;
  let ended = false;
  let isScript = false;
  const sql = text.replace(TOKENS, (token) => {
    if (token.startsWith("--") || token.startsWith("/*")) return ended && !isScript ? "" : token;
    isScript ||= ended;
    ended ||= token === ";";
    if (token !== "?" && !/^[?:@$]./.test(token)) return token;
    const slot = token === "?" ? positions : /^[?$]\d+$/.test(token) ? Number(token.slice(1)) - 1 : token.slice(1);
    if (typeof slot === "number") positions = Math.max(positions, slot + 1);
    slots.push(slot);
    return "?";
  });
  return { sql: sql.trim(), slots, positions, isScript };
}

/** The statement's first word, in lower case. @internal */
export function verbOf(sql: string): string {
  for (const [token] of sql.matchAll(TOKENS)) {
    if (!token.startsWith("--") && !token.startsWith("/*")) return token.toLowerCase();
  }
  return "";
}

/** Remembers the results of a function of text, for a bounded number of texts. @internal */
export function memoized<T>(make: (text: string) => T): (text: string) => T {
  const made = new Map<string, T>();
  return (text) => {
    let value = made.get(text);
    if (value === undefined) {
      if (made.size >= 512) made.clear();
      value = make(text);
      made.set(text, value);
    }
    return value;
  };
}

/** @internal */
export interface CallerSql {
  sql: string;
  values: Bindable[];
  isScript: boolean;
}

const parsed = memoized(parse);

/** Checks a statement against its values. @internal */
export function callerSql(text: string, params: SqlParams | undefined, wantsRows: boolean): CallerSql {
  const { sql, slots, positions, isScript } = parsed(sqlText(text));
  const given = params ?? [];
  if (sql === "" || sql === ";") throw invalid("the SQL is empty");
  if (isScript && (wantsRows || slots.length > 0))
    throw invalid("the SQL holds several statements; run them one by one");
  if (Array.isArray(given) ? given.length !== positions : !isRecord(given) || positions > 0) {
    throw invalid(`the SQL takes ${positions} values by position; pass an array of exactly that many`);
  }
  const value = (slot: number | string): unknown => (Object.hasOwn(given, slot) ? Reflect.get(given, slot) : undefined);
  return { sql, isScript, values: slots.map((slot) => bindable(slot, value(slot))) };
}

/** @internal */
export function sqlText(text: unknown): string {
  if (typeof text !== "string" || text.includes("\0")) throw invalid("the SQL must be a string with no NUL in it");
  return text;
}

/** @internal */
export function bindable(slot: number | string, value: unknown): Bindable {
  if (value === null || typeof value === "string" || value instanceof Uint8Array) return value;
  if (typeof value === "boolean" || Number.isSafeInteger(value)) return BigInt(value as boolean | number);
  if (typeof value === "number" && !Number.isNaN(value)) return value;
  if (typeof value === "bigint" && value === BigInt.asIntN(64, value)) return value;
  const which = typeof slot === "number" ? slot + 1 : JSON.stringify(slot);
  throw invalid(
    `value ${which} of the SQL must be null, a number, a 64-bit bigint, a string, a boolean or a Uint8Array`,
  );
}
