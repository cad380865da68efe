// `within` on the transactions of each driver and ORM, with the real libraries.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { test } from "node:test";
import { PGlite } from "@electric-sql/pglite";
import { PrismaPg } from "@prisma/adapter-pg";
import { drizzle as drizzleOnPg } from "drizzle-orm/node-postgres";
import { drizzle as drizzleOnPglite } from "drizzle-orm/pglite";
import { drizzle as drizzleOnPostgresJs } from "drizzle-orm/postgres-js";
import knex from "knex";
import { CamelCasePlugin, Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import postgres from "postgres";
import postgres3 from "postgres-3";
import { connect, fromDrizzle, fromKnex, fromKysely, fromPrisma } from "quaystore/postgres";
import { failure, sleep, until } from "../contract/expect.js";
import { drivers } from "../support/drivers.js";
import { freshFolder, inTests } from "../support/files.js";
import { freshDatabase } from "../support/postgres.js";
import { run } from "../support/processes.js";

async function prismaClient(pool) {
  const cwd = freshFolder();
  fs.symlinkSync(inTests("node_modules"), path.join(cwd, "node_modules"));
  const schema = `generator client {\n provider = "prisma-client-js"\n output = "client"\n}
    datasource db {\n provider = "postgresql"\n}
    model orders {\n id Int @id\n}\n`;
  fs.writeFileSync(path.join(cwd, "schema.prisma"), schema);
  // Generating needs no engine, and with one named it downloads none.
  const env = { ...process.env, CHECKPOINT_DISABLE: "1", PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
  run([process.execPath, inTests("node_modules/prisma/build/index.js"), "generate"], { cwd, env });
  const { PrismaClient } = await import(path.join(cwd, "client/index.js"));
  return new PrismaClient({ adapter: new PrismaPg(pool) });
}

function pgPool(url) {
  const pool = new pg.Pool({ connectionString: url });
  return { pool, end: () => pool.end() };
}

const drizzled = (db) => ({ whole: db, wrap: fromDrizzle, transaction: (body) => db.transaction(body) });

/** Each gives what `drivers` do, and for an ORM its `whole` database object and the function to `wrap` its own. */
const kinds = {
  ...drivers,
  "postgres.js 3, beside a store on the URL"(url) {
    const sql = postgres3(url);
    return { pool: url, whole: sql, end: () => sql.end(), transaction: (body) => sql.begin(body) };
  },
  "Drizzle on pg"(url) {
    const made = pgPool(url);
    return { ...made, ...drizzled(drizzleOnPg(made.pool)) };
  },
  "Drizzle on postgres.js"(url) {
    const pool = postgres(url);
    return { pool, end: () => pool.end(), ...drizzled(drizzleOnPostgresJs(pool)) };
  },
  "Drizzle on PGlite"() {
    const pool = new PGlite();
    return { pool, end: () => pool.close(), ...drizzled(drizzleOnPglite(pool)) };
  },
  Kysely(url) {
    const made = pgPool(url);
    const plugins = [new CamelCasePlugin({ upperCase: true })];
    const db = new Kysely({ dialect: new PostgresDialect({ pool: made.pool }), plugins });
    return { ...made, whole: db, wrap: fromKysely, transaction: (body) => db.transaction().execute(body) };
  },
  Knex(url) {
    const db = knex({ client: "pg", connection: url });
    return {
      pool: url,
      end: () => db.destroy(),
      whole: db,
      wrap: fromKnex,
      transaction: (body) => db.transaction(body),
    };
  },
  async Prisma(url) {
    const made = pgPool(url);
    const db = await prismaClient(made.pool);
    return { ...made, whole: db, wrap: fromPrisma, transaction: (body) => db.$transaction(body, { timeout: 60_000 }) };
  },
};

const AWKWARD = ["it's $1 ? \\?", '"(,)" {é😀}'];

for (const [kind, start] of Object.entries(kinds)) {
  test(kind, async (t) => {
    const made = await start(await freshDatabase());
    const { pool, whole = pool, wrap = (tx) => tx } = made;
    const transaction = (body) => made.transaction((tx) => body(wrap(tx)));
    const store = await connect(pool, { safetyPoll: 60_000 });
    t.after(() => store.close({ timeout: 1 }).then(made.end));
    const rollback = new Error("rollback");

    await t.test("jobs, events and notifications commit or roll back with it, and wake their waiters", async () => {
      const [q, s, listener] = [store.queue("q"), store.stream("s"), await store.listen("c")];
      const ran = [];
      q.work((job) => void ran.push(job.payload));
      await store.runDue();
      const write = async (tx, fate) => {
        const ids = await q.within(tx).enqueueMany(AWKWARD);
        await q.within(tx).enqueue(fate, { dedupeKey: "d", key: "?" });
        assert.equal((await q.within(tx).get(ids[0])).payload, AWKWARD[0]);
        await s.within(tx).publish(fate);
        await store.within(tx).notify("c", fate);
        if (fate !== "kept") throw rollback;
      };
      assert.equal(await failure(() => transaction((tx) => write(tx, "undone"))), rollback);
      await transaction((tx) => write(tx, "kept"));
      await until(() => ran.length === 3);
      assert.deepEqual(ran, [...AWKWARD, "kept"]);
      assert.equal((await listener.next()).value.payload, "kept");
      assert.deepEqual(
        (await s.read(0, 9)).map((event) => event.payload),
        ["kept"],
      );
    });

    await t.test("a handler's ack counts only if it commits", async () => {
      const q = store.queue("acks", { backoffBase: 3_600_000 });
      await q.enqueueMany(["kept", "undone"]);
      const handler = (job) =>
        transaction(async (tx) => {
          await job.within(tx).ack();
          if (job.payload === "undone") throw rollback;
        }).catch(() => {});
      q.work(handler, { autoStart: false });
      await store.runDue();
      const left = (await q.list()).map(({ payload, state, lastError }) => [
        payload,
        state,
        /rolled back/.test(lastError),
      ]);
      assert.deepEqual(left, [["undone", "pending", true]]);
    });

    await t.test("a call that a rollback overtakes, or that comes after it, changes nothing", async () => {
      const q = store.queue("overtaken", { resultTtl: 60_000 });
      const id = await q.enqueue(1);
      const job = await q.claimOne();
      let late;
      let acking;
      const body = (tx) => {
        late = q.within(tx);
        // An ack that keeps a result takes two statements.
        acking = job.within(tx).ack("paid");
        return Promise.all([acking, Promise.reject(rollback)]);
      };
      assert.equal(await failure(() => transaction(body)), rollback);
      const calls = Promise.all([acking.catch(() => {}), failure(() => late.enqueue(2))]);
      // postgres.js 3 may never answer a statement that comes too late.
      await (kind.startsWith("postgres.js 3") ? Promise.race([calls, sleep(500)]) : calls);
      assert.deepEqual(
        (await q.list()).map((each) => [each.id, each.state]),
        [[id, "processing"]],
      );
    });

    await t.test("a stale ack is refused", async () => {
      const q = store.queue("stale");
      const id = await q.enqueue(1);
      const job = await q.claimOne();
      await q.cancel(id);
      await assert.rejects(
        transaction((tx) => job.within(tx).ack()),
        { code: "ClaimLost" },
      );
    });

    await t.test("the server's refusal is classed, and quotes no payload", async () => {
      await store.run(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE 'not now' USING ERRCODE = '40001'; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON quaystore.jobs EXECUTE FUNCTION refuse()`);
      await assert.rejects(
        transaction((tx) => store.queue("q").within(tx).enqueue("card 4111")),
        {
          code: "Busy",
          message: "Postgres is busy: not now; try again",
        },
      );
    });

    await t.test("the whole pool or database is refused, with the cure", () => {
      const message = /pass (a client|the sql|the tx)|takes the transaction that/;
      assert.throws(() => store.queue("q").within(wrap(whole)), { code: "InvalidArgument", message });
    });
  });
}

test("a pg client outside a transaction, and an ORM's bare transaction, are refused with the cure", async (t) => {
  const { pool, end } = pgPool(await freshDatabase());
  const store = await connect(pool);
  t.after(() => store.close().then(end));
  const q = store.queue("q");
  const client = await pool.connect();
  await assert.rejects(
    q
      .within(client)
      .enqueue(1)
      .finally(() => client.release()),
    { code: "InvalidArgument", message: /BEGIN/ },
  );
  await assert.rejects(
    drizzleOnPg(pool).transaction((tx) => q.within(tx)),
    { message: /fromDrizzle/ },
  );
  assert.deepEqual(await q.list(), []);
});
