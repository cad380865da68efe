// Runs each row's subjects in turn, each in a process and a database of its own, and prints the medians as Markdown.
// ROWS is a pattern that "table: row" must match, and ROUNDS how many times each is run.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { freshFolder, repository } from "../../js/support/files.js";
import { run } from "../../js/support/processes.js";
import { tables } from "./tables.js";

const [pattern, rounds] = [new RegExp(process.env.ROWS ?? "", "i"), Number(process.env.ROUNDS ?? 5)];
const postgres = (...args) => run([path.join(repository, "tests/tools/postgres"), ...args]);

const [ourProgram, peersProgram] = ["release/quaystore-bench", "bench/release/peers-bench"].map((file) => [
  path.join(repository, "target", file),
]);
const programs = { quaystore: ourProgram, bare: ourProgram, honker: peersProgram, alkstore: peersProgram };
const onNode = [process.execPath, "--no-warnings", path.join(import.meta.dirname, "subject.js")];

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
  const location = table.title === "Postgres" ? freshDatabase() : path.join(folder, "bench.db");
  const figure = Number(
    run([...(programs[subject] ?? onNode), subject, name, location])
      .split("\n")
      .at(-1),
  );
  fs.rmSync(folder, { recursive: true });
  return figure;
}

const median = (figures) => figures.toSorted((a, b) => a - b)[figures.length >> 1];
const shown = (figure, unit) =>
  figure === undefined ? "" : `${Number(figure.toPrecision(3)).toLocaleString("en-US")}${unit ? ` ${unit}` : ""}`;

console.log(`${os.cpus().length} × ${os.cpus()[0].model}, Node ${process.versions.node}, median of ${rounds}`);
for (const table of tables) {
  const [rows, medians] = [table.rows.filter(([label]) => pattern.test(`${table.title}: ${label}`)), {}];
  if (rows.length === 0) continue;
  console.log(
    `\n| ${table.title} | ${table.subjects.join(" | ")} | Ratio | Target |\n|---|${"--:|".repeat(table.subjects.length + 1)}---|`,
  );
  // A machine's speed drifts, so each round goes through all the rows: those that are compared stay close in time.
  const figures = {};
  for (let round = 0; round < rounds; round++) {
    for (const [, name, { only = table.subjects }] of rows) {
      for (const subject of new Set([table.subjects[0], ...only])) {
        figures[`${subject} ${name}`] = [...(figures[`${subject} ${name}`] ?? []), once(table, subject, name)];
      }
    }
  }
  for (const [key, all] of Object.entries(figures)) medians[key] = median(all);
  for (const [label, name, { unit, target }] of rows) {
    const [wanted, against, otherName = name] = target ?? [];
    const ratio = medians[`${table.subjects[0]} ${name}`] / medians[`${against} ${otherName}`];
    const of = otherName === name ? against : `${against}'s "${table.rows.find((row) => row[1] === otherName)[0]}"`;
    const verdict = Number.isNaN(ratio)
      ? " | "
      : `${ratio.toFixed(2)} | ${wanted} × ${of}: ${(unit ? ratio <= wanted : ratio >= wanted) ? "met" : "**missed**"}`;
    console.log(
      `| ${label} | ${table.subjects.map((subject) => shown(medians[`${subject} ${name}`], unit)).join(" | ")} | ${verdict} |`,
    );
  }
}
