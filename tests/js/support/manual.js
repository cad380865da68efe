// The manual of a checkout, or of the release.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { freshFolder, inTests, repository } from "./files.js";
import { run, runtimes } from "./processes.js";
import { inRepository } from "./projects.js";

/** The pages' paths, relative to `root`. */
export function pagesOf(root) {
  const names = fs.readdirSync(path.join(root, "docs")).filter((name) => name.endsWith(".md"));
  const changelog = fs.existsSync(path.join(root, "CHANGELOG.md")) ? ["CHANGELOG.md"] : [];
  return ["README.md", ...changelog, ...names.map((name) => `docs/${name}`)];
}

/** Gives `{ page, number, program }` for each block of code in `language`. */
export function examplesOf(root, language) {
  const block = new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs");
  return pagesOf(root).flatMap((page) => {
    const blocks = [...fs.readFileSync(path.join(root, page), "utf8").matchAll(block)];
    return blocks.map(([, program], index) => ({ page, number: index + 1, program }));
  });
}

/** The block of code that the manual gives as the file `name`. */
export function recipe(name) {
  const page = fs.readFileSync(path.join(repository, "docs/applications.md"), "utf8");
  return page.split(`\`\`\`js ${name}\n`)[1].split("```")[0];
}

/** A folder with these files, from which today's package and the tests' others can be imported. */
export function folderWithPackages(files) {
  const cwd = freshFolder();
  fs.symlinkSync(inTests("node_modules"), path.join(cwd, "node_modules"));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(cwd, name), text);
  return cwd;
}

/** Runs a JavaScript example on today's package, and gives what it printed. It throws if that fails. */
export function runExample(program, env) {
  const cwd = folderWithPackages({ "example.mjs": program });
  return run([...runtimes.node24, "example.mjs"], { cwd, timeout: 60_000, env: { ...process.env, ...env } });
}

/** Saves each program of a tutorial in `folder`, and checks that `runProgram(file, args)` prints what the page says. */
export function followTutorial(page, folder, runProgram) {
  const blocks = inRepository(page).matchAll(/```(js|rust|text) ?(.*)\n([\s\S]*?)```/g);
  let file;
  let outputs = 0;
  // A program's block has the name of its file, and an output's any argument that the program is given.
  for (const [, language, label, text] of blocks) {
    if (language === "text") {
      assert.equal(runProgram(file, label ? [label] : []), text.trim(), file);
      outputs++;
    } else {
      file = label;
      fs.writeFileSync(path.join(folder, file), text);
    }
  }
  assert.equal(outputs, 6);
}
