// Apart from the rest, so that the entry for browsers does not name the package.

import { describe, invalid } from "../../../runtime/errors.js";

export async function importPg(): Promise<unknown> {
  // Bundlers take an import inside a `try` for an optional one.
  try {
    // @ts-expect-error: it is an optional peer, and is not installed for the build.
    return (await import("pg")).default;
  } catch (error) {
    throw invalid(`a URL needs the pg package; run \`npm install pg\`, or pass a pool (${describe(error)})`);
  }
}
