// Each way to install quaystore, outside the checkout. The tutorial then runs a queue, a workflow and the dashboard.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { clientOf, request } from "../dashboard/servers.js";
import { freshFolder, repository } from "../support/files.js";
import { followTutorial } from "../support/manual.js";
import { Child, run } from "../support/processes.js";
import { app, cargo, project, sharedTargetEnv, version } from "../support/projects.js";

/** A repository that holds the working tree as it is now, uncommitted changes too. */
function gitUrl() {
  const [cwd, files] = [
    freshFolder(),
    run(["git", "ls-files", "-co", "--exclude-standard"], { cwd: repository }).split("\n"),
  ];
  for (const file of files.filter((file) => fs.existsSync(path.join(repository, file))))
    fs.cpSync(path.join(repository, file), path.join(cwd, file));
  run(
    ["sh", "-c", "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm copy"],
    { cwd },
  );
  return `file://${cwd}`;
}

/** The tutorial's last step. */
async function lookAtTheShop(t, command, cwd) {
  const child = new Child([path.join(cwd, command), "dashboard", "--db", "shop.db"], { cwd });
  t.after(() => child.kill());
  const url = await child.hear();
  assert.match((await request(url)).text, /^<!doctype html>/);

  const api = clientOf(url);
  const { queues } = await api.read("queues");
  assert.equal(queues.find(({ subject }) => subject.name === "invoices").counts.dead.count, 1);
  const { run } = await api.read("run", { workflow: "checkout", id: "order-1" });
  assert.equal(run.status, "done");
}

const packageSources = {
  "the tarball": () => `${repository}/target/npm/quaystore-${version}.tgz`,
  "a git URL": () => `git+${gitUrl()}`,
};

for (const [name, source] of Object.entries(packageSources)) {
  test(`the package runs the tutorial from ${name}`, async (t) => {
    const cwd = app(source(), {}, sharedTargetEnv);
    followTutorial("docs/tutorial-javascript.md", cwd, (file, args) => run(["node20", file, ...args], { cwd }));
    await lookAtTheShop(t, "node_modules/.bin/quaystore", cwd);
  });
}

/** Each gives the flags by which `cargo add` and `cargo install` find the crate, and any settings that cargo needs. */
const crateSources = {
  "cargo package"() {
    cargo(repository, "package", "--allow-dirty", "--no-verify", "-p", "quaystore-core", "-p", "quaystore");
    const unpacked = freshFolder();
    for (const name of ["quaystore-core", "quaystore"])
      run(["tar", "-xzf", `${repository}/target/package/${name}-${version}.crate`, "-C", unpacked]);
    return {
      source: ["--path", `${unpacked}/quaystore-${version}`],
      settings: ["--config", `patch.crates-io.quaystore-core.path="${unpacked}/quaystore-core-${version}"`],
    };
  },
  "a git URL": () => ({ source: ["--git", gitUrl()], settings: [] }),
};

for (const [name, find] of Object.entries(crateSources)) {
  test(`the crate runs the tutorial from ${name}`, async (t) => {
    const { source, settings } = find();
    const cwd = project({
      "Cargo.toml": '[package]\nname = "shop"\nedition = "2024"',
      "src/bin/empty.rs": "fn main() {}",
    });
    const inShop = (command, ...args) => cargo(cwd, command, ...settings, ...args);
    inShop("add", "quaystore", ...source);
    inShop("add", "tokio", "--features", "macros,rt-multi-thread");
    inShop("add", "serde", "--features", "derive");
    const runProgram = (file, args) => inShop("run", "--bin", path.basename(file, ".rs"), ...args);
    followTutorial("docs/tutorial-rust.md", path.join(cwd, "src/bin"), runProgram);

    // In the shared folder it would replace the command that other tests run.
    const builtIn = path.join(repository, "target/installed");
    inShop("install", "quaystore", ...source, "--features", "cli", "--debug", "--root", cwd, "--target-dir", builtIn);
    await lookAtTheShop(t, "bin/quaystore", cwd);
  });
}
