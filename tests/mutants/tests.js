// The tests that a mutant is tried against, and how one is run.

import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { parseRows } from "../js/contract/rows.js";
import { rowsText } from "../js/support/files.js";
import { run } from "../js/support/processes.js";
import { copy } from "./build.js";

/** These would catch any change of text, whatever it does. */
const TEXTUAL = /an_opened_format_has_the_schema|the_rendered_files_are_current/;
/** These take long, and meet little that the others do not. */
const SLOW =
  /PgBouncer|old_snapshot|a_failed_write.*Postgres|every_row_passes::(File|Sqlx)|^postgres_connections::.*(restart|silent)|hot_statements|bounded_memory/;

/** Seeded tests, and the variables that have each play a few of its seeds. */
const SHORT_FORMS = [
  // From seed 1, the test would also ask that every kind of trouble was seen.
  [
    /^simulator\//,
    Array.from({ length: 30 }, (_, index) => ({ QUAYSTORE_SEED: index + 2, QUAYSTORE_WORKER_SEEDS: 1 })),
  ],
  [/wherever_it_crashes/, [{ QUAYSTORE_WORKFLOW_SEEDS: 1 }, { QUAYSTORE_WORKFLOW_SEEDS: 4 }]],
];

/** JavaScript tests that start a Rust program: a file, and a pattern that chooses among its tests. */
const DRIVEN_FROM_JAVASCRIPT = [
  ...["api", "guards", "redaction"].flatMap((name) => [
    [`dashboard/${name}.test.js`, "axum on SQLite"],
    [`dashboard/${name}.test.js`, "axum on Postgres"],
  ]),
  ["dashboard/commands.test.js", "the crate's command"],
  ["postgres/as-psql.test.js", "as psql does"],
  ["simulator/simulator.test.js", "^native SQLite"],
];

function testsOf({ executable, manifest_path, target }) {
  const names = Array.from(run([executable, "--list"]).matchAll(/^(.+): test$/gm), ([, name]) => name);
  const cwd = path.dirname(manifest_path);
  return names
    .filter((name) => !TEXTUAL.test(name) && !SLOW.test(name))
    .map((name) => ({
      name: `${target.name}/${name}`,
      command: [executable, "--exact", name],
      cwd,
    }));
}

/** Each row of the contract is a test of its own, since few of them reach any one mutant. */
function byRow(test) {
  if (!test.name.includes("every_row_passes")) return test;
  return parseRows(rowsText).map(({ name }) => ({
    ...test,
    name: `${test.name} ${name}`,
    env: { QUAYSTORE_ROW: name },
  }));
}

/** A few seeds of a long test catch most of what all of them do, and are far quicker to search with. */
function withShortForms(test) {
  const forms = SHORT_FORMS.find(([pattern]) => pattern.test(test.name))?.[1] ?? [];
  return [test, ...forms.map((env) => ({ ...test, name: `${test.name} ${JSON.stringify(env)}`, env }))];
}

/** Gives `{ name, command, cwd, env }` for each test. */
export function listTests(programs) {
  const driven = DRIVEN_FROM_JAVASCRIPT.map(([file, pattern]) => ({
    name: `${file}::${pattern}`,
    command: [process.execPath, "--no-warnings", "--test", "--test-force-exit", "--test-name-pattern", pattern, file],
    cwd: path.join(copy, "tests/js"),
  }));
  return [...programs.flatMap(testsOf).flatMap(byRow).flatMap(withShortForms), ...driven];
}

/** The process groups of the tests that are running. */
const running = new Set();

function signalGroup(id, signal) {
  try {
    process.kill(-id, signal);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

/** Asks first, so that a script can remove the servers that it started. */
function endGroup(id) {
  signalGroup(id, "SIGTERM");
  setTimeout(signalGroup, 2000, id, "SIGKILL");
}

process.on("exit", () => running.forEach(endGroup));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** A test fails if it takes several times the `seconds` that it took with no mutant. */
export async function passes({ command, cwd, env, seconds = 150 }, moreEnv) {
  // Its own group, so that a test that hangs can be ended with all it started. A loop that allocates meets the cap.
  const child = spawn("sh", ["-c", 'ulimit -d 4000000; exec "$@"', "-", ...command], {
    cwd,
    // A backtrace, or a shrunk failure, takes longer to make than most tests take to run.
    env: { ...process.env, RUST_BACKTRACE: "0", QUAYSTORE_SHRINK: "no", ...env, ...moreEnv },
    stdio: "ignore",
    detached: true,
  });
  running.add(child.pid);
  const timer = setTimeout(endGroup, (3 + 4 * seconds) * 1000, child.pid);
  const [code] = await once(child, "exit");
  clearTimeout(timer);
  running.delete(child.pid);
  return code === 0;
}
