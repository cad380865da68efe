import { AttachedDriver, type Connection } from "../ports/sqlite/drivers/attached.js";
import { BundledDriver } from "../ports/sqlite/drivers/bundled.js";
import type { Driver } from "../ports/sqlite/drivers/driver.js";
import { DurableObjectDriver, type DurableStorage } from "../ports/sqlite/drivers/durable-object.js";
import { Engine } from "../ports/sqlite/engine.js";
import { LocalPort } from "../ports/sqlite/local-port.js";
import { callable, record } from "../runtime/encode.js";
import { cannotOpen, invalid } from "../runtime/errors.js";
import { type Settings, type StoreOptions, StoreState } from "../runtime/store-state.js";
import { Alarm } from "./alarm.js";
import { Store } from "./store.js";

/** The options of `open`. */
export interface OpenOptions extends StoreOptions {
  /** What a commit survives: a crash of the process (the default), or with `full`, a power cut too. */
  durability?: "normal" | "full";
  /** Uses the runtime's own SQLite, so that other processes can have the file open too. */
  shared?: boolean;
}

/** The options of `attach`. */
export interface AttachOptions extends StoreOptions {
  /** Told when `runDue()` should next be called, or `null` for never. With it, a Durable Object's alarm is left to you. */
  onNextDue?: (at: number | null) => unknown;
}

/** What differs between runtimes. Each entry file supplies one. @internal */
export interface Host {
  /** Loads the WASM module, once. */
  load(): Promise<unknown> | undefined;
  openFile(path: string, settings: Settings): Promise<Driver>;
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
  if (typeof path !== "string" || path === "" || path.includes("\0") || !path.isWellFormed()) {
    throw invalid('the path must be a file\'s name, or ":memory:"');
  }
  if (/^postgres(ql)?:\/\//i.test(path))
    throw invalid('open() is for SQLite; for Postgres, use connect() from "quaystore/postgres"');
  await host.load();
  const state = new StoreState("open", options);
  try {
    const driver = path === ":memory:" ? new BundledDriver() : await host.openFile(path, state.settings);
    return new Store(start(state, driver, (engine) => engine.configure(state.settings.pragmas)));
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
  const port = start(
    state,
    storage ? new DurableObjectDriver(storage) : new AttachedDriver(database as Connection, false),
  );

  // A manual clock's times mean nothing to a real alarm.
  const set = setAlarm ?? (storage && !state.clock ? alarmOf(storage) : undefined);
  const alarm = set && new Alarm(port, set);
  state.isAlarmDriven = storage !== undefined && alarm !== undefined;
  alarm?.check();
  return new Store(port, alarm);
}

function alarmOf(storage: DurableStorage): (at: number | null) => Promise<void> {
  // An alarm must be after the epoch.
  return (at) => (at === null ? storage.deleteAlarm() : storage.setAlarm(Math.max(at, 1)));
}

function start(state: StoreState, driver: Driver, configure?: (engine: Engine) => void): LocalPort {
  const engine = new Engine(driver);
  const port = new LocalPort(state, engine);
  try {
    port.patiently(() => configure?.(engine));
    const { now } = state.caller();
    const warning = engine.install(() => port.patiently(() => engine.migrate()), now);
    if (warning) state.report(warning);
    if (driver.ownsFile) lapseAbandoned(engine, state, now);
    return port;
  } catch (error) {
    state.end();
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
