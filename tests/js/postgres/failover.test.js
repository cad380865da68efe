// Several hosts, failovers and poolers, in both languages.

import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { test } from "node:test";
import pg from "pg";
import { until } from "../contract/expect.js";
import {
  actorAt,
  freshDatabase,
  languages,
  ownServer,
  postgresTool,
  query,
  throughPooler,
} from "../support/postgres.js";

const everyLanguage = (each) => Promise.all(Object.keys(languages).map(each));

async function opened(t, language, location) {
  const [child, answer] = await actorAt(language, location);
  t.after(() => child.kill());
  assert.equal(answer, '"ok"', language);
  return child;
}

/** Starts a worker in each language. Gives a function that resolves once both have run a job from the server at `url`. */
async function workers(t, location) {
  const children = await everyLanguage((language) => opened(t, language, location));
  await Promise.all(children.map((child) => child.ask("relay")));
  let jobs = 0;
  return async (url) => {
    jobs++;
    await everyLanguage((language) => query(url, "SELECT quaystore.enqueue($1, $2)", [`to ${language}`, `${jobs}`]));
    const done = "SELECT DISTINCT queue FROM quaystore.jobs WHERE queue LIKE 'from %' AND payload = $1";
    await until(async () => (await query(url, done, [`${jobs}`])).length === 2);
    await until(async () => (await query(url, "SELECT FROM quaystore.jobs WHERE queue LIKE 'to %'")).length === 0);
    return children;
  };
}

test("workers follow the primary through its restart, and then through a failover", async (t) => {
  const first = ownServer(t, "create", "fsync = off", "log_connections = on");
  const second = ownServer(t, "standby", first.url);
  const both = first.url.replace("@", `@127.0.0.1:${second.port},`);
  const runsJobsFrom = await workers(t, both);
  const children = await runsJobsFrom(first.url);

  postgresTool("stop", first.folder);
  for (const child of children) {
    await until(async () => /host 1: .*read-only.*host 2: /.test(await child.ask("query SELECT 1")));
  }
  const openedOnStandby = await everyLanguage((language) => opened(t, language, both));
  postgresTool("start", first.folder);
  await runsJobsFrom(first.url);
  for (const child of openedOnStandby) await until(async () => /^\d+$/.test(await child.ask("enqueue late")));

  await until(async () => (await query(second.url, "SELECT FROM quaystore.jobs WHERE payload = '2'")).length === 2);
  postgresTool("stop", first.folder);
  postgresTool("promote", second.folder);
  await runsJobsFrom(second.url);
});

test("a session that has turned read-only is given up", async (t) => {
  const url = await freshDatabase();
  await everyLanguage(async (language) => {
    const child = await opened(t, language, url);
    await child.ask("query SELECT set_config('default_transaction_read_only', 'on', false)");
    assert.match(await child.ask("enqueue 1"), /read-only transaction/, language);
    assert.match(await child.ask("enqueue 1"), /^\d+$/, language);
  });
});

test("a host that accepts and then hangs is passed over after connect_timeout, once", async (t) => {
  const url = await freshDatabase();
  await everyLanguage(async (language) => {
    const sockets = [];
    const silent = net.createServer((socket) => sockets.push(socket.on("error", () => {})));
    await once(silent.listen(0, "127.0.0.1"), "listening");
    t.after(() => [silent.close(), ...sockets.map((socket) => socket.destroy())]);
    const location = `${url.replace("@", `@127.0.0.1:${silent.address().port},`)}?connect_timeout=2`;
    assert.equal(await (await opened(t, language, location)).ask("listen 1"), "1");
    assert.equal(sockets.length, 1, language);
  });
});

test("behind a transaction pooler that nobody mentions, other clients' sessions stay as they were", async (t) => {
  const url = await freshDatabase();
  const children = await (await workers(t, throughPooler(url)))(url);
  for (const child of children) {
    assert.match(await child.ask("listen 1"), /LISTEN does not work through a transaction pooler/);
    for (let count = 0; count < 20; count++) assert.match(await child.ask("enqueue 1"), /^\d+$/);
  }
  // Open transactions hold every session that the pooler has.
  const [{ count }] = await query(url, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()");
  const clients = Array.from({ length: count }, () => new pg.Client(throughPooler(url)));
  try {
    for (const client of clients) {
      await client.connect();
      await client.query("BEGIN");
      const changed = "SELECT name FROM pg_settings WHERE source = 'session' AND context = 'user' AND name <> ALL ($1)";
      assert.deepEqual((await client.query(changed, [["application_name", "client_encoding"]])).rows, []);
      assert.deepEqual((await client.query("SELECT pg_listening_channels()")).rows, []);
    }
  } finally {
    await Promise.all(clients.map((client) => client.end()));
  }
});

test("behind a pooler in session mode, stores listen", async (t) => {
  const { folder, url } = ownServer(t, "create", "fsync = off");
  const [pooled] = postgresTool("pool", folder, url, "session");
  await everyLanguage(async (language) => assert.equal(await (await opened(t, language, pooled)).ask("listen 1"), "1"));
});
