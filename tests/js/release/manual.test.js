// The programs in the release's manual run on today's code.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { test } from "node:test";
import { freshFolder } from "../support/files.js";
import { examplesOf, runExample } from "../support/manual.js";
import { run } from "../support/processes.js";
import { release, today } from "./versions.js";

function released(language) {
  const examples = examplesOf(release.root, language);
  assert.notDeepEqual(examples, [], `the release's manual has no ${language} example`);
  return examples;
}

for (const { page, number, program } of released("js")) {
  test(`the release's ${page}, JavaScript example ${number}`, () => runExample(program));
}

/** The manual leaves out the async `main` around each example. */
function asRustTest({ page, number, program }) {
  const name = `${path.basename(page, ".md").toLowerCase()}_${number}`;
  return `#[tokio::test]\nasync fn ${name}() -> quaystore::Result<()> {\n${program}Ok(())\n}\n`;
}

test("the release's Rust examples", () => {
  const examples = released("rust");
  const file = path.join(freshFolder(), "manual.rs");
  fs.writeFileSync(file, examples.map(asRustTest).join(""));
  // With the packages and features of `make test-rust`, cargo has only the examples left to compile.
  const packages = ["-p", "quaystore-core", "-p", "quaystore", "-p", "quaystore-tests", "--all-features"];
  const printed = run(["cargo", "test", "--locked", ...packages, "--test", "released-manual"], {
    cwd: today.root,
    env: { ...process.env, QUAYSTORE_RELEASED_MANUAL: file },
  });
  assert.match(printed, new RegExp(`ok\\. ${examples.length} passed`));
});

test("the release's examples of the command print what their comments say", () => {
  const examples = released("sh").filter(({ page }) => page === "docs/cli.md");
  const script = examples.map(({ program }) => program).join("");
  const PATH = `${path.dirname(today.program("quaystore"))}:${process.env.PATH}`;
  const printed = run(["sh", "-ec", script], { cwd: freshFolder(), env: { ...process.env, PATH } }).split("\n");
  const promised = Array.from(script.matchAll(/^# (.*)/gm), ([, line]) => line);
  assert.notDeepEqual(promised, []);
  let next = 0;
  for (const line of promised) {
    next = printed.indexOf(line, next) + 1;
    assert.ok(next > 0, `"${line}" is not in its place in:\n${printed.join("\n")}`);
  }
});
