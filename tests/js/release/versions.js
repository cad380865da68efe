// Where the release and today's build are. Both have the same fields, so that a test can swap them.

import assert from "node:assert/strict";
import path from "node:path";
import process from "node:process";
import { repository } from "../support/files.js";

const folder = process.env.QUAYSTORE_RELEASE;
assert.ok(folder, "QUAYSTORE_RELEASE is not set; run this through make");

function version(name, root, programs) {
  return {
    name,
    /** The folder of its source. */
    root,
    /** Its npm package, as installed. */
    package: path.join(root, "tests/js/node_modules/quaystore"),
    /** The command, or one of the programs of tests/rust/src/bin. */
    program: (program) => path.join(programs, program),
  };
}

export const release = version("the release", path.join(folder, "source"), path.join(folder, "bin"));
export const today = version("today's code", repository, path.join(repository, "target/debug"));

export const bothOrders = [
  [release, today],
  [today, release],
];
