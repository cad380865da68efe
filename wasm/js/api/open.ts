import { doubtAboutSqlite } from "../generated/quaystore.js";
import { AttachedDriver, type Connection } from "../ports/sqlite/drivers/attached.js";
import { BundledDriver } from "../ports/sqlite/drivers/bundled.js";
import type { Driver } from "../ports/sqlite/drivers/driver.js";
import { DurableObjectDriver } from "../ports/sqlite/drivers/durable-object.js";
import { type DurableStorage, StorageWatch } from "../ports/sqlite/drivers/storage-watch.js";
import { DurableEngine } from "../ports/sqlite/durable-engine.js";
import { Engine } from "../ports/sqlite/engine.js";
import { LocalPort } from "../ports/sqlite/local-port.js";
import { VISITING } from "../runtime/bridge.js";
import { callable, pathText, record } from "../runtime/encode.js";
import { cannotOpen, hasCode, invalid, QuaystoreError } from "../runtime/errors.js";
import { type StoreOptions, StoreState } from "../runtime/store-state.js";
import { monotonic } from "../runtime/wait.js";
import { Alarm, type Bell, bellOf } from "./alarm.js";
import { Store } from "./store.js";

/** The options of `open`. */
export interface OpenOptions extends StoreOptions {
  /** What a commit survives: a crash of the process (the default), or with `full`, a power cut too. */
  durability?: "normal" | "full";
  /** Uses the runtime's own SQLite, so that other processes can have the file open too. */
  shared?: boolean;
  /** @internal */
  [VISITING]?: boolean;
}

/** The options of `attach`. */
export interface AttachOptions extends StoreOptions {
  /**
   * Which writes join a transaction that the store did not begin. By default all do, so one request's rollback can
   * undo another's enqueue. With `explicit` only those made `within(db)` do, and any other throws `Busy`. Choose that
   * if a transaction of yours can stay open across an `await`.
   */
  join?: "implicit" | "explicit";
  /** Told when `runDue()` should next be called, or `null` for never. With it, a Durable Object's alarm is left to you. */
  onNextDue?: (at: number | null) => unknown;
}

/** What differs between runtimes. Each entry file supplies one. @internal */
export interface Host {
  /** Loads the WASM module, once. */
  load(): Promise<unknown> | undefined;
  openFile(path: string, state: StoreState): Promise<Driver>;
  /** Opens a file that exists, for a moment. */
  visitFile?(path: string, state: StoreState): Promise<Driver>;
  backUpOf?(driver: Driver): (path: string) => Promise<void>;
}

let host: Host;

/** @internal */
export function useHost(given: Host): void {
  host = given;
}

/**
 * Opens `":memory:"`, a file on Node, Deno or Bun, or a name in the origin's private file system from a browser's
 * dedicated worker, and installs or migrates quaystore's tables there. Unless `shared`, a file has one owner, and a
 * second gets `Locked`.
 */
