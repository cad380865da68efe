// Copying one snapshot of a database while it is in use.

import { describe, hasCode, QuaystoreError } from "../../../runtime/errors.js";
import { AttachedDriver, type Connection } from "../drivers/attached.js";
import type { BundledDriver } from "../drivers/bundled.js";
import type { Driver } from "../drivers/driver.js";
import { builtin, fs, path } from "./builtins.js";
import { DiskFiles, syncFolder } from "./disk.js";
import { tolerating } from "./errno.js";
import { identityOf } from "./identity.js";

/** Writes a copy to a new file, and gives the original's permissions if that is a file. */
type Copier = (copy: string) => Promise<number | undefined>;

/** Gives the function that backs up a database which has just been opened. */
export function backUpOf(driver: Driver): (path: string) => Promise<void> {
  if (!(driver instanceof AttachedDriver))
    return (path) => backUp((copy) => copyBundled(driver as BundledDriver, copy), path);
  const file = String(driver.query("PRAGMA database_list", [])[0]?.file ?? "");
  const identityNow = (): string | undefined => (file === "" ? undefined : identityOf(file));
  const opened = identityNow();
  // Only the open connection still leads to a file that has been deleted or replaced.
  const fileIfInPlace = (): string | undefined => (opened !== undefined && identityNow() === opened ? file : undefined);
  return (path) => backUp((copy) => copyAttached(driver, fileIfInPlace(), copy), path);
}

/** Builds the copy beside `given`, and gives it that name only once it is whole and on disk. */
async function backUp(copier: Copier, given: string): Promise<void> {
  const target = path.resolve(given);
  let scratch: string | undefined;
  try {
    refuseIfTaken(target);
    // A folder, so that SQLite's side files go with it.
    scratch = tolerating(["ENOENT"], () => fs.mkdtempSync(path.join(path.dirname(target), ".quaystore-backup-")));
    if (scratch === undefined) throw new Error("its folder does not exist; create it first");
    const copy = path.join(scratch, "copy");
    const mode = await copier(copy);
    const handle = await fs.promises.open(copy, "r+");
    await handle.sync().finally(() => handle.close());
    fs.chmodSync(copy, (mode ?? 0o600) & 0o777);
    refuseIfTaken(target);
    fs.renameSync(copy, target);
    syncFolder(path.dirname(target));
  } catch (cause) {
    if (hasCode(cause, "Closed") || hasCode(cause, "Busy")) throw cause;
    throw new QuaystoreError("Database", `cannot back up to ${JSON.stringify(given)}: ${describe(cause)}`, { cause });
  } finally {
    if (scratch) fs.rmSync(scratch, { recursive: true, force: true });
  }
}

/** SQLite would replay another database's leftover log into the copy. */
function refuseIfTaken(target: string): void {
  for (const name of [target, `${target}-wal`, `${target}-journal`]) {
    if (fs.lstatSync(name, { throwIfNoEntry: false }))
      throw new Error(`${JSON.stringify(name)} exists; choose another name`);
  }
}

function pragma(driver: Driver, name: string): unknown {
  return Object.values(driver.query(`PRAGMA ${name}`, [])[0] ?? {})[0];
}

async function copyBundled(driver: BundledDriver, copy: string): Promise<number | undefined> {
  const { files } = driver;
  if (files instanceof DiskFiles && pragma(driver, "journal_mode") === "wal") {
    // With checkpoints off, commits go to the WAL alone, and the file stays one snapshot.
    const checkpointEvery = Number(pragma(driver, "wal_autocheckpoint"));
    driver.script("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA wal_autocheckpoint = 0");
    try {
      await files.copyTo(copy);
    } finally {
      if (files.isOpen) driver.script(`PRAGMA wal_autocheckpoint = ${checkpointEvery}`);
    }
  } else {
    const into = new DiskFiles(copy, { fence: path.dirname(copy), isInPlace: () => true, release() {} });
    try {
      driver.vacuumInto(into);
    } finally {
      into.close();
    }
  }
  return files instanceof DiskFiles ? files.mode : undefined;
}

/** A connection of better-sqlite3 or node:sqlite. */
interface Reader extends Connection {
  backup?(file: string): Promise<unknown>;
}

/** Only SQLite may open the file: our closing it would drop its locks. */
async function copyAttached(
  driver: AttachedDriver,
  file: string | undefined,
  copy: string,
): Promise<number | undefined> {
  const mode = file === undefined ? undefined : fs.statSync(file).mode;
  const copyInSteps = stepwiseCopier(driver.connection);
  // Without a WAL, a second connection's snapshot would hold up this thread's own writes.
  if (file === undefined || !copyInSteps || pragma(driver, "journal_mode") !== "wal") {
    driver.query("VACUUM INTO ?", [copy]);
    return mode;
  }
  const reader = new (driver.connection.constructor as new (file: string) => Reader)(file);
  try {
    // One snapshot for all the steps. Without it, each commit elsewhere would restart the copy.
    reader.exec("PRAGMA busy_timeout = 5000; BEGIN; SELECT count(*) FROM sqlite_master");
    await copyInSteps(reader, copy);
  } finally {
    reader.close();
  }
  return mode;
}

/** SQLite's backup API, which bun:sqlite lacks. */
function stepwiseCopier(connection: Reader): ((reader: Reader, copy: string) => unknown) | undefined {
  if (connection.backup) return (reader, copy) => reader.backup?.(copy);
  return "isTransaction" in connection ? builtin("node:sqlite").backup : undefined;
}
