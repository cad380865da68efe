// The entry for Node, Deno and Bun.

import { useHost } from "../api/open.js";
import { doubtAboutLinks, doubtAboutNewFile, initSync, isKeywordString } from "../generated/quaystore.js";
import inlined from "../generated/quaystore-inlined.js";
import { AttachedDriver, type Connection, guarded } from "../ports/sqlite/drivers/attached.js";
import { BundledDriver } from "../ports/sqlite/drivers/bundled.js";
import type { Driver } from "../ports/sqlite/drivers/driver.js";
import { Engine } from "../ports/sqlite/engine.js";
import { backUpOf } from "../ports/sqlite/files/backup.js";
import { Buffer, builtin, fs, os, path, process, timers } from "../ports/sqlite/files/builtins.js";
import { DiskFiles } from "../ports/sqlite/files/disk.js";
import { codeOf, tolerating } from "../ports/sqlite/files/errno.js";
import { refuseIfInodeIsOwned, watchIdentity } from "../ports/sqlite/files/identity.js";
import { own } from "../ports/sqlite/files/ownership.js";
import { describe, hasCode, invalid, QuaystoreError } from "../runtime/errors.js";
import { useProcess } from "../runtime/imports.js";
import type { StoreState } from "../runtime/store-state.js";
import { monotonic, sleep, useTurn } from "../runtime/wait.js";
import { nodeProcess } from "./node-process.js";

export * from "../index.js";

/** The file's owner may be another process that is only recovering it. */
const RECOVERY_PATIENCE = 3000;

let isLoaded = false;

// Deno and Bun deliver a long run of messages before any timer, and fake timers would replace `setImmediate`.
useTurn(() => timers.scheduler.yield());
useProcess(nodeProcess(os));

useHost({
  load(): undefined {
    // The module is inside this file, because a server's bundler would leave one beside it behind.
    if (!isLoaded) initSync({ module: Buffer.from(inlined, "base64") });
    isLoaded = true;
  },

  backUpOf,

  async visitFile(given: string, state: StoreState): Promise<Driver> {
    // It is not echoed: a mistyped URL may hold a password.
    if (given.includes("://")) throw invalid("the database is neither a file nor a URL that starts with postgres://");
    const file = locate(given);
    if (!fs.existsSync(file)) throw new QuaystoreError("Database", "it does not exist");
    // Only the runtime's own SQLite can read a file beside other processes.
    return runtimesSqlite() ? openShared(file, state) : openOwned(file, state, true);
  },

  async openFile(given: string, state: StoreState): Promise<Driver> {
    if (isKeywordString(given) && !fs.existsSync(given)) {
      throw invalid('this is a Postgres connection string; use connect() from "quaystore/postgres"');
    }
    try {
      const file = locate(given);
      const isNew = !fs.existsSync(file);
      const driver = await (state.settings.shared ? openShared(file, state) : openOwned(file, state));
      const doubt = isNew ? doubtAboutNewFile(given, file) : doubtAboutLinks(file, fs.statSync(file).nlink);
      if (doubt) state.report(doubt);
      state.feeds.add(watchIdentity(file, (detail) => state.report({ type: "fileLost", name: file, detail })));
      return driver;
    } catch (cause) {
      if (cause instanceof QuaystoreError) throw cause;
      const why = ["EACCES", "EROFS", "EPERM"].includes(codeOf(cause) ?? "")
        ? "it or its folder is read-only; give this user write access to both"
        : JSON.stringify(describe(cause));
      throw new QuaystoreError("Database", why, { cause });
    }
  },
});

