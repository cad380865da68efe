// What a run has found so far, one line for each finding. A run takes hours, and this lets another go on from it.

import { hash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { repository } from "../js/support/files.js";

/** Gives what was `found` before, if `resumes`, and a function to `note` more. */
export function openJournal(mutants, resumes) {
  // Findings name mutants by number, so a core with other mutants has another journal.
  const core = hash("sha1", mutants.map(({ number, name }) => `${number} ${name}`).join("\n"));
  const file = path.join(repository, `target/mutants/${core}.jsonl`);
  if (!resumes && fs.existsSync(file)) fs.renameSync(file, `${file}.old`);
  fs.appendFileSync(file, "");
  const lines = fs.readFileSync(file, "utf8").split("\n").filter(Boolean);
  return {
    found: lines.map((line) => JSON.parse(line)),
    note: (finding) => fs.appendFileSync(file, `${JSON.stringify(finding)}\n`),
  };
}
