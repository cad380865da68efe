// Runs each test with the mutants of the core that it reaches, and fails if one that is not listed as harmless survives.
//
// A test meets many mutants at once. If it passes, none of them is caught. If it fails, they are halved until it fails
// on one alone. So a mutant can be hidden by another, but is never caught for another's fault.
//
// MUTANTS and TESTS are patterns that their names must match, and SLOWEST leaves out tests that take more seconds.
// With RESUME=1 it goes on from the last run, and tries no test on a mutant twice. A test is known by its name.

import fs from "node:fs";
import { freshFile } from "../js/support/files.js";
import { build } from "./build.js";
import { harmless } from "./harmless.js";
import { openJournal } from "./journal.js";
import { listTests, passes } from "./tests.js";

const AT_ONCE = 3;
const MUTANTS = new RegExp(process.env.MUTANTS ?? "");
const TESTS = new RegExp(process.env.TESTS ?? "");
const SLOWEST = Number(process.env.SLOWEST ?? Number.POSITIVE_INFINITY);
const RESUMES = process.env.RESUME === "1";

const { mutants, untried, programs } = build(RESUMES);
const tests = listTests(programs).map((test) => ({ ...test, passedWith: new Set() }));
const chosen = mutants.filter(({ name }) => MUTANTS.test(name));
const caught = new Set();
/** How many tests have passed with each mutant. */
const passesWith = new Map(mutants.map(({ number }) => [number, 0]));
const journal = openJournal(mutants, RESUMES);
const testNamed = new Map(tests.map((test) => [test.name, test]));

/** A finding says what a test `reaches`, what it `passedWith`, or what it `caught`. Mutants are named by number. */
function learn(finding) {
  const test = testNamed.get(finding.test);
  if (!test) return;
  if (finding.reaches) Object.assign(test, { seconds: finding.seconds, reaches: new Set(finding.reaches) });
  for (const number of finding.passedWith ?? []) {
    test.passedWith.add(number);
    passesWith.set(number, passesWith.get(number) + 1);
  }
  if ("caught" in finding) caught.add(finding.caught);
}

function record(test, finding) {
  journal.note({ test: test.name, ...finding });
  learn({ test: test.name, ...finding });
}

async function inTurn(items, each) {
  const left = items.values();
  const lane = async () => {
    for (const item of left) await each(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
}

async function passWithNoMutant(test, env) {
  if (!(await passes(test, env))) throw new Error(`${test.name} fails with no mutant`);
}

/** Runs a test with no mutant, and notes how long it takes and which mutants it reaches. */
async function survey(test) {
  const log = freshFile();
  fs.writeFileSync(log, "");
  const started = performance.now();
  await passWithNoMutant(test, { MUTANTS_REACHED: log });
  const seconds = (performance.now() - started) / 1000;
  record(test, { seconds, reaches: fs.readFileSync(log, "utf8").split("\n").filter(Boolean).map(Number) });
}

/** The mutants that a test is to meet next. A function can run only one at a time, so its mutants take turns. */
function nextGroup(test) {
  const isOpen = ({ number }) => test.reaches.has(number) && !caught.has(number) && !test.passedWith.has(number);
  const bySite = Map.groupBy(chosen.filter(isOpen), ({ site }) => site);
  const leastTried = (a, b) => (passesWith.get(b.number) < passesWith.get(a.number) ? b : a);
  return Array.from(bySite.values(), (alike) => alike.reduce(leastTried).number);
}

async function hunt(test, group) {
  // Another test may have caught some of them meanwhile.
  const numbers = group.filter((number) => !caught.has(number));
  if (numbers.length === 0) return;
  const env = { MUTANTS_ON: numbers.join(",") };
  if (await passes(test, env)) return record(test, { passedWith: numbers });
  if (numbers.length > 1) {
    await hunt(test, numbers.slice(0, numbers.length >> 1));
    return hunt(test, numbers.slice(numbers.length >> 1));
  }
  // Neither a broken test nor a machine under load must be taken for a catch.
  await passWithNoMutant(test, {});
  const isCaught = !(await passes(test, env));
  record(test, isCaught ? { caught: numbers[0] } : { passedWith: numbers });
}

/** Prints the mutants that no test has caught, and gives how many of them have no excuse. */
function report() {
  const survivors = chosen.filter(({ number }) => !caught.has(number));
  let excused = 0;
  for (const { name, number } of survivors) {
    const change = name.replace(/^\S+ /, "");
    const excuse = harmless.get(change);
    if (harmless.delete(change)) excused++;
    const reaching = tests.filter(({ reaches }) => reaches.has(number));
    const tried = reaching.filter(({ passedWith }) => passedWith.has(number));
    console.log(
      `survived ${tried.length} of ${reaching.length} tests: ${name}${excuse ? ` (harmless: ${excuse})` : ""}`,
    );
  }
  for (const { name } of untried) console.log(`not tried: ${name}`);
  const unexcused = survivors.length - excused;
  console.log(
    `${chosen.length - survivors.length} of ${chosen.length} caught, ${excused} harmless, ${unexcused} survived`,
  );
  return unexcused;
}

for (const finding of journal.found) learn(finding);
const unsurveyed = tests.filter(({ reaches }) => !reaches);
await inTurn(unsurveyed, survey);
console.log(`${tests.length} tests, of which ${unsurveyed.length} are new`);

// The quickest go first, so that the slow ones have fewer catches to search for.
let open = tests.filter(({ name, seconds }) => TESTS.test(name) && seconds <= SLOWEST);
open.sort((a, b) => a.seconds - b.seconds);
for (let round = 1; open.length > 0; round++) {
  await inTurn(open, (test) => hunt(test, nextGroup(test)));
  open = open.filter((test) => nextGroup(test).length > 0);
  console.log(`after round ${round}, ${caught.size} are caught and ${open.length} tests have more to meet`);
}
process.exitCode = report() > 0 ? 1 : 0;
