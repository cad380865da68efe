// The manual's JavaScript examples run as they stand, and its links lead somewhere. Cargo runs the Rust examples.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { freshFolder, inTests, repository } from "../support/files.js";
import { run, runtimes } from "../support/processes.js";

const pages = ["README.md", ...fs.readdirSync(path.join(repository, "docs")).map((name) => `docs/${name}`)].filter(
  (name) => name.endsWith(".md"),
);
const read = (page) => fs.readFileSync(path.resolve(repository, page), "utf8");

for (const page of pages) {
  for (const [index, [, program]] of [...read(page).matchAll(/```js\n(.*?)```/gs)].entries()) {
    test(`${page}, example ${index + 1}`, () => {
      const cwd = freshFolder();
      fs.symlinkSync(inTests("node_modules"), path.join(cwd, "node_modules"));
      fs.writeFileSync(path.join(cwd, "example.mjs"), program);
      run([...runtimes.node24, "example.mjs"], { cwd, timeout: 60_000 });
    });
  }
}

test("every link leads to a file, and to a heading there", () => {
  for (const page of pages) {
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
