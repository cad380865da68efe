// Being a file's only user, on runtimes that have no `fcntl` lock.
//
// The fence keeps native SQLite out: while we have the file, `<db>-wal` is a folder, which it cannot open. The real
// WAL lives inside. Among ourselves, each contender listens on a socket in that folder and then probes the others, so
// of any two at least one sees the other. The crate takes part too, when it recovers a dead owner's file.

import type { Server } from "node:net";
import { QuaystoreError } from "../../../runtime/errors.js";
import { sleep } from "../../../runtime/wait.js";
import { crypto, fs, os, path, process } from "./builtins.js";
import { codeOf, tolerating } from "./errno.js";
import { ownInode, refuseIfInodeIsOwned } from "./identity.js";
import { isDead, listen } from "./sockets.js";

/** macOS allows 104 bytes, and Node 20 cuts a longer path without a word. */
const LONGEST_SOCKET_FOLDER = 60;
const OWNER_FILE = "owner";
/** Where the crate recovers the file. It is left if that is cut off, and holds only links. */
const RECOVERY_FOLDER = "recovery";
const ROUNDS = 40;
/** How many times to look again, 10 ms apart, at a file that another SQLite program has open. */
const LOOKS_FOR_A_VISITOR = 100;

/** Not a secret, so it does without `crypto`, which is slow to load. */
const shortId = (): string => Math.floor(Math.random() * 2 ** 48).toString(16);

const byteLength = (text: string): number => new TextEncoder().encode(text).length;

function locked(file: string, why: string): QuaystoreError {
  return new QuaystoreError("Locked", `${JSON.stringify(file)} ${why}`);
}

const TO_SHARE = "Close it there first, or have every process open it with { shared: true } or attach()";

const TO_RELOAD =
  'If its module was loaded again, keep the store on globalThis, as the manual shows under "Hot reload"';

export interface Ownership {
  /** The folder that the WAL and the journal go in. */
  fence: string;
  /** Whether that path still leads to our folder. It may have been moved, and another owner's made in its place. */
  isInPlace(): boolean;
  /** Where a WAL was put that was found without its database. */
  orphanedWal?: string | undefined;
  /** Lets go. The fence stays if a WAL is left in it, for the next owner to recover. */
  release(): void;
}

/**
 * Takes `file`, whose path has no links in it, or throws `Locked`. One who `isPassing` only recovers it, and so does
 * not say that it is the owner, which would make others give up at once.
 */
export async function own(file: string, isPassing = false): Promise<Ownership> {
  const fence = `${file}-wal`;
  for (let round = 1; ; round++) {
    await raiseFence(file, fence);
    const name = `${process.pid}-${shortId()}`;
    let server: Server | undefined;
    const socket = path.join(fence, `${name}.sock`);
    // Windows has no socket there, and does not let the folder be moved.
    const isInPlace = (): boolean => process.platform === "win32" || fs.existsSync(socket);
    let isOwner = false;
    let releaseInode = (): void => {};
    const release = (): void => {
      releaseInode();
      if (isOwner && isInPlace()) unlink(path.join(fence, OWNER_FILE));
      unlink(socket);
      server?.close();
      tolerating(["ENOTEMPTY", "EEXIST", "ENOENT", "ENOTDIR"], () => fs.rmdirSync(fence));
    };
    try {
      const rivals = await contend(file, fence, name, (listening) => {
        server = listening;
      });
      if (rivals.length === 0) {
        await refuseIfNativeUse(file);
        // It must exist to have an inode.
        const orphanedWal = fs.existsSync(file) ? undefined : create(file, fence);
        if (isPassing) await refuseIfInodeIsOwned(file);
        else releaseInode = await ownInode(file);
        isOwner = true;
        fs.rmSync(path.join(fence, RECOVERY_FOLDER), { recursive: true, force: true });
        if (!isPassing) fs.writeFileSync(path.join(fence, OWNER_FILE), name);
        return { fence, isInPlace, orphanedWal, release };
      }
      const owner = tolerating(["ENOENT"], () => fs.readFileSync(path.join(fence, OWNER_FILE), "utf8")) ?? "";
      if (rivals.includes(owner) || round >= ROUNDS) {
        const pid = Number.parseInt(rivals.includes(owner) ? owner : String(rivals[0]), 10);
        if (pid === process.pid) throw locked(file, `is open in this very process ${pid}. ${TO_RELOAD}. ${TO_SHARE}`);
        throw locked(file, `is open in process ${pid}. ${TO_SHARE}`);
      }
    } catch (error) {
      // The last owner may have taken the fence down while we were coming in. libuv reports that as EACCES.
      const fenceWentDown = ["ENOENT", "ENOTDIR", "EACCES"].includes(codeOf(error) ?? "") && round < ROUNDS;
      if (!fenceWentDown) {
        tolerating(["EACCES", "ENOTDIR"], release);
        throw error;
      }
    }
    tolerating(["EACCES", "ENOTDIR"], release);
    // Two contenders saw each other and both backed off.
    await sleep(Math.random() * 5 * round);
  }
}

/** After `rmSync` on a socket, Node's module loader stops following links. */
function unlink(name: string): void {
  tolerating(["ENOENT"], () => fs.unlinkSync(name));
}

