// Turns each mutant of the core on in turn, and runs the tests that reach it, the likeliest first, until one fails.
// MUTANTS and TESTS are patterns that their names must match, and PATIENCE is how many seconds of tests each mutant gets.
// With RESUME=1 it goes on from the last run, and tries no test on a mutant twice.
// It fails if one survives that is not listed as harmless.

import fs from "node:fs";
import { freshFile } from "../js/support/files.js";
import { build } from "./build.js";
import { harmless } from "./harmless.js";
import { openJournal } from "./journal.js";
import { listTests, passes } from "./tests.js";

const AT_ONCE = 3;
const PATIENCE = Number(process.env.PATIENCE ?? Number.POSITIVE_INFINITY);
const RESUMES = process.env.RESUME === "1";
const MUTANTS = new RegExp(process.env.MUTANTS ?? "");
const TESTS = new RegExp(process.env.TESTS ?? "");
const PATIENCE_WITH_HARMLESS = 3;
// Rough weights, which decide only the order in which tests are tried.
const PER_CATCH_IN_FUNCTION = 30;
const PER_RARE_MUTANT = 20;

const { mutants, untried, programs } = build(RESUMES);
const tests = listTests(programs);
const journal = openJournal(mutants, RESUMES);
const testNamed = new Map(tests.map((test) => [test.name, Object.assign(test, { caught: [] })]));
const mutantNumbered = new Map(mutants.map((mutant) => [mutant.number, Object.assign(mutant, { passed: new Set() })]));

/** A finding is of a test with no mutant, or of a test on one mutant. One of a test that is gone counts for nothing. */
function learn(finding) {
  const test = testNamed.get(finding.test);
  const mutant = mutantNumbered.get(finding.mutant);
  if (!test) return;
  if (!mutant) {
    test.seconds = finding.seconds;
    test.reaches = new Set(finding.reaches);
  } else if (finding.isCaught) {
    test.caught.push(mutant);
    mutant.isCaught = true;
  } else mutant.passed.add(test);
}

function record(finding) {
  journal.note(finding);
  learn(finding);
}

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
  const seconds = (performance.now() - started) / 1000;
  const reaches = fs.readFileSync(log, "utf8").split("\n").filter(Boolean).map(Number);
  record({ test: test.name, seconds, reaches });
}

/** Notes for each test and file how much of the file it reaches, where a mutant is shared among all that reach it. */
function rateRarity() {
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

/** A test is likely to catch a mutant if it has caught a neighbour, or goes where few others do in the same file. */
function likelihood({ caught, rarity }, mutant) {
  const inFile = caught.filter(({ file }) => file === mutant.file);
  const inFunction = inFile.filter((other) => other.function?.function_name === mutant.function?.function_name);
  const rare = rarity.get(mutant.file) ?? 0;
  return 1 + Math.sqrt(inFile.length) + PER_CATCH_IN_FUNCTION * inFunction.length + PER_RARE_MUTANT * rare;
}

async function catches(test, mutant) {
  const env = { MUTANT: mutant.number };
  if (await passes(test, env)) return false;
  // Twice, so that a machine under load is not taken for a catch.
  return test.isSteady || !(await passes(test, env));
}

/** Tries the tests that reach a mutant until one catches it, or it has had `patience` seconds of them. */
async function hunt(mutant, reaching, patience) {
  const allowed = reaching.filter(({ name }) => TESTS.test(name));
  const fresh = allowed.filter((test) => !mutant.passed.has(test));
  const costs = new Map(fresh.map((test) => [test, test.seconds / likelihood(test, mutant)]));
  let spent = allowed.filter((test) => mutant.passed.has(test)).reduce((sum, { seconds }) => sum + seconds, 0);
  for (const test of mixed(fresh, (test) => costs.get(test))) {
    if (mutant.isCaught) return;
    if (spent + test.seconds > patience) continue;
    spent += test.seconds;
    record({ test: test.name, mutant: mutant.number, isCaught: await catches(test, mutant) });
  }
}

for (const finding of journal.found) learn(finding);
const unsurveyed = tests.filter(({ reaches }) => !reaches);
await inTurn(unsurveyed, survey);
rateRarity();
console.log(`${tests.length} tests pass with no mutant`);

const chosen = mutants.filter(({ name }) => MUTANTS.test(name));
let survivors = 0;
let excused = 0;
const uncaught = chosen.filter(({ isCaught }) => !isCaught);
await inTurn(uncaught, async (mutant) => {
  const change = mutant.name.replace(/^\S+ /, "");
  const patience = harmless.has(change) ? PATIENCE_WITH_HARMLESS : PATIENCE;
  const reaching = tests.filter(({ reaches }) => reaches.has(mutant.number));
  await hunt(mutant, reaching, patience);
  if (mutant.isCaught) return;
  const excuse = harmless.get(change);
  harmless.delete(change);
  if (excuse) excused++;
  else survivors++;
  const tried = `${mutant.passed.size} of ${reaching.length} tests`;
  console.log(`survived ${tried}: ${mutant.name}${excuse ? ` (harmless: ${excuse})` : ""}`);
});

for (const { name } of untried) console.log(`not tried: ${name}`);
const caught = chosen.length - survivors - excused;
console.log(`${caught} of ${chosen.length} caught, ${excused} harmless, ${survivors} survived`);
process.exitCode = survivors > 0 ? 1 : 0;