export async function open(path: string, options?: OpenOptions): Promise<Store> {
  pathText(path);
  if (/^\s*postgres(ql)?:\/\//i.test(path))
    throw invalid('open() is for SQLite; for Postgres, use connect() from "quaystore/postgres"');
  await host.load();
  const state = new StoreState("open", options);
  try {
    if (options?.[VISITING] && host.visitFile)
      return new Store(visit(state, new Engine(await host.visitFile(path, state))));
    const driver = path === ":memory:" ? new BundledDriver() : await host.openFile(path, state);
    return new Store(start(state, new Engine(driver), (engine) => engine.configure(state.settings.pragmas)));
  } catch (error) {
    state.end();
    throw cannotOpen(path, error);
  }
}

/**
 * Puts a store on a database that you have open: one from `node:sqlite`, `bun:sqlite` or better-sqlite3, or a
 * Durable Object's `ctx.storage`. Its writes join whatever transaction is open there, an ORM's included.
 */
export function attach(database: object, options?: AttachOptions): Store {
  if (host.load()) throw invalid("attach() is for Node, Deno, Bun and Durable Objects; use open() or connect() here");
  const { onNextDue, ...rest } = record(options);
  const setAlarm = onNextDue == null ? undefined : callable("onNextDue", onNextDue);
  const { transactionSync, prepare } = Object(database);
  if (typeof transactionSync !== "function" && typeof prepare !== "function") {
    throw invalid(
      "attach() takes a node:sqlite, bun:sqlite or better-sqlite3 database, or a Durable Object's ctx.storage",
    );
  }
  const storage = transactionSync ? (database as DurableStorage) : undefined;
  const state = new StoreState("attach", rest);
  // Each row that it writes is paid for there.
  if (storage) state.settings.monitoring ??= false;
  const engine = storage
    ? new DurableEngine(new DurableObjectDriver(storage))
    : new Engine(new AttachedDriver(database as Connection, false));
  const port = start(state, engine);

  // A manual clock's times mean nothing to a real alarm.
  const ownBell = storage && !state.clock ? bellOf(storage) : undefined;
  const bell: Bell | undefined = setAlarm ? { set: (at: number | null) => setAlarm(at) } : ownBell;
  if (storage && bell?.get) StorageWatch.of(storage).isAlarmOurs = true;
  const alarm = bell && new Alarm(port, bell);
  state.isAlarmDriven = storage !== undefined && alarm !== undefined;
  alarm?.check();
  return new Store(port, alarm);
}

function start(state: StoreState, engine: Engine, configure?: (engine: Engine) => void): LocalPort {
  const port = new LocalPort(state, engine);
  try {
    port.patiently(() => configure?.(engine));
    const { now } = state.caller();
    const warning = engine.install(() => port.patiently(() => engine.migrate()), now);
    if (warning) state.report(warning);
    if (engine.driver.ownsFile) lapseAbandoned(engine, state, now);
    if (engine.driver.isWatched) port.patiently(() => warnOfOldSqlite(engine.driver, state));
    const copy = port.patiently(() => host.backUpOf?.(engine.driver));
    if (copy) port.backUp = oneAtATime((path) => outsideTransactions(port, engine, () => copy(path)));
    return port;
  } catch (error) {
    state.end();
    port.close();
    throw error;
  }
}

/** Unlike `start`, it writes nothing. */
function visit(state: StoreState, engine: Engine): LocalPort {
  const port = new LocalPort(state, engine);
  try {
    port.patiently(() => engine.install(() => engine.refuseIfNotInstalled()));
    return port;
  } catch (error) {
    port.close();
    throw error;
  }
}

/** A store on a full disk can still be read, and the claims lapse by themselves in the end. */
function lapseAbandoned(engine: Engine, state: StoreState, now: number | undefined): void {
  try {
    engine.lapseAbandoned(now);
  } catch (error) {
    state.survived("lapseAbandoned", error);
  }
}

let hasWarnedOfSqlite = false;

function warnOfOldSqlite(driver: Driver, state: StoreState): void {
  if (hasWarnedOfSqlite) return;
  const doubt = doubtAboutSqlite(String(driver.query("SELECT sqlite_version() AS version", [])[0]?.version));
  if (!doubt || driver.query("PRAGMA journal_mode", [])[0]?.journal_mode !== "wal") return;
  hasWarnedOfSqlite = true;
  state.report(doubt);
}

/** One backup's checkpoint would spoil another's copy. */
function oneAtATime(backUp: (path: string) => Promise<void>): (path: string) => Promise<void> {
  let last: Promise<unknown> = Promise.resolve();
  return (path) => {
    const next = last.then(() => backUp(path));
    last = next.catch(() => {});
    return next;
  };
}

async function outsideTransactions(port: LocalPort, engine: Engine, backUp: () => Promise<void>): Promise<void> {
  const giveUpAt = monotonic() + port.state.settings.lockTimeout;
  try {
    while (engine.driver.inTransaction()) await port.whenFree(undefined, giveUpAt);
  } catch (error) {
    throw hasCode(error, "Timeout") ? new QuaystoreError("Busy", `${error.message}; back up once it has ended`) : error;
  }
  await backUp();
}
