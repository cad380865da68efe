// A database's files on Node, Deno and Bun.

import { closed } from "../../../runtime/errors.js";
import type { FileIndex, Files } from "../drivers/bundled.js";
import { fs, path, process } from "./builtins.js";
import { codeOf, tolerating } from "./errno.js";
import type { Ownership } from "./ownership.js";

const { O_RDWR, O_CREAT } = fs.constants;

const COPY_BYTES = 1 << 20;

export function syncFolder(folder: string): void {
  // Windows cannot open a folder, and needs no such sync.
  if (process.platform === "win32") return;
  const descriptor = fs.openSync(folder, "r");
  try {
    tolerating(["EINVAL", "ENOTSUP"], () => fs.fsyncSync(descriptor));
  } finally {
    fs.closeSync(descriptor);
  }
}

export class DiskFiles implements Files {
  readonly #paths: [string, string, string];
  readonly #descriptors: (number | undefined)[] = [];
  readonly #ownership: Ownership;
  /** How often the database file itself has been changed. */
  #changes = 0;

  constructor(file: string, ownership: Ownership) {
    this.#paths = [file, path.join(ownership.fence, "wal"), path.join(ownership.fence, "journal")];
    this.#ownership = ownership;
    try {
      this.#created(0);
      // The fence holds the WAL, so it must outlast a power cut as surely as the database does.
      syncFolder(path.dirname(file));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  #existing(file: FileIndex): number | undefined {
    this.#descriptors[file] ??= tolerating(["ENOENT"], () => fs.openSync(this.#paths[file], O_RDWR));
    return this.#descriptors[file];
  }

  #created(file: FileIndex): number {
    let descriptor = this.#existing(file);
    if (descriptor === undefined) {
      // The WAL holds the same data as the database, so no more people may read it.
      const mode = file === 0 ? 0o644 : this.mode;
      descriptor = fs.openSync(this.#paths[file], O_RDWR | O_CREAT, mode);
      syncFolder(path.dirname(this.#paths[file]));
      this.#descriptors[file] = descriptor;
    }
    return descriptor;
  }

  read(file: FileIndex, into: Uint8Array, at: number): number {
    const descriptor = this.#existing(file);
    let done = 0;
    while (descriptor !== undefined && done < into.length) {
      const count = fs.readSync(descriptor, into, done, into.length - done, at + done);
      if (count === 0) break;
      done += count;
    }
    return done;
  }

  write(file: FileIndex, bytes: Uint8Array, at: number): void {
    const descriptor = this.#created(file);
    if (file === 0) this.#changes++;
    for (let done = 0; done < bytes.length; ) {
      const count = fs.writeSync(descriptor, bytes, done, bytes.length - done, at + done);
      if (count === 0) throw Object.assign(new Error("the disk took no bytes"), { code: "ENOSPC" });
      done += count;
    }
  }

  truncate(file: FileIndex, size: number): void {
    if (file === 0) this.#changes++;
    fs.ftruncateSync(this.#created(file), size);
  }

  sync(file: FileIndex): void {
    fs.fsyncSync(this.#created(file));
  }

  size(file: FileIndex): number {
    const descriptor = this.#existing(file);
    return descriptor === undefined ? 0 : fs.fstatSync(descriptor).size;
  }

  remove(file: FileIndex): void {
    if (!this.#ownership.isInPlace()) {
      // The path may lead to another owner's file by now.
      if (this.#descriptors[file] !== undefined) this.truncate(file, 0);
      return;
    }
    this.#close(file);
    if (tolerating(["ENOENT"], () => fs.unlinkSync(this.#paths[file]) ?? true)) syncFolder(this.#ownership.fence);
  }

  get isOpen(): boolean {
    return this.#descriptors[0] !== undefined;
  }

  /** The database file's permissions. */
  get mode(): number {
    return fs.fstatSync(this.#created(0)).mode & 0o777;
  }

  /** Copies the database file, letting the event loop turn. It fails if the file changes meanwhile. */
  async copyTo(target: string): Promise<void> {
    const changes = this.#changes;
    const piece = new Uint8Array(COPY_BYTES);
    const copy = await fs.promises.open(target, "wx");
    try {
      for (let at = 0; ; at += piece.length) {
        if (!this.isOpen) throw closed();
        if (this.#changes !== changes) throw new Error("a checkpoint changed the file meanwhile; try again");
        const count = this.read(0, piece, at);
        if (count === 0) return;
        await copy.appendFile(piece.subarray(0, count));
      }
    } finally {
      await copy.close();
    }
  }

  isFull(thrown: unknown): boolean {
    return ["ENOSPC", "EDQUOT", "EFBIG"].includes(codeOf(thrown) ?? "");
  }

  close(): void {
    for (const file of [0, 1, 2] as const) {
      // SQLite takes an empty one for absent, and so never removes it.
      if (file > 0 && fs.statSync(this.#paths[file], { throwIfNoEntry: false })?.size === 0) this.remove(file);
      this.#close(file);
    }
    this.#ownership.release();
  }

  #close(file: FileIndex): void {
    const descriptor = this.#descriptors[file];
    this.#descriptors[file] = undefined;
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}
