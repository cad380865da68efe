// The contract suite on each kind of store that this runtime has.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as api from "quaystore";
import { failuresOf, suite } from "../contract/suite.js";
import { freshFile, rowsText } from "../support/files.js";
import { thisRuntime } from "../support/processes.js";

const kinds = {
  memory: (options) => api.open(":memory:", options),
  "a file": (options) => api.open(freshFile(), options),
};

if (thisRuntime === "node20") {
  test("a shared file says what it needs", () =>
    assert.rejects(api.open(freshFile(), { shared: true }), {
      code: "InvalidArgument",
      message: /Node 22.*better-sqlite3/,
    }));
} else {
  test("closing a shared store lets go of the file", async () => {
    const file = freshFile();
    await (await api.open(file, { shared: true })).close();
    await (await api.open(file)).close();
  });
  const builtin = await import(thisRuntime === "bun" ? "bun:sqlite" : "node:sqlite");
  kinds["a shared file"] = (options) => api.open(freshFile(), { ...options, shared: true });
  kinds["the runtime's SQLite, attached"] = (options) =>
    api.attach(new (builtin.Database ?? builtin.DatabaseSync)(":memory:"), options);
}
if (thisRuntime === "node24") {
  const { default: Database } = await import("better-sqlite3");
  kinds["better-sqlite3, attached"] = (options) => api.attach(new Database(":memory:").defaultSafeIntegers(), options);
}

for (const [kind, open] of Object.entries(kinds)) {
  test(`the contract holds on ${kind}`, { timeout: 300_000 }, async () => {
    assert.deepEqual(await failuresOf({ api, open }, suite(rowsText)), []);
  });
}

test("the runner notices a wrong answer", async () => {
  const wrong = [
    "q.claim(1) -> [{}]",
    "q.get(1) -> throws Codec",
    'store.queue("")',
    "store.stats() -> {at: {above: T}}",
  ];
  const cases = suite(wrong.map((line) => `## wrong\n${line}\n`).join("") + rowsText).slice(0, wrong.length);
  assert.equal((await failuresOf({ api, open: kinds.memory }, cases)).length, wrong.length);
});
