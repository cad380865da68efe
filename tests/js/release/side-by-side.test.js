// Processes of the release and of today's code work on one database at once, as they do during an upgrade.
// Each runs its own version's actor, whose workload tests/js/actors/churn.js explains.

import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { until } from "../contract/expect.js";
import { Child, run, runtimes } from "../support/processes.js";
import { engines } from "./databases.js";
import { bothOrders, release, today } from "./versions.js";

/** How many of the other version's jobs each version must take. */
const CROSSINGS = 10;

/** For each language, the command that starts a version's actor, and the line that has it open the database. */
const actors = {
  Rust: { command: (version) => [version.program("actor")], open: "open" },
  JavaScript: {
    command: (version) => [...runtimes.node24, path.join(version.root, "tests/js/actors/actor.js")],
    open: "open shared",
  },
};

/** The release has no JavaScript on Postgres. */
function languagesOf(engine, versions, languages) {
  return languages.map((language, index) => (engine === "Postgres" && versions[index] === release ? "Rust" : language));
}

/** The processes on one database, and all that they have reported. */
class Fleet {
  /** Each event has the `version` that reported it. */
  history = [];
  /** How many jobs each process has claimed. */
  claims = new Map();
  #location;
  #working = [];
  #versionOfProcess = new Map();

  constructor(location) {
    this.#location = location;
  }

  async #open(version, language) {
    const { command, open } = actors[language];
    const child = new Child([...command(version), this.#location]);
    assert.equal(await child.ask(open), '"ok"', `${version.name} cannot open the database`);
    return child;
  }

  /** Starts a process that only runs SQL. Gives a function from a query to its first column. */
  async inspect(t, version) {
    const child = await this.#open(version, "Rust");
    t.after(() => child.kill());
    const prefix = this.#location.startsWith("postgres") ? "quaystore." : "quaystore_";
    return async (sql) => JSON.parse(await child.ask(`query ${sql.replaceAll("quaystore_", prefix)}`)).flat();
  }

  async start(version, language, role) {
    const child = await this.#open(version, language);
    this.#versionOfProcess.set(child.process.pid, version);
    child.process.stdin.write(`churn ${role}\n`);
    this.#working.push({ child, heard: this.#listen(child, version) });
  }

  async #listen(child, version) {
    for await (const line of child.lines) {
      // A process that is killed may leave half a line.
      if (!line.startsWith("{") || !line.endsWith("}")) continue;
      const event = JSON.parse(line);
      this.history.push({ ...event, version });
      if (event.claim) this.claims.set(child, (this.claims.get(child) ?? 0) + 1);
    }
  }

  /** Kills the processes in the middle of their work. */
  async kill() {
    for (const { child, heard } of this.#working.splice(0)) {
      await child.kill();
      await heard;
    }
  }

  eachHasClaimed(count) {
    return this.#working.every(({ child }) => this.claims.get(child) >= count);
  }

  reported(field) {
    return this.history.filter((event) => field in event).map((event) => event[field]);
  }

