// Without the release's commit, the build says what to do.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { test } from "node:test";
import { freshFolder, repository } from "../support/files.js";
import { run } from "../support/processes.js";

const commit = path.basename(process.env.QUAYSTORE_RELEASE);

/** Asks for the release's source from `cwd`, with nothing cached. */
function extract(cwd) {
  const cache = freshFolder();
  const { status, stderr } = spawnSync(path.join(repository, "tests/tools/release"), ["source", commit], {
    cwd,
    encoding: "utf8",
    env: { ...process.env, QUAYSTORE_RELEASE: cache, GIT_CEILING_DIRECTORIES: path.dirname(cwd) },
  });
  return { status, stderr, cached: fs.readdirSync(cache) };
}

test("a shallow clone is told to fetch its history, and that cures it", () => {
  const clone = freshFolder();
  run(["git", "clone", "--quiet", "--depth=1", `file://${repository}`, clone]);
  const { status, stderr, cached } = extract(clone);
  assert.deepEqual([status, cached], [1, []]);
  assert.match(stderr, /shallow clone/);

  const [, cure] = /Run `(.*?)`/.exec(stderr);
  run(cure.split(" "), { cwd: clone });
  assert.deepEqual(extract(clone), { status: 0, stderr: "", cached: ["source"] });
});

test("a folder with no history is told to clone", () => {
  const { status, stderr, cached } = extract(freshFolder());
  assert.deepEqual([status, cached], [1, []]);
  assert.match(stderr, /git clone/);
});
