// The user's own SQL on Postgres. Values go and come as text, so that it means the same on every driver.

import { invalid } from "../../runtime/errors.js";
import { type Bindable, bindable, type CallerSql, type RunResult, type SqlParams, sqlText } from "../../runtime/sql.js";
import type { Connection, Text } from "./drivers/driver.js";
import { fromDriver } from "./failures.js";

/** Comments, strings, quoted names and dollar quotes. */
const NOT_CODE =
  /--.*|\/\*[\s\S]*?\*\/|\bE'[^'\\]*(?:\\[\s\S][^'\\]*)*'|'[^']*'|"[^"]*"|(\$(?:[A-Z_]\w*)?\$)[\s\S]*?\1/gi;
const FUNCTION_BODY = /\bBEGIN\s+ATOMIC\b[\s\S]*?;\s*END\b/gi;
const CONTROLS_TRANSACTION = /(^|;)\s*(BEGIN|START|COMMIT|END|ABORT|ROLLBACK(?!(\s+\w+)?\s+TO\b))\b/i;

function controlsTransaction(sql: string): boolean {
  return CONTROLS_TRANSACTION.test(sql.replace(NOT_CODE, " ").replace(FUNCTION_BODY, " "));
}

/** The text goes as it is: a cast, a dollar quote and the `?` operator all look like SQLite's placeholders. */
export function checkSql(text: string, params: SqlParams | undefined, wantsRows: boolean): CallerSql {
  const sql = sqlText(text);
  const given = params ?? [];
  if (sql.trim() === "") throw invalid("the SQL is empty");
  if (controlsTransaction(sql)) throw invalid("the store begins and ends transactions; use store.transaction()");
  if (!Array.isArray(given) || (given.length > 0 && !sql.includes(`$${given.length}`))) {
    throw invalid("on Postgres, write $1, $2 and so on in the SQL, and pass an array with a value for each");
  }
  const values = Array.from(given, (value, index) => bindable(index, value));
  return { sql, values, isScript: !wantsRows && values.length === 0 };
}

function asText(value: Bindable): Text {
  if (!(value instanceof Uint8Array)) return value === null ? null : String(value);
  return `\\x${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

function integer(text: string): number | bigint {
  return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
}

function bytes(text: string): Uint8Array {
  if (!text.startsWith("\\x")) throw invalid("a bytea column needs the setting bytea_output = hex");
  const byteAt = (_: unknown, index: number): number => Number.parseInt(text.slice(2 * index + 2, 2 * index + 4), 16);
  return Uint8Array.from({ length: text.length / 2 - 1 }, byteAt);
}

/** By the type's OID. Any other type is read as its text. */
const READERS: Record<number, ((text: string) => unknown) | undefined> = {
  16: (text) => text === "t",
  17: bytes,
  20: integer,
  21: Number,
  23: Number,
  700: Number,
  701: Number,
  // A whole `numeric`, as `sum()` gives, is an integer. Any other stays exact.
  1700: (text) => (/^-?\d+$/.test(text) ? integer(text) : text),
  2278: () => null,
};

const CHANGES_ROWS = ["INSERT", "UPDATE", "DELETE", "MERGE"];

export async function run(connection: Connection, { sql, values, isScript }: CallerSql): Promise<RunResult> {
  const running = isScript ? connection.script(sql) : connection.table(sql, values.map(asText));
  const { command, count } = await running.catch(rethrow);
  return { changes: CHANGES_ROWS.includes(command) ? count : 0, lastInsertRowid: 0 };
}

export async function all(connection: Connection, { sql, values }: CallerSql): Promise<object[]> {
  const { columns, rows } = await connection.table(sql, values.map(asText)).catch(rethrow);
  const read = (text: Text, type: number): unknown => (text === null ? null : (READERS[type] ?? String)(text));
  return rows.map((row) =>
    Object.fromEntries(columns.map(({ name, type }, at) => [name, read(row[at] ?? null, type)])),
  );
}

function rethrow(error: unknown): never {
  throw fromDriver(error);
}
