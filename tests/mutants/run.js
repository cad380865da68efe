// Turns each mutant of the core on in turn, and runs the Rust tests that reach it, the quickest first, until one fails.
// MUTANTS is a pattern that a mutant's name must match, and PATIENCE how many seconds of tests each gets
// beyond the core's own and the rows in memory. It fails if one survives that is not listed as harmless.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { parseRows } from "../js/contract/rows.js";
import { freshFile, rowsText } from "../js/support/files.js";
import { run } from "../js/support/processes.js";
import { build } from "./build.js";
import { harmless } from "./harmless.js";

const AT_ONCE = 3;
/** These would catch any change of text, whatever it does. */
const TEXTUAL = /an_opened_format_has_the_schema|the_rendered_files_are_current/;
/** These take long, and meet little that the others do not. */
const SLOW =
  /PgBouncer|old_snapshot|a_failed_write.*Postgres|every_row_passes::File|^postgres_connections::.*(restart|silent|64|sixty)|million|hot_statements|bounded_memory/;

async function passes({ program, name, row, seconds = 60 }, env) {
  // Its own group, so that a test that hangs can be ended with all it started. A loop that allocates meets the cap.
  const child = spawn("sh", ["-c", 'ulimit -d 4000000; exec "$@"', "-", program.executable, "--exact", name], {
    cwd: path.dirname(program.manifest_path),
    env: { ...process.env, ...env, ...(row && { QUAYSTORE_ROW: row }) },
    stdio: "ignore",
    detached: true,
  });
  const timer = setTimeout(() => process.kill(-child.pid, "SIGKILL"), (3 + 4 * seconds) * 1000);
  const [code] = await once(child, "exit");
  clearTimeout(timer);
  return code === 0;
}

async function inTurn(items, each) {
  const left = items.values();
  const lane = async () => {
    for (const item of left) await each(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
}

/** The cheapest first, but each one tried from a file and engine makes the next from there dearer. */
function mixed(tests, cost) {
  const families = Map.groupBy(tests, ({ name }) => `${name.split("::")[0]} ${/postgres/i.test(name)}`);
  return [...families.values()]
    .flatMap((family) =>
      family.toSorted((a, b) => cost(a) - cost(b)).map((test, rank) => [cost(test) * (1 + rank), test]),
    )
    .sort(([a], [b]) => a - b)
    .map(([, test]) => test);
}

const { mutants, untried, programs } = build();
const tests = programs
  .flatMap((program) =>
    [...run([program.executable, "--list"]).matchAll(/^(.+): test$/gm)].map(([, name]) => ({ program, name })),
  )
  .filter(({ name }) => !TEXTUAL.test(name) && !SLOW.test(name))
  .flatMap((test) =>
    /every_row_passes::Postgres/.test(test.name)
      ? parseRows(rowsText).map(({ name }) => ({ ...test, row: name }))
      : test,
  );

await inTurn(tests, async (test) => {
  const [log, started] = [freshFile(), performance.now()];
  fs.writeFileSync(log, "");
  if (!(await passes(test, { MUTANTS_REACHED: log })))
    throw new Error(`${test.name} ${test.row ?? ""} fails with no mutant`);
  test.seconds = (performance.now() - started) / 1000;
  test.reaches = new Set(fs.readFileSync(log, "utf8").split("\n").filter(Boolean).map(Number));
  test.caught = new Map();
});

console.log(`${tests.length} tests pass with no mutant`);
const [pattern, survivors, excused] = [new RegExp(process.env.MUTANTS ?? ""), [], []];
const chosen = mutants.filter(({ name }) => pattern.test(name));
await inTurn(chosen, async ({ name, number, file }) => {
  // The core's own tests and the rows catch most. After them, one that has caught a neighbour is likely to.
  const first = name.startsWith("SQL") ? /passes::Memory|^postgres_races|^sql_api|^files|at_once/ : /passes::Memory/;
  const isFirst = (test) => test.program.manifest_path.endsWith("core/Cargo.toml") || first.test(test.name);
  const cost = (test) => test.seconds / (isFirst(test) ? 1000 : 1 + 3 * (test.caught.get(file) ?? 0));
  const reaching = mixed(
    tests.filter(({ reaches }) => reaches.has(number)),
    cost,
  );
  const change = name.replace(/^\S+ /, "");
  let [tried, left] = [0, harmless.has(change) ? 10 : Number(process.env.PATIENCE ?? Number.POSITIVE_INFINITY)];
  for (const test of reaching) {
    if (left < 0) break;
    [tried, left] = [tried + 1, left - (isFirst(test) ? 0 : test.seconds)];
    // Twice, so that a machine under load is not taken for a catch.
    if ((await passes(test, { MUTANT: number })) || (await passes(test, { MUTANT: number }))) continue;
    test.caught.set(file, (test.caught.get(file) ?? 0) + 1);
    return;
  }
  const excuse = harmless.get(change);
  harmless.delete(change);
  (excuse ? excused : survivors).push(name);
  console.log(`survived ${tried} of ${reaching.length} tests: ${name}${excuse ? ` (harmless: ${excuse})` : ""}`);
});

for (const { name } of untried) console.log(`not tried: ${name}`);
const caught = chosen.length - survivors.length - excused.length;
console.log(`${caught} of ${chosen.length} caught, ${excused.length} harmless, ${survivors.length} survived`);
process.exitCode = survivors.length > 0 ? 1 : 0;