/** The path with its links followed, so that every way to a file leads to the same fence. It is never read as a URI. */
function locate(given: string): string {
  let file = path.resolve(given);
  // By hand, because the last link may lead to a file that does not exist yet.
  for (let hops = 0; hops < 40; hops++) {
    const folder = tolerating(["ENOENT"], () => fs.realpathSync(path.dirname(file)));
    if (folder === undefined) throw new QuaystoreError("Database", "its folder does not exist; create it first");
    file = path.join(folder, path.basename(file));
    const found = fs.lstatSync(file, { throwIfNoEntry: false });
    if (found?.isSymbolicLink()) {
      file = path.resolve(folder, fs.readlinkSync(file));
      continue;
    }
    if (found && !found.isFile()) throw new QuaystoreError("Database", "it is a folder or a device; name a file");
    // Native SQLite takes a file of one byte for an empty one, and would write over it.
    if (found?.size === 1) throw new QuaystoreError("Database", "it is not a database");
    if (found) fs.accessSync(file, fs.constants.R_OK | fs.constants.W_OK);
    return file;
  }
  throw new QuaystoreError("Database", "its links lead in a circle");
}

/** The drivers to close if the process exits without closing their stores, so that it leaves ordinary SQLite files. */
const unclosed = new Set<Driver>();

function closeAll(): void {
  for (const driver of unclosed) driver.close();
}

class OwnedDriver extends BundledDriver {
  isClosed = false;

  override close(): void {
    if (!unclosed.delete(this)) return;
    this.isClosed = true;
    if (unclosed.size === 0) process.off("exit", closeAll);
    super.close();
  }
}

async function openOwned(file: string, state: StoreState, isPassing = false): Promise<Driver> {
  const ownership = await own(file, isPassing);
  if (ownership.orphanedWal) {
    const kept = JSON.stringify(ownership.orphanedWal);
    const detail = `${JSON.stringify(file)} was missing, so a new one is made. The old one's last commits are kept in ${kept}: if it was only moved, put that beside it as <its name>-wal, and open it with { shared: true }`;
    state.report({ type: "warning", name: "path", detail });
  }
  const files = new DiskFiles(file, ownership);
  try {
    const driver = new OwnedDriver(files);
    if (unclosed.size === 0) process.on("exit", closeAll);
    unclosed.add(driver);
    return driver;
  } catch (error) {
    files.close();
    throw error;
  }
}

function runtimesSqlite(): (new (file: string) => Connection) | undefined {
  try {
    return process.versions.bun ? builtin("bun:sqlite").Database : builtin("node:sqlite").DatabaseSync;
  } catch {
    return undefined;
  }
}

async function openShared(file: string, state: StoreState): Promise<Driver> {
  const { lockTimeout } = state.settings;
  const Sqlite = runtimesSqlite();
  if (!Sqlite) {
    throw invalid(
      "{ shared: true } needs the runtime's own SQLite: use Node 22.16 or later, Deno or Bun, or attach() a better-sqlite3 database",
    );
  }
  const started = monotonic();
  for (let unexplained = 0; ; await sleep(10)) {
    let opened: { close(): unknown } | undefined;
    try {
      if (isFenced(file)) await recover(file, state);
      else await refuseIfInodeIsOwned(file);
      const connection: Connection = guarded(() => new Sqlite(file));
      opened = connection;
      const driver = new AttachedDriver(connection, true);
      opened = driver;
      // Until a read has made the WAL, another process that saw the fence can put it up again.
      driver.query("PRAGMA schema_version", []);
      return driver;
    } catch (error) {
      opened?.close();
      // Such a fence may be down again by now.
      const patience = isFenced(file) || ++unexplained < 5 ? RECOVERY_PATIENCE : 0;
      if (monotonic() - started >= (hasCode(error, "Busy") ? lockTimeout : patience)) throw error;
    }
  }
}

function isFenced(file: string): boolean {
  return fs.lstatSync(`${file}-wal`, { throwIfNoEntry: false })?.isDirectory() === true;
}

/** Only the bundled SQLite can reach the WAL that a crashed owner left behind its fence. Its claims end too. */
async function recover(file: string, state: StoreState): Promise<void> {
  const engine = new Engine(await openOwned(file, state, true));
  try {
    engine.lapseAbandoned();
  } finally {
    engine.close();
  }
}
