// The whole suite, as a list that any host can play.

import { alarmlessScenarios, batchScenarios } from "./batches.js";
import { callScenarios, sqliteScenarios, synchronousScenarios } from "./calls.js";
import { isolationScenarios } from "./isolation.js";
import { scenarios } from "./live.js";
import { playRow, spelt } from "./player.js";
import { postgresScenarios } from "./postgres.js";
import { recordScenarios } from "./record.js";
import { recoveryScenarios } from "./recovery.js";
import { parseRows } from "./rows.js";
import { workflowScenarios } from "./workflows.js";

/** `host` is as for the contract rows. A scenario's `run` takes SQL for SQLite, and for Postgres if that differs. */
async function playScenario(host, scenario) {
  const stores = [];
  const open = async (options) => stores[stores.push(await host.open({ safetyPoll: 60_000, ...options })) - 1];
  try {
    const store = await open();
    const run = (on, sqlite, postgres = sqlite, method = "run") =>
      on[method](spelt(host, on, host.schemas ? postgres : sqlite));
    await scenario({ store, q: store.queue("q"), open, api: host.api, run });
  } finally {
    for (const store of stores) await store.close({ timeout: 1 });
  }
}

/** Gives `{ name, play(host) }` for each row of `rowsText` and each live scenario. */
export function suite(rowsText, { isRemote = false, isPostgres = false, hasAlarm = false } = {}) {
  const rows = parseRows(rowsText).map((row) => ({ name: row.name, play: (host) => playRow(host, row) }));
  if (rows.length < 100) throw new Error("the rows were not found");
  const live = Object.entries({
    ...scenarios,
    ...isolationScenarios,
    ...recoveryScenarios,
    ...callScenarios,
    ...batchScenarios,
    ...recordScenarios,
    ...workflowScenarios,
    ...(!hasAlarm && alarmlessScenarios),
    ...(isPostgres ? postgresScenarios : sqliteScenarios),
    ...(!isRemote && synchronousScenarios),
  });
  return [...rows, ...live.map(([name, scenario]) => ({ name, play: (host) => playScenario(host, scenario) }))];
}

/** Plays the cases, and gives the failures. */
export async function failuresOf(host, cases) {
  const failures = [];
  for (const { name, play } of cases) await play(host).catch((error) => failures.push(`${name}: ${error?.message}`));
  return failures;
}
