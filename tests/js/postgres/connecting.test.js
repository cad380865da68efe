// URLs, TLS, poolers, and what goes wrong with a connection.

import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { test } from "node:test";
import { inspect } from "node:util";
import pg from "pg";
import postgres3 from "postgres-3";
import { connect } from "quaystore/postgres";
import { drained, failure, observed, until } from "../contract/expect.js";
import { drivers } from "../support/drivers.js";
import { changed, freshDatabase, freshName, query, serverUrl, throughPooler } from "../support/postgres.js";
import { run, runtimes } from "../support/processes.js";

const SECRET = "not-for-logs";

async function opened(t, database, options) {
  const { store, eventsOf } = await observed((all) => connect(database, all), { safetyPoll: 60_000, ...options });
  t.after(() => store.close({ timeout: 1 }));
  return { store, eventsOf, q: store.queue("q") };
}

/** Relays to the server at `url`. After `silence()` the connections so far pass nothing, and stay open. */
async function relay(t, url) {
  const { hostname, port } = new URL(url);
  const sockets = [];
  const server = net.createServer((near) => {
    const far = net.connect(port, hostname);
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  t.after(close);
  return {
    url: changed(url, { port: server.address().port }),
    close,
    silence: () => sockets.map((each) => each.unpipe()),
  };
}

test("a failure to connect is typed, names its cause and never shows the password", async (t) => {
  const url = await freshDatabase();
  const role = freshName();
  await query(serverUrl, `CREATE ROLE ${role} LOGIN PASSWORD '${SECRET}'`);
  t.after(() => query(serverUrl, `DROP ROLE ${role}`));
  const gone = await relay(t, url);
  gone.close();
  for (const [wrong, message] of [
    [changed(url, { password: `wrong-${SECRET}` }), /password authentication failed/],
    [changed(url, { pathname: "absent" }), /database "absent" does not exist/],
    [changed(url, { username: role, password: SECRET }), /permission denied for database/],
    [gone.url, /ECONNREFUSED/],
  ]) {
    for (const made of [{ pool: wrong }, drivers.pg(wrong), drivers["postgres.js"](wrong)]) {
      const error = await failure(() => connect(made.pool));
      await made.end?.();
      assert.equal(error.code, "Database");
      assert.match(error.message, message);
      assert.doesNotMatch(inspect(error, { depth: 9 }), new RegExp(SECRET));
    }
  }
});

test("what cannot be used is refused before any connection is made", async () => {
  for (const [database, options, message] of [
    ["app.db", {}, /no Postgres connection string/],
    [undefined, {}, /takes a pg.Pool/],
    [postgres3(serverUrl), {}, /upgrade it to 4, or give connect\(\) the URL/],
    [new pg.Client(), {}, /single pg.Client/],
    [`${serverUrl}?sslmod=require`, {}, /unknown parameter "sslmod"/],
    [`${serverUrl}?port=${SECRET}`, {}, /port must be a number/],
    [`${serverUrl}?target_session_attrs=leader`, {}, /target_session_attrs must be one of/],
    [`${serverUrl}?sslrootcert=absent.pem`, {}, /sslrootcert cannot be used/],
    [serverUrl, { shema: "a" }, /"shema" is not an option/],
    [serverUrl, { listen: 1 }, /listen must be/],
  ]) {
    const error = await failure(() => connect(database, options));
    assert.equal(error.code, "InvalidArgument");
    assert.match(error.message, message);
    assert.doesNotMatch(inspect(error), new RegExp(SECRET));
  }
});

test("a schema's name stays a name, and with migrate off only what is there is used", async (t) => {
  const url = await freshDatabase();
  const schema = `My "odd" $1 ? é`;
  await assert.rejects(connect(url, { schema, migrate: false }), { message: /migrate it first/ });
  const { q } = await opened(t, url, { schema });
  const { pool, end } = drivers["postgres.js"](url);
  const other = await connect(pool, { schema, migrate: false });
  t.after(() => other.close().then(end));
  const listener = await other.listen("c");
  await q.enqueue(1);
  await other.notify("c", 2);
  assert.deepEqual([(await other.queue("q").claimOne()).payload, (await listener.next()).value.payload], [1, 2]);
});

for (const [what, location, options, message] of [
  ["with listen off", (url) => url, { listen: false }, /listen is false/],
  ["behind a pooler", (url) => `${throughPooler(url)}?pgbouncer=true`, {}, /direct URL/],
  ["behind a pooler that nobody mentions", throughPooler, {}, /direct URL/],
]) {
  test(`${what}, waiters poll and listen is refused with the cure`, async (t) => {
    const url = await freshDatabase();
    const { store, q, eventsOf } = await opened(t, location(url), options);
    await Promise.all(Array.from({ length: 40 }, (_, n) => q.enqueue(n, { dedupeKey: String(n) })));
    let runs = 0;
    q.work(() => void runs++, { concurrency: 4 });
    await assert.rejects(store.listen("c"), { code: "InvalidArgument", message });
    await drained(q);
    await query(url, "SELECT quaystore.enqueue('q', '1')");
    await until(() => runs === 41);
    assert.deepEqual([eventsOf("error"), eventsOf("polling").length], [[], location === throughPooler ? 1 : 0]);
  });
}

test("a path that goes silent fails its call, and is then replaced, for listening too", async (t) => {
  const url = await freshDatabase();
  const path = await relay(t, url);
  const { store, q, eventsOf } = await opened(t, path.url, { queryTimeout: 1500 });
  const listener = await store.listen("c");
  const next = listener.next();
  path.silence();
  await assert.rejects(q.enqueue(1), { code: "Database", message: /did not answer.*may have committed/ });
  assert.equal((await next).value.missed, true);
  assert.equal(eventsOf("reconnected").length, 1);
  assert.equal(await q.get(await q.enqueue(2)).then((job) => job.payload), 2);
});

test("a program that never closes its store ends by itself, and its last job wakes others", async (t) => {
  const url = await freshDatabase();
  const { store, q } = await opened(t, url);
  const ran = [];
  q.work((job) => void ran.push(job.payload));
  await store.listen("c");
  const program = `import { connect } from "quaystore/postgres";
    const store = await connect(process.argv[1]);
    await store.listen("c");
    await store.queue("other").enqueue(0);
    await store.queue("q").enqueue(1);`;
  run([...runtimes.node24, "--input-type=module", "-e", program, url], { cwd: import.meta.dirname, timeout: 60_000 });
  await until(() => ran.length === 1);
});
