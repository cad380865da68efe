// Producers and workers under random `kill -9`, and a checker that reads their history.
// `QUAYSTORE_KILLS` sets how many kills each arrangement gets.

import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { open } from "quaystore";
import { sleep, until } from "../contract/expect.js";
import { freshFile, repository } from "../support/files.js";
import { actor, Child, run, rustActor } from "../support/processes.js";

const KILLS = Number(process.env.QUAYSTORE_KILLS ?? 12);
const ROUNDS_WITHOUT_PROGRESS = 6;
const LIMITS = { ordered: true, maxRunning: 4, rate: { limit: 12, per: 40 } };
const pick = (items) => items[Math.floor(Math.random() * items.length)];
const postgres = (...args) => run([path.join(repository, "tests/tools/postgres"), ...args]);

/** Starts a process that opens the database. Those on one owned file may find it still locked by the last. */
async function start(kind, location, history, role) {
  const child = kind === "rust" ? new Child([rustActor, location]) : actor(kind.split(" ")[0], location);
  for (let tries = 0; (await child.ask(`open ${kind.split(" ")[1] ?? ""}`)) !== '"ok"'; await sleep(50)) {
    assert.ok(++tries < 200, `${kind} cannot open the database`);
  }
  if (role) {
    child.process.stdin.write(`churn ${role}\n`);
    child.heard = (async () => {
      for await (const line of child.lines)
        if (line.startsWith("{") && line.endsWith("}")) history.push(JSON.parse(line));
    })();
  }
  return child;
}

/** Asks one process, with the others stopped if the file has a single owner. */
async function asking(kind, location, use) {
  const child = await start(kind, location);
  const spell = (sql) => (location.startsWith("postgres") ? sql.replaceAll("quaystore_", "quaystore.") : sql);
  const result = await use(async (sql) => JSON.parse(await child.ask(`query ${spell(sql)}`)));
  await child.ask("close");
  await child.kill();
  return result;
}

/** The claims of a file's owner end with it: the next owner takes their jobs at once. */
function endClaims(history) {
  const diedBy = Date.now();
  for (const event of history) if (event.claim) event.until = Math.min(event.until, diedBy);
}

async function churn({ location, kinds, count, limits, crashServer }) {
  const [history, began] = [[], Date.now()];
  await asking(kinds[0], location, async (query) => {
    for (const table of ["orders", "effects", "projected"]) await query(`CREATE TABLE ${table} (id text)`);
    await query(
      `INSERT INTO quaystore_schedules (name, spec, time_zone, missed, next_at, queue, priority, payload) VALUES ('n', '@every 1s', 'UTC', 'all', ${began}, 'ticks', 0, 'null')`,
    );
    if (limits) {
      await query(
        `INSERT INTO quaystore_queues (name, ordered, max_running, rate_limit, rate_per_ms) VALUES ('orders', 1, ${limits.maxRunning}, ${limits.rate.limit}, ${limits.rate.per})`,
      );
    }
  });
  const children = await Promise.all(
    Array.from({ length: count }, (_, index) => start(kinds[index % kinds.length], location, history, "all")),
  );
  async function end(child) {
    await child.kill();
    await child.heard;
    if (count === 1) endClaims(history);
  }
  for (let kill = 1; kill <= KILLS; kill++) {
    const soFar = history.length;
    await until(() => history.length > soFar + 10);
    await sleep(Math.random() * 200);
    const index = Math.floor(Math.random() * count);
    await end(children[index]);
    if (kill % 10 === 5) crashServer?.();
    children[index] = await start(pick(kinds), location, history, "all");
  }
  await Promise.all(children.map(end));

  // Under limits the backlog grows with the kills, so the finishers go on for as long as it shrinks.
  const backlogs = [];
  for (let round = 0; ; round++) {
    const finishers = await Promise.all(children.slice(0, 2).map(() => start(kinds[0], location, history, "finish")));
    await sleep(1500 * (round + 1));
    await Promise.all(finishers.map(end));
    const tables = await asking(kinds[0], location, async (query) => {
      const column = async (sql) => (await query(sql)).flat();
      const [left] = await column(
        "SELECT count(*) + (SELECT coalesce(max(head), 0) FROM quaystore_streams) - (SELECT coalesce(max(seq), 0) FROM quaystore_consumers) FROM quaystore_jobs WHERE queue = 'orders'",
      );
      backlogs.push(left);
      if (left > 0) return undefined;
      return {
        orders: await column("SELECT id FROM orders ORDER BY id"),
        effects: await column("SELECT id FROM effects ORDER BY id"),
        projected: await column("SELECT id FROM projected ORDER BY id"),
        ticks: await column("SELECT scheduled_for FROM quaystore_jobs WHERE queue = 'ticks' ORDER BY 1"),
        integrity: crashServer ? ["ok"] : await column("PRAGMA integrity_check"),
      };
    });
    if (tables) return `${check(history, tables, began, limits, Boolean(crashServer))}; left to finish: ${backlogs}`;
    const isStuck = round >= ROUNDS_WITHOUT_PROGRESS && backlogs.at(-1) >= backlogs.at(-1 - ROUNDS_WITHOUT_PROGRESS);
    assert.ok(!isStuck, `the queue does not drain: ${backlogs}`);
  }
}

