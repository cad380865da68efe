// The whole suite, as a list that any host can play.

import { playScenario, scenarios, synchronousScenarios } from "./live.js";
import { playRow } from "./player.js";
import { parseRows } from "./rows.js";

/** Gives `{ name, play(host) }` for each row of `rowsText` and each live scenario. */
export function suite(rowsText, { isRemote = false } = {}) {
  const rows = parseRows(rowsText).map((row) => ({ name: row.name, play: (host) => playRow(host, row) }));
  if (rows.length < 100) throw new Error("the rows were not found");
  const live = Object.entries({ ...scenarios, ...(!isRemote && synchronousScenarios) });
  return [...rows, ...live.map(([name, scenario]) => ({ name, play: (host) => playScenario(host, scenario) }))];
}

/** Plays the cases, and gives the failures. */
export async function failuresOf(host, cases) {
  const failures = [];
  for (const { name, play } of cases) await play(host).catch((error) => failures.push(`${name}: ${error?.message}`));
  return failures;
}
