// Runs each row's subjects in turn, each in a process and a database of its own, and prints the medians as Markdown.
// ROWS is a pattern that "table: row" must match, and ROUNDS how many times each is run.
// SUBJECTS lists those to run beside today's code, with spaces between them. By default they all run.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { release, today } from "../../js/release/versions.js";
import { freshFolder, repository } from "../../js/support/files.js";
import { run } from "../../js/support/processes.js";
import { printSizes, printTable } from "./report.js";
import { tables } from "./tables.js";

const pattern = new RegExp(process.env.ROWS ?? "", "i");
const rounds = Number(process.env.ROUNDS ?? 5);
const everySubject = [...new Set(tables.flatMap((table) => table.subjects))];
const chosen = process.env.SUBJECTS?.match(/\S+/g) ?? everySubject;
for (const subject of chosen) {
  if (!everySubject.includes(subject)) throw new Error(`no subject is named ${subject}; choose from ${everySubject}`);
}

const postgres = (...args) => run([path.join(repository, "tests/tools/postgres"), ...args]);

const [ourProgram, peersProgram] = ["release/quaystore-bench", "bench/release/peers-bench"].map((file) => [
  path.join(repository, "target", file),
]);
const programs = { quaystore: ourProgram, bare: ourProgram, honker: peersProgram, alkstore: peersProgram };
const onNode = (file = "subject.js") => [process.execPath, "--no-warnings", path.join(import.meta.dirname, file)];

/** In Rust the release runs its own copy of the workloads, so a workload that changes needs a new name. */
function commandFor(table, subject) {
  if (subject !== "release" || table.subjects[0] === "npm")
    return [...(programs[subject] ?? onNode(table.program)), subject];
  return [path.join(process.env.QUAYSTORE_RELEASE, "target/release/quaystore-bench"), "quaystore"];
}

let server;
process.on("exit", () => server && postgres("remove", server[0]));
process.on("SIGINT", () => process.exit(130));

function freshDatabase() {
  server ??= postgres("create", "ssl = off").split(" ");
  const commands = ["DROP DATABASE IF EXISTS bench WITH (FORCE)", "CREATE DATABASE bench", "CHECKPOINT"];
  run([path.join(process.env.QUAYSTORE_TOOLS, "postgres/psql"), server[1], ...commands.flatMap((sql) => ["-c", sql])]);
  return server[1].replace(/postgres$/, "bench");
}

function once(table, subject, name) {
  const folder = freshFolder();
  const location = table.title.endsWith("Postgres") ? freshDatabase() : path.join(folder, "bench.db");
  const printed = run([...commandFor(table, subject), name, location]);
  fs.rmSync(folder, { recursive: true });
  return Number(printed.split("\n").at(-1));
}

function runsIn([, , { only, isNew }], subject, table) {
  if (subject === "release") return !isNew;
  return subject === table.subjects[0] || !only || only.includes(subject);
}

/** Gives a function from a subject and a case to its median. */
function measure(table, rows, subjects) {
  const figures = {};
  // A machine's speed drifts, so each round goes through all the rows: those that are compared stay close in time.
  for (let round = 0; round < rounds; round++) {
    // A run may gain or lose by what ran just before it, so the order alternates.
    const inOrder = round % 2 === 0 ? subjects : subjects.toReversed();
    for (const row of rows) {
      const [, name, { isSlow }] = row;
      if (isSlow && round > 0) continue;
      for (const subject of inOrder.filter((subject) => runsIn(row, subject, table))) {
        figures[`${subject} ${name}`] ??= [];
        figures[`${subject} ${name}`].push(once(table, subject, name));
      }
    }
  }
  return (subject, name) => {
    const sorted = figures[`${subject} ${name}`]?.toSorted((a, b) => a - b);
    return sorted?.[sorted.length >> 1];
  };
}

console.log(`${os.cpus().length} × ${os.cpus()[0].model}, Node ${process.versions.node}, median of ${rounds}`);
for (const table of tables) {
  const rows = table.rows.filter(([label]) => pattern.test(`${table.title}: ${label}`));
  const subjects = table.subjects.filter((subject, index) => index === 0 || chosen.includes(subject));
  if (rows.length > 0) printTable(table, rows, subjects, measure(table, rows, subjects));
}
if (chosen.includes("release")) printSizes(today.package, release.package);
