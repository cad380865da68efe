// A database's files on Node, Deno and Bun.

import type { FileIndex, Files } from "../drivers/bundled.js";
import { fs, path, process } from "./builtins.js";
import { codeOf, type Ownership, tolerating } from "./ownership.js";

const { O_RDWR, O_CREAT } = fs.constants;

function syncFolder(folder: string): void {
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
      const mode = file === 0 ? 0o644 : fs.fstatSync(this.#created(0)).mode & 0o777;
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
    for (let done = 0; done < bytes.length; ) {
      const count = fs.writeSync(descriptor, bytes, done, bytes.length - done, at + done);
      if (count === 0) throw Object.assign(new Error("the disk took no bytes"), { code: "ENOSPC" });
      done += count;
    }
  }

  truncate(file: FileIndex, size: number): void {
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
    this.#close(file);
    if (tolerating(["ENOENT"], () => fs.unlinkSync(this.#paths[file]) ?? true)) syncFolder(this.#ownership.fence);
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
