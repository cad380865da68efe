// All of the release's public API is still there, as a minor release must keep it. Each check is also shown to fail.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { freshFolder } from "../support/files.js";
import { run } from "../support/processes.js";
import { commandApi } from "./api/command.js";
import { brokenPromises, crateApi } from "./api/crate.js";
import { typeProblems } from "./api/types.js";
import { release, today } from "./versions.js";

/** Makes each `[pattern, replacement]` in whichever of the folder's files has the pattern, since files move. */
function edit(folder, suffix, edits) {
  const files = fs.globSync(path.join(folder, `**/*${suffix}`));
  for (const [pattern, replacement] of edits) {
    const matching = files.filter((file) => fs.readFileSync(file, "utf8").search(pattern) >= 0);
    assert.notDeepEqual(matching, [], `no file has ${pattern}`);
    for (const file of matching) fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(pattern, replacement));
  }
}

test("the package's types keep all that the release's had", () => {
  assert.deepEqual(typeProblems(release.package, today.package), []);
});

/** Compares the release's types with an edited copy of them. */
function typeProblemsAfter(...edits) {
  const copy = freshFolder();
  fs.cpSync(release.package, copy, { recursive: true });
  edit(copy, ".d.ts", edits);
  return typeProblems(release.package, copy).join("\n");
}

const typeBreaks = [
  ["a method is removed", /^ {4}claimOne\(/m, "claimFirst(", /Queue\.claimOne is gone/],
  ["an option is removed", /dedupeKey\?: string;/, "", /EnqueueOptions\.dedupeKey is gone/],
  ["an option takes less", /runAt\?: number \| Date/, "runAt?: number", /runAt can no longer be Date/],
  ["an option becomes required", /concurrency\?:/, "concurrency:", /concurrency is now required/],
  ["a parameter is added", /cancel\(id: number/, "$&, why: string", /cancel needs more arguments/],
  ["a result may be null", /sweep\(\): Answer<number/, "$& | null", /sweep\(\) can now be null/],
  ["a type is not exported", /\{ Handler, Worker \}/, "{ Worker }", /no longer exports the type Handler/],
  ["the browser entry loses a class", /export \{ ManualClock \}.*/, "", /browser\.ManualClock is gone/],
];

for (const [what, pattern, replacement, expected] of typeBreaks) {
  test(`the check of the types fails when ${what}`, () => {
    assert.match(typeProblemsAfter([pattern, replacement]), expected);
  });
}

test("the check of the types allows additions, and a new name for a private type", () => {
  const problems = typeProblemsAfter(
    [/dedupeKey\?: string;/, "$& fair?: boolean;"],
    [/cancel\(id: number/, "$&, why?: string"],
    [/within\(tx: /, "$&{ query(): void } | "],
    [/readonly diedAt:/, "readonly progress: number; $&"],
    [/\bAnswer\b/g, "MaybePromise"],
  );
  assert.equal(problems, "");
});

const outputFolder = (name) => path.join(today.root, "target/api", name);
const featureSets = { "all features": ["--all-features"], "its default features": [] };
const releasedCrate = {};

for (const [features, flags] of Object.entries(featureSets)) {
  releasedCrate[features] = crateApi(release.root, outputFolder("release"), flags);
  test(`with ${features}, the crate keeps all that the release's had`, () => {
    assert.deepEqual(brokenPromises(releasedCrate[features], crateApi(today.root, outputFolder("today"), flags)), []);
  });
}

test("the crate keeps the release's features", () => {
  const [released, current] = [release, today].map(({ root }) => {
    const { packages } = JSON.parse(run(["cargo", "metadata", "--no-deps", "--format-version=1"], { cwd: root }));
    return Object.keys(packages.find(({ name }) => name === "quaystore").features);
  });
  const missing = released.filter((feature) => !current.includes(feature));
  assert.deepEqual(missing, []);
});

test("the check of the crate fails when types from the core lose a method, a field or a trait", () => {
  // The folder is the same in every run, so that cargo's files for it do not pile up.
  const copy = outputFolder("broken/source");
  fs.rmSync(copy, { recursive: true, force: true });
  fs.cpSync(release.root, copy, { recursive: true, filter: (file) => !/\/(node_modules|target)$/.test(file) });
  edit(path.join(copy, "{core,native}/src"), ".rs", [
    [/\bretryable\(/g, "can_retry("],
    [/(?<=pub struct LockStats \{[^}]*)pub owner: String/, "pub(crate) owner: String"],
    [/, Hash(?=\)\]\n#\[non_exhaustive\]\npub enum ErrorCode)/, ""],
    // The last two break nobody.
    [/pub enum ErrorCode \{/, "$& Unheard,"],
    [/^mod error;/m, '#[path = "error.rs"] mod failure; use failure as error;'],
  ]);
  const broken = crateApi(copy, outputFolder("broken"), []);
  assert.deepEqual(brokenPromises(releasedCrate["its default features"], broken), [
    "impl core::Hash for quaystore::ErrorCode",
    "quaystore::Error::retryable",
    "quaystore::stats::LockStats::owner",
  ]);
});

test("the command keeps the release's subcommands and flags", () => {
  const [released, current] = [release, today].map((version) => commandApi(version.program("quaystore")));
  // An argument that was required may become optional.
  const isKept = (line) => current.includes(line) || current.includes(line.replace(/<(\w+)>/, "[$1]"));
  const missing = released.filter((line) => !isKept(line));
  assert.deepEqual(missing, []);

  // The help is read with patterns, which could come to match nothing.
  for (const line of [
    "schedules pause <NAME>",
    "migrate --engine sqlite",
    "tail --last with a value",
    "-v for --verbose",
  ]) {
    assert.ok(released.includes(`quaystore ${line}`), `"${line}" was not found in the release's help`);
  }
});