/** SQLite would delete a WAL that it found, and the file that it belongs to may only have been moved. */
function create(file: string, fence: string): string | undefined {
  const wal = path.join(fence, "wal");
  const aside = `${file}-orphaned-wal`;
  const hasWal = Boolean(fs.statSync(wal, { throwIfNoEntry: false })?.size);
  if (hasWal) fs.renameSync(wal, aside);
  fs.closeSync(fs.openSync(file, "a", 0o644));
  return hasWal ? aside : undefined;
}

/** The `dashboard` command has the file for a moment at a time, so one that is in use is waited for a little. */
async function raiseFence(file: string, fence: string): Promise<void> {
  for (let look = 1; ; look++) {
    tolerating(["EEXIST"], () => fs.mkdirSync(fence));
    if (fs.lstatSync(fence, { throwIfNoEntry: false })?.isDirectory() !== false) return;
    if (look === LOOKS_FOR_A_VISITOR) throw locked(file, nativeHolder(file) ?? leftBehind(fence));
    await sleep(10);
  }
}

/**
 * A connection in rollback-journal mode has no WAL. While idle it is harmless: its next read meets the fence. One that
 * has just met the fence, or deleted its WAL, is about to let go.
 */
async function refuseIfNativeUse(file: string): Promise<void> {
  const journal = `${file}-journal`;
  for (let look = 1; look < LOOKS_FOR_A_VISITOR && nativeHolder(file); look++) await sleep(10);
  const why = nativeHolder(file) ?? (startsWithMagic(journal) ? leftBehind(journal) : undefined);
  if (why) throw locked(file, why);
}

/** A journal that is kept between transactions has its header zeroed. One in mid-transaction may too, but has a holder. */
function startsWithMagic(journal: string): boolean {
  const descriptor = tolerating(["ENOENT"], () => fs.openSync(journal, "r"));
  if (descriptor === undefined) return false;
  const first = new Uint8Array(1);
  fs.readSync(descriptor, first);
  fs.closeSync(descriptor);
  return first[0] !== 0 || (process.platform !== "linux" && fs.statSync(journal).size > 0);
}

function leftBehind(sidecar: string): string {
  return (
    `is open in another SQLite program, or was when that program died. ${TO_SHARE}. If it died, open the file once ` +
    `with { shared: true } or query it with the sqlite3 shell, which recovers it. Do not delete ${JSON.stringify(sidecar)}`
  );
}

/** Linux lists the holders of `fcntl` locks. Elsewhere, and without the right to look, only sidecar files tell. */
function nativeHolder(file: string): string | undefined {
  try {
    const { dev, ino } = fs.statSync(file, { bigint: true });
    const hex = (part: bigint): string => part.toString(16).padStart(2, "0");
    const identity = `${hex((dev >> 8n) & 0xfffn)}:${hex((dev & 0xffn) | ((dev >> 12n) & 0xfff00n))}:${ino}`;
    const pid = new RegExp(`(?:POSIX|OFDLCK) +\\w+ +\\w+ +(-?\\d+) ${identity} `).exec(
      fs.readFileSync("/proc/locks", "utf8"),
    )?.[1];
    return pid && `is open in another SQLite program, process ${pid}. ${TO_SHARE}`;
  } catch {
    return undefined;
  }
}

/** Starts listening as `name`, and gives the names of the other live contenders. */
async function contend(file: string, fence: string, name: string, keep: (server: Server) => void): Promise<string[]> {
  if (process.platform === "win32") {
    // Only one server can have a pipe's name, so listening is winning.
    const pipe = `\\\\.\\pipe\\quaystore-${crypto().createHash("sha256").update(file.toLowerCase()).digest("hex")}`;
    try {
      keep(await listen(pipe));
      return [];
    } catch (error) {
      if (codeOf(error) !== "EADDRINUSE") throw error;
      return [fs.readFileSync(path.join(fence, OWNER_FILE), "utf8")];
    }
  }
  return await throughShortPath(fence, async (folder) => {
    // Under its final name a socket is always listening, so a refusal there means that its process is gone.
    keep(await listen(path.join(folder, `${name}.new`)));
    fs.renameSync(path.join(fence, `${name}.new`), path.join(fence, `${name}.sock`));
    const rivals = [];
    for (const entry of fs.readdirSync(fence)) {
      if (!/\.(sock|new)$/.test(entry) || entry === `${name}.sock`) continue;
      if (await isDead(path.join(folder, entry))) unlink(path.join(fence, entry));
      else rivals.push(path.parse(entry).name);
    }
    return rivals;
  });
}

async function throughShortPath<T>(fence: string, use: (folder: string) => Promise<T>): Promise<T> {
  if (byteLength(fence) <= LONGEST_SOCKET_FOLDER) return await use(fence);
  const temporary = byteLength(os().tmpdir()) <= LONGEST_SOCKET_FOLDER - 15 ? os().tmpdir() : "/tmp";
  const link = path.join(temporary, `qs${shortId()}`);
  fs.symlinkSync(fence, link);
  try {
    return await use(link);
  } finally {
    fs.unlinkSync(link);
  }
}