/**
 * When each claim or lock was certainly valid: from when its holder had it, until that began to settle it or else until
 * its first deadline. `claimedAt` would be too early: on Postgres a claim reads the time before it counts what runs.
 */
function spans(history, field) {
  const ends = new Map(history.filter((event) => event.ended).map((event) => [event.ended, event.at]));
  const all = history
    .filter((event) => event[field])
    .map((event) => ({ ...event, to: Math.min(event.until, ends.get(event[field]) ?? event.until) }));
  assert.equal(new Set(all.map((span) => span[field])).size, all.length, `a ${field} was handed out twice`);
  return all.sort((a, b) => a.from - b.from || (a.id ?? a.token) - (b.id ?? b.token));
}

function mostAtOnce(all) {
  const edges = all
    .filter(({ from, to }) => from < to)
    .flatMap(({ from, to }) => [
      [from, 1],
      [to, -1],
    ]);
  let [now, most] = [0, 0];
  for (const [, change] of edges.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    now += change;
    most = Math.max(most, now);
  }
  return most;
}

function check(history, tables, began, limits, serverCrashed) {
  const [orders, of] = [new Set(tables.orders), (field) => history.map((event) => event[field]).filter(Boolean)];
  assert.ok(
    of("committed").length > KILLS && of("rolledBack").length > 0 && tables.ticks.length > 1,
    "too little happened",
  );
  if (!serverCrashed) assert.deepEqual(of("error"), []);
  assert.deepEqual(tables.integrity, ["ok"]);
  assert.deepEqual(
    of("committed").filter((order) => !orders.has(order)),
    [],
    "acknowledged commits were lost",
  );
  assert.deepEqual(
    of("rolledBack").filter((order) => orders.has(order)),
    [],
    "rollbacks were kept",
  );
  assert.deepEqual(tables.effects, tables.orders, "each order has its effect exactly once");
  assert.deepEqual(tables.projected, tables.orders, "the consumer applied each event exactly once");
  assert.deepEqual(
    tables.ticks,
    tables.ticks.map((_, index) => began + 1000 * index),
    "each boundary fired once",
  );

  const [claims, locks] = [spans(history, "claim"), spans(history, "lock").filter(({ from, until }) => from < until)];
  for (const ofJob of Map.groupBy(claims, ({ id }) => id).values())
    assert.ok(mostAtOnce(ofJob) <= 1, JSON.stringify(ofJob));
  assert.equal(mostAtOnce(locks), 1, "two holders of the lock overlapped");
  assert.ok(
    locks.every((lock, index) => index === 0 || lock.token > locks[index - 1].token),
    "lock tokens fell",
  );
  if (limits) {
    assert.ok(mostAtOnce(claims) <= limits.maxRunning, "too many jobs ran at once");
    assert.ok(
      mostAtOnce(claims.map(({ claimedAt: from }) => ({ from, to: from + limits.rate.per }))) <= limits.rate.limit,
      "the rate was exceeded",
    );
    for (const line of Map.groupBy(
      claims.toSorted((a, b) => a.claimedAt - b.claimedAt || a.id - b.id),
      ({ key }) => key,
    ).values()) {
      assert.ok(
        mostAtOnce(line) <= 1 && line.every(({ id }, index) => index === 0 || id >= line[index - 1].id),
        JSON.stringify(line),
      );
    }
  }
  return `${KILLS} kills, ${tables.orders.length} orders, ${claims.length} claims, ${locks.length} locks, ${tables.ticks.length} boundaries`;
}

const arrangements = {
  "a native file, under limits": { kinds: ["rust"], count: 8, limits: LIMITS },
  "a WASM file": { kinds: ["node20", "node24", "deno", "bun"], count: 1 },
  "a file shared by Node and Rust": { kinds: ["rust", "node24 shared"], count: 4 },
};

for (const [name, arrangement] of Object.entries(arrangements)) {
  test(`nothing is lost or doubled on ${name}`, async (t) => {
    const location = freshFile();
    await (await open(location)).close();
    t.diagnostic(await churn({ ...arrangement, location }));
  });
}

const ON_POSTGRES = ["rust", "node24", "rust", "node20 postgres.js", "deno", "bun"];

for (const limits of [LIMITS, undefined]) {
  test(`nothing is lost or doubled on Postgres${limits ? ", under limits" : ""}, though its server is killed too`, async (t) => {
    const [folder, location] = postgres("create").split(" ");
    t.after(() => postgres("remove", folder));
    const crashServer = () => postgres("kill", folder) + postgres("start", folder);
    t.diagnostic(await churn({ location, kinds: ON_POSTGRES, count: 8, limits, crashServer }));
  });
}