  /** How many jobs `worker` claimed that `producer` enqueued. A job's key starts with its producer's process id. */
  crossings(producer, worker) {
    const claims = this.history.filter((event) => event.claim && event.version === worker);
    return claims.filter(({ key }) => this.#versionOfProcess.get(Number.parseInt(key, 10)) === producer).length;
  }
}

async function createTables(query, { ordered }) {
  for (const table of ["orders", "effects", "projected"]) await query(`CREATE TABLE ${table} (id text)`);
  // Ordered keys and limits are what two versions could most easily disagree about.
  if (ordered) await query("INSERT INTO quaystore_queues (name, ordered, max_running) VALUES ('orders', 1, 4)");
}

async function isDrained(query) {
  const [jobs] = await query("SELECT count(*) FROM quaystore_jobs");
  const [events] = await query("SELECT (SELECT count(*) FROM orders) - (SELECT count(*) FROM projected)");
  return jobs === 0 && events <= 0;
}

async function checkNothingIsLostOrDoubled(fleet, query) {
  const orders = await query("SELECT id FROM orders ORDER BY id");
  const lost = fleet.reported("committed").filter((order) => !orders.includes(order));
  const kept = fleet.reported("rolledBack").filter((order) => orders.includes(order));
  assert.deepEqual({ errors: fleet.reported("error"), lost, kept }, { errors: [], lost: [], kept: [] });
  assert.deepEqual(await query("SELECT id FROM effects ORDER BY id"), orders, "each job has its effect once");
  assert.deepEqual(await query("SELECT id FROM projected ORDER BY id"), orders, "each event is applied once");
  for (const field of ["claim", "lock"]) {
    const grants = fleet.reported(field);
    assert.equal(new Set(grants).size, grants.length, `a ${field} was handed out twice`);
  }
}

/** The first version creates the database, and is at work when the second opens it. */
async function workTogether(t, location, [first, second], { languages, ordered }) {
  const fleet = new Fleet(location);
  t.after(() => fleet.kill());
  await createTables(await fleet.inspect(t, first), { ordered });
  await fleet.start(first, languages[0], "all");
  await until(() => fleet.reported("claim").length > 0);
  await fleet.start(second, languages[1], "all");
  await until(() => fleet.crossings(release, today) >= CROSSINGS && fleet.crossings(today, release) >= CROSSINGS);
  await fleet.kill();

  // The upgrade is rolled back: the release opens the database again, and finishes what both versions left.
  const query = await fleet.inspect(t, release);
  await fleet.start(release, location.startsWith("postgres") ? "Rust" : languages[0], "finish");
  await until(() => isDrained(query));
  await fleet.kill();
  await checkNothingIsLostOrDoubled(fleet, query);
}

const arrangements = [
  { engine: "SQLite", languages: ["Rust", "Rust"], ordered: true },
  { engine: "SQLite", languages: ["JavaScript", "JavaScript"], ordered: true },
  { engine: "SQLite", languages: ["Rust", "JavaScript"], ordered: false },
  { engine: "Postgres", languages: ["Rust", "Rust"], ordered: true },
  { engine: "Postgres", languages: ["Rust", "Rust"], ordered: false },
  { engine: "Postgres", languages: ["JavaScript", "JavaScript"], ordered: true },
];

test("Rust, JavaScript and the release share a queue through PgBouncer, and through a restart of the server", async (t) => {
  const postgres = (...args) => run([path.join(today.root, "tests/tools/postgres"), ...args]);
  const [folder, direct] = postgres("create").split(" ");
  const fleet = new Fleet(`${postgres("pool", folder, direct)}?pgbouncer=true`);
  t.after(() => fleet.kill().then(() => postgres("remove", folder)));
  await createTables(await fleet.inspect(t, release), { ordered: false });
  await fleet.start(release, "Rust", "all");
  for (const language of ["Rust", "JavaScript"]) await fleet.start(today, language, "all");
  await until(() => fleet.eachHasClaimed(3));
  postgres("kill", folder);
  postgres("start", folder);
  fleet.claims.clear();
  await until(() => fleet.eachHasClaimed(CROSSINGS));
  await fleet.kill();

  const query = await fleet.inspect(t, release);
  await fleet.start(today, "JavaScript", "finish");
  await until(() => isDrained(query));
  await fleet.kill();
  // Calls fail while the server is down.
  fleet.history = fleet.history.filter((event) => !event.error);
  await checkNothingIsLostOrDoubled(fleet, query);
});

for (const versions of bothOrders) {
  for (const { engine, ordered, ...wanted } of arrangements) {
    const languages = languagesOf(engine, versions, wanted.languages);
    const [first, second] = versions.map(({ name }, index) => `${name} in ${languages[index]}`);
    test(`${second} joins ${first} on ${engine}${ordered ? ", with ordered keys" : ""}`, (t) =>
      workTogether(t, engines[engine](t), versions, { languages, ordered }));
  }

  const [producer, worker] = versions;
  for (const [engine, freshLocation] of Object.entries(engines)) {
    test(`on ${engine}, the command of ${worker.name} works the jobs of ${producer.name}`, (t) => {
      const location = freshLocation(t);
      const command = (version, args, input) =>
        run([version.program("quaystore"), "--db", location, ...args.split(" ")], { input });
      command(producer, "enqueue q", "1\n2\n3\n");
      assert.equal(command(worker, "work q --drain -- cat"), "1\n2\n3");
      assert.equal(command(producer, "jobs q --json"), "");
    });
  }
}
