// Turns each mutant of the core on in turn, and runs the tests that reach it, the likeliest first, until one fails.
// MUTANTS is a pattern that a mutant's name must match, and PATIENCE how many seconds of tests each gets.
// It fails if one survives that is not listed as harmless.

import fs from "node:fs";
import { freshFile } from "../js/support/files.js";
import { build } from "./build.js";
import { harmless } from "./harmless.js";
import { listTests, passes } from "./tests.js";

const AT_ONCE = 3;
const PATIENCE = Number(process.env.PATIENCE ?? Number.POSITIVE_INFINITY);
const PATIENCE_WITH_HARMLESS = 3;

async function inTurn(items, each) {
  const left = items.values();
  const lane = async () => {
    for (const item of left) await each(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
}

/** Runs a test with no mutant, and notes how long it takes and which mutants it reaches. */
async function survey(test) {
  const log = freshFile();
  fs.writeFileSync(log, "");
  const started = performance.now();
  if (!(await passes(test, { MUTANTS_REACHED: log }))) throw new Error(`${test.name} fails with no mutant`);
  test.seconds = (performance.now() - started) / 1000;
  test.reaches = new Set(fs.readFileSync(log, "utf8").split("\n").filter(Boolean).map(Number));
}

/** Notes for each test and file how much of the file it reaches, where a mutant is shared among all that reach it. */
function rateRarity(tests, mutants) {
  for (const test of tests) test.rarity = new Map();
  for (const { number, file } of mutants) {
    const reaching = tests.filter(({ reaches }) => reaches.has(number));
    for (const { rarity } of reaching) rarity.set(file, (rarity.get(file) ?? 0) + 1 / reaching.length);
  }
}

/** The cheapest first, but each one tried from a file and engine makes the next from there dearer. */
function mixed(tests, cost) {
  const families = Map.groupBy(tests, ({ name }) => `${name.split("::")[0]} ${/postgres/i.test(name)}`);
  return [...families.values()]
    .flatMap((family) =>
      family.toSorted((a, b) => cost(a) - cost(b)).map((test, rank) => [cost(test) * Math.sqrt(1 + rank), test]),
    )
    .sort(([a], [b]) => a - b)
    .map(([, test]) => test);
}

/** Whether a test catches the mutant within `patience` seconds, and how many were tried of those that reach it. */
async function hunt(mutant, tests, patience) {
  // A test is likely to catch it if it has caught a neighbour, or goes where few others do in the same file.
  const likelihood = ({ caught = [], rarity }) => {
    const inFile = caught.filter(({ file }) => file === mutant.file);
    const inFunction = inFile.filter((other) => other.function?.function_name === mutant.function?.function_name);
    return 1 + Math.sqrt(inFile.length) + 30 * inFunction.length + 20 * (rarity.get(mutant.file) ?? 0);
  };
  const reaching = tests.filter(({ reaches }) => reaches.has(mutant.number));
  const costs = new Map(reaching.map((test) => [test, test.seconds / likelihood(test)]));
  const env = { MUTANT: mutant.number };
  let tried = 0;
  let spent = 0;
  for (const test of mixed(reaching, (test) => costs.get(test))) {
    if (spent + test.seconds > patience) continue;
    tried++;
    spent += test.seconds;
    if (await passes(test, env)) continue;
    // Twice, so that a machine under load is not taken for a catch.
    if (!test.isSteady && (await passes(test, env))) continue;
    test.caught = [...(test.caught ?? []), mutant];
    return { isCaught: true };
  }
  return { isCaught: false, tried, reachedBy: reaching.length };
}

const { mutants, untried, programs } = build();
const tests = listTests(programs);
await inTurn(tests, survey);
rateRarity(tests, mutants);
console.log(`${tests.length} tests pass with no mutant`);

const pattern = new RegExp(process.env.MUTANTS ?? "");
const chosen = mutants.filter(({ name }) => pattern.test(name));
let survivors = 0;
let excused = 0;
await inTurn(chosen, async (mutant) => {
  const change = mutant.name.replace(/^\S+ /, "");
  const patience = harmless.has(change) ? PATIENCE_WITH_HARMLESS : PATIENCE;
  const { isCaught, tried, reachedBy } = await hunt(mutant, tests, patience);
  if (isCaught) return;
  const excuse = harmless.get(change);
  harmless.delete(change);
  if (excuse) excused++;
  else survivors++;
  console.log(`survived ${tried} of ${reachedBy} tests: ${mutant.name}${excuse ? ` (harmless: ${excuse})` : ""}`);
});

for (const { name } of untried) console.log(`not tried: ${name}`);
const caught = chosen.length - survivors - excused;
console.log(`${caught} of ${chosen.length} caught, ${excused} harmless, ${survivors} survived`);
process.exitCode = survivors > 0 ? 1 : 0;
