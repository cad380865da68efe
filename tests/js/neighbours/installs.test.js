// The installs that compile quaystore from its source.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { freshFolder, repository } from "../support/files.js";
import { run } from "../support/processes.js";
import { app, cargo, inRepository, project, SHOP_PRINTS, sharedTargetEnv, shop, version } from "../support/projects.js";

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

test("the package installs from a git URL", () => {
  const cwd = app(`git+${gitUrl()}`, shop, sharedTargetEnv);
  assert.equal(run(["node20", "orders.js"], { cwd }), SHOP_PRINTS);
});

test("the crate builds and runs from cargo package and from a git URL", () => {
  const packages = ["-p", "quaystore-core", "-p", "quaystore"];
  cargo(repository, "package", "--allow-dirty", "--no-verify", ...packages);
  const unpacked = freshFolder();
  for (const name of ["quaystore-core", "quaystore"])
    run(["tar", "-xzf", `${repository}/target/package/${name}-${version}.crate`, "-C", unpacked]);
  const patch = `[patch.crates-io]\nquaystore-core = { path = "${unpacked}/quaystore-core-${version}" }`;
  for (const [source, more] of [
    [`path = "${unpacked}/quaystore-${version}"`, patch],
    [`git = "${gitUrl()}"`, ""],
  ]) {
    const cwd = project({
      "src/main.rs": inRepository("native/examples/orders.rs"),
      "Cargo.toml": `[package]\nname = "shop"\nedition = "2024"\n[dependencies]\nquaystore = { ${source} }
        serde = { version = "1", features = ["derive"] }\ntempfile = "3"\ntokio = { version = "1", features = ["full"] }\n${more}`,
    });
    assert.equal(cargo(cwd, "run"), SHOP_PRINTS);
  }
});
