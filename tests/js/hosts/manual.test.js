// The manual's JavaScript examples run as they stand, and its links lead somewhere. Cargo runs the Rust examples.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { repository } from "../support/files.js";
import { examplesOf, folderWithPackages, followTutorial, pagesOf, runExample } from "../support/manual.js";
import { freshDatabase } from "../support/postgres.js";
import { run, runtimes } from "../support/processes.js";

const read = (page) => fs.readFileSync(path.resolve(repository, page), "utf8");

for (const { page, number, program } of examplesOf(repository, "js")) {
  test(`${page}, example ${number}`, async () => {
    runExample(program, program.includes("DATABASE_URL") && { DATABASE_URL: await freshDatabase() });
  });
}

test("the README's first example runs on Postgres once its one line is changed", async () => {
  const [{ program }] = examplesOf(repository, "js");
  const moved = program.replace(/await open\("app.db"\); \/\/ on Postgres: (.*?), or .*/, "$1;");
  assert.notEqual(moved, program);
  assert.equal(runExample(moved, { DATABASE_URL: await freshDatabase() }), "emailing a@example.com");
});

test("every link leads to a file, and to a heading there", () => {
  for (const page of pagesOf(repository)) {
    for (const [link, file, anchor] of read(page).matchAll(/\]\(([\w./-]+)(?:#([\w-]+))?\)/g)) {
      const headings = read(path.join(path.dirname(page), file)).match(/^#+ .*/gm) ?? [];
      const anchors = headings.map((heading) =>
        heading
          .toLowerCase()
          .replace(/^#+ |[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
      assert.ok(anchor === undefined || anchors.includes(anchor), `${page}: ${link}`);
    }
  }
});

test("every file that the architecture page names is there", () => {
  const files = fs.globSync("{core,native,wasm/js,wasm/src,tests/contract}/**", { cwd: repository });
  const named = Array.from(read("docs/architecture.md").matchAll(/`([\w/-]+\.(?:rs|ts|sql))`/g), ([, name]) => name);
  assert.ok(named.length > 30, "the names were not found");
  const missing = named.filter((name) => !files.some((file) => `/${file}`.endsWith(`/${name}`)));
  assert.deepEqual(missing, []);
});

const checkouts = {
  JavaScript: () => runExample(read("wasm/examples/checkout.js")),
  Rust: () => run([path.join(repository, "target/debug/examples/checkout")]),
};

for (const [language, checkOut] of Object.entries(checkouts)) {
  test(`the checkout example in ${language} pays one order and refunds the other`, () => {
    assert.deepEqual(checkOut().split("\n"), [
      "charging 42 for order-1",
      "charging 7 for order-2",
      "refunding the charge of order-2",
      "order-1 is paid",
      "order-2 is refunded",
    ]);
  });
}

const tutorials = {
  "docs/tutorial-javascript.md": runtimes.node20,
  "docs/tutorial-rust.md": [path.join(repository, "target/debug/tutorial")],
};

for (const [page, command] of Object.entries(tutorials)) {
  test(`${page} prints what it says, step by step`, () => {
    const cwd = folderWithPackages({});
    followTutorial(page, cwd, (file, args) => run([...command, file, ...args], { cwd }));
  });
}
