// Apart from the rest, so that the entry for browsers does not name the package.

import { describe, invalid } from "../../../runtime/errors.js";
import type { PgPool } from "./pg.js";

export async function importPg(): Promise<new (options: object) => PgPool> {
  // Bundlers take an import inside a `try` for an optional one.
  try {
    // @ts-expect-error: it is an optional peer, and is not installed for the build.
    return (await import("pg")).default.Pool;
  } catch (error) {
    throw invalid(`a URL needs the pg package; run \`npm install pg\`, or pass a pool (${describe(error)})`);
  }
}
