// Imports point one way: in no folder do its files and subfolders import each other in a circle.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { repository } from "../support/files.js";
import { rustImports } from "./rust-imports.js";

/** Another program, generated code, and files that only tests compile. */
const LEFT_OUT = ["bin", "generated", "catalog.rs", "tests.rs"];

/** From the path of each file that matches, relative to `folder`, to its text. */
function read(folder, pattern) {
  const cwd = path.join(repository, folder);
  const files = fs
    .globSync(pattern, { cwd })
    .filter((file) => !file.split("/").some((name) => LEFT_OUT.includes(name)));
  return new Map(files.map((file) => [file, fs.readFileSync(path.join(cwd, file), "utf8")]));
}

function typeScriptImports(sources) {
  return [...sources].flatMap(([file, text]) => {
    const specifiers = Array.from(text.matchAll(/(?:from |import ?\(?)"(\.[^"]*)\.js"/g), ([, specifier]) => specifier);
    return specifiers.map((specifier) => [file, `${path.join(path.dirname(file), specifier)}.ts`]);
  });
}

/** The two entries of one folder that hold these files. */
function entriesOf(files) {
  const [from, to] = files.map((file) => file.split("/"));
  const shared = from.findIndex((name, index) => name !== to[index]);
  return [from, to].map((names) => names.slice(0, shared + 1).join("/"));
}

/** Takes `[importer, imported]` pairs. Gives the pairs that form a circle, or none if there is no circle. */
function circleIn(imports) {
  const edges = imports.filter(([from, to]) => from !== to).map((files) => ({ files, entries: entriesOf(files) }));
  const edgesFrom = Map.groupBy(edges, ({ entries }) => entries[0]);
  const cleared = new Set();
  function search(entry, trail) {
    const start = trail.findIndex(({ entries }) => entries[0] === entry);
    if (start >= 0) return trail.slice(start);
    if (cleared.has(entry)) return [];
    for (const edge of edgesFrom.get(entry) ?? []) {
      const circle = search(edge.entries[1], [...trail, edge]);
      if (circle.length > 0) return circle;
    }
    cleared.add(entry);
    return [];
  }
  const circles = [...edgesFrom.keys()].map((entry) => search(entry, []));
  return (circles.find((circle) => circle.length > 0) ?? []).map(({ files }) => files.join(" imports "));
}

const programs = {
  "core/src": ["**/*.rs", rustImports],
  "native/src": ["**/*.rs", rustImports],
  "native/src/bin/quaystore": ["**/*.rs", rustImports],
  "wasm/src": ["**/*.rs", rustImports],
  "wasm/js": ["**/*.ts", typeScriptImports],
};

for (const [folder, [pattern, importsOf]] of Object.entries(programs)) {
  test(`imports point one way in ${folder}`, () => {
    const sources = read(folder, pattern);
    const imports = importsOf(sources);
    assert.ok(imports.length >= sources.size, "the imports were not found");
    assert.deepEqual(circleIn(imports), []);
  });
}

test("a circle is found through re-exports, inline paths and folders", () => {
  const crate = {
    "lib.rs": "mod a; mod b; pub use a::Store;",
    "a/mod.rs": "mod store; mod clock; pub use store::Store;",
    "a/store.rs": "use crate::{b::{self}}; pub struct Store(b::Hub);",
    "a/clock.rs": "pub fn now() {}",
  };
  const circleWith = (b) => circleIn(rustImports(new Map(Object.entries({ ...crate, "b.rs": b }))));
  assert.deepEqual(circleWith('// crate::Store\nconst NAME: &str = "crate::Store";'), []);
  assert.deepEqual(circleWith("use crate::Store;"), ["a/store.rs imports b.rs", "b.rs imports a/store.rs"]);
  assert.deepEqual(circleWith("fn f() { super::a::clock::now() }"), [
    "a/store.rs imports b.rs",
    "b.rs imports a/clock.rs",
  ]);
});
