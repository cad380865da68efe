// What holds on Postgres alone, on every driver.

import { expect, failure, observed } from "./expect.js";

export const postgresScenarios = {
  async "own SQL means the same on every driver"({ store }) {
    const created = await store.run("CREATE TABLE t (a text, b float8, c bytea, d boolean, e jsonb, f int8); SELECT 1");
    const values = ["\ufeffit's $1", 0.5, Uint8Array.of(0, 255), true, '{"k": [1]}', 2n ** 53n + 1n];
    const inserted = await store.run("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6) -- ?", values);
    await store.run("INSERT INTO t (a, d, f) VALUES ($1, $2, $3)", [null, false, 7]);
    expect([created, inserted], [{ changes: 0 }, { changes: 1, lastInsertRowid: 0 }]);

    const [full, sparse] = await store.all("SELECT *, e ? 'k' AS holds, $$:x$$::text AS quoted FROM t ORDER BY f DESC");
    expect([full.a, full.b, [...full.c], full.d, full.e], [values[0], 0.5, [0, 255], true, values[4]]);
    expect([String(full.f), typeof full.f, full.holds, full.quoted], ["9007199254740993", "bigint", true, ":x"]);
    expect(sparse, { a: null, d: false, f: 7 });
    expect(await store.all("SELECT sum(f) AS n, 1.10 AS price, '2027-01-15'::date AS day FROM t WHERE f = $1", [7]), [
      { n: 7, price: "1.10", day: "2027-01-15" },
    ]);
    expect([await store.run("SELECT * FROM t"), await store.run("DELETE FROM t")], [{ changes: 0 }, { changes: 2 }]);

    expect(await store.run("INSERT INTO t (f) VALUES (1), (2); DELETE FROM t WHERE f = 1"), { changes: 1 });
    for (const [sql, params] of [
      ["SELECT ?", [1]],
      ["SELECT :a", { a: 1 }],
      ["SELECT $1", [undefined]],
      [""],
      ["commit"],
      ["/* done */ -- now\n COMMIT"],
      ["SELECT ';'; end"],
    ]) {
      expect((await failure(() => store.run(sql, params))).code, "InvalidArgument");
    }
    const [{ version }] = await store.all("SELECT current_setting('server_version_num')::int AS version");
    const body = version >= 140_000 ? "BEGIN ATOMIC SELECT 1; END" : "LANGUAGE sql AS 'SELECT 1;'";
    await store.run(String.raw`SELECT '; COMMIT' AS "; END", E'\'; ABORT'; -- ; BEGIN
      DO $body$ BEGIN NULL; END $body$; SAVEPOINT s; ROLLBACK TO s;
      CREATE FUNCTION one() RETURNS int ${body}`);
    expect(await store.all("SELECT one()"), [{ one: 1 }]);
    for (const sql of ["SELECT * FROM missing", "SELECT 1; SELECT 2"]) {
      expect(await failure(() => store.all(sql)), { code: "Database", retryable: false, cause: {} });
    }
  },

  async "a listener whose notifications were pruned is told once"({ store, run }) {
    const listener = await store.listen("c");
    await run(
      store,
      `SELECT count(quaystore_notify(CASE WHEN i IN (0, 11000) THEN 'c' ELSE 'other' END, i::text))
      FROM generate_series(0, 11000) i`,
    );
    // A new listener starts once everything has been heard.
    await store.listen("other");
    expect([(await listener.next()).value, (await listener.next()).value], [{ missed: true }, { payload: 11_000 }]);
  },

  async "a transaction waits for calls that nobody awaits, and rolls back if one fails"({ store, q }) {
    await store.run("CREATE TABLE t (n int PRIMARY KEY)");
    const place = (tx) => {
      q.within(tx).enqueue("before");
      tx.run("INSERT INTO t VALUES ($1)", [1]);
      q.within(tx).enqueue("after");
    };
    await store.transaction(place);
    const error = await failure(() => store.transaction(place));
    expect([error.code, error.cause.code], ["Database", "23505"]);
    expect(await q.list(), [{ payload: "before" }, { payload: "after" }]);
  },

  async "a stale ack rolls its transaction back, even if the body swallows the error"({ store, q }) {
    await q.enqueue("stale");
    const job = await q.claimOne();
    await q.cancel(job.id);
    const body = async (tx) => {
      await q.within(tx).enqueue("effect");
      await failure(() => job.within(tx).ack());
    };
    expect([(await failure(() => store.transaction(body))).code, await q.list()], ["ClaimLost", []]);
  },

  async "enqueues that come together share statements, and one that is refused fails alone"({ open, run }) {
    const { store } = await observed(open);
    const q = store.queue("shared");
    const ids = await Promise.all(Array.from({ length: 50 }, (_, n) => q.enqueue(n, { priority: n % 3 })));
    const jobs = new Map((await q.list()).map((job) => [job.id, job]));
    expect(
      ids.map((id) => jobs.get(id)),
      ids.map((_, n) => ({ payload: n, priority: n % 3 })),
    );
    const commits = "SELECT count(DISTINCT xmin::text) AS n FROM quaystore_jobs";
    expect(await run(store, commits, commits, "all"), [{ n: 3 }]);

    await run(store, "ALTER TABLE quaystore_jobs ADD CHECK (payload <> '\"bad\"')");
    const results = await Promise.allSettled(["a", "b", "c", "bad", "d"].map((payload) => q.enqueue(payload)));
    const payloads = await Promise.all(results.map(async ({ value }) => value && (await q.get(value)).payload));
    expect([payloads, results[3].reason.code], [["a", "b", "c", undefined, "d"], "Database"]);
    expect([results[3].reason.cause.code, JSON.stringify(results[3].reason.cause).includes("bad")], ["23514", false]);
  },

  async "text that looks like a number, a boolean or a record stays text"({ q }) {
    const keys = ["t", "f", "12", "-0", "007", "NULL", '"', "\\", "(,)", " ", "{}", "$1", "?", "é😀"].map(
      (key) => key.trim() || "a b",
    );
    await q.enqueueMany(keys, (key) => ({ key }));
    expect(
      await q.claim(99),
      keys.map((key) => ({ key, payload: key })),
    );
  },
};
