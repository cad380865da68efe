// A database's files in a browser's origin private file system.

import { describe, invalid, QuaystoreError } from "../../../runtime/errors.js";
import { monotonic, sleep } from "../../../runtime/wait.js";
import type { FileIndex, Files } from "../drivers/bundled.js";

/** `FileSystemSyncAccessHandle`. While one is open, the browser lets nobody else have the file. */
interface Handle {
  read(into: Uint8Array, options: { at: number }): number;
  write(bytes: Uint8Array, options: { at: number }): number;
  truncate(size: number): void;
  flush(): void;
  getSize(): number;
  close(): void;
}

/** Handles can only be had asynchronously, so all three are opened at the start, and removing a file empties it. */
class OpfsFiles implements Files {
  readonly #handles: Record<FileIndex, Handle>;

  constructor(handles: Handle[]) {
    this.#handles = handles as [Handle, Handle, Handle];
  }

  read(file: FileIndex, into: Uint8Array, at: number): number {
    return this.#handles[file].read(into, { at });
  }

  write(file: FileIndex, bytes: Uint8Array, at: number): void {
    if (this.#handles[file].write(bytes, { at }) !== bytes.length) {
      throw new DOMException("the origin's storage quota is used up", "QuotaExceededError");
    }
  }

  truncate(file: FileIndex, size: number): void {
    this.#handles[file].truncate(size);
  }

  sync(file: FileIndex): void {
    this.#handles[file].flush();
  }

  size(file: FileIndex): number {
    return this.#handles[file].getSize();
  }

  remove(file: FileIndex): void {
    this.truncate(file, 0);
    this.sync(file);
  }

  isFull(thrown: unknown): boolean {
    return (thrown as Error | undefined)?.name === "QuotaExceededError";
  }

  close(): void {
    for (const handle of Object.values(this.#handles)) handle.close();
  }
}

/** What a file that somebody holds is refused with: by the standard, and by Safari. */
const HELD = ["NoModificationAllowedError", "InvalidStateError"];

/** Opens `name`, waiting up to `patience` for an owner that is on its way out. */
export async function openOpfs(name: string, patience: number): Promise<Files> {
  if (typeof document !== "undefined") {
    throw invalid(
      'a page cannot open a file itself; use connect() from "quaystore/browser", or call open() in a dedicated worker',
    );
  }
  if (!globalThis.FileSystemFileHandle || !("createSyncAccessHandle" in FileSystemFileHandle.prototype)) {
    throw new QuaystoreError("Database", "there is no OPFS here; it needs a dedicated worker on HTTPS or localhost");
  }
  for (const giveUpAt = monotonic() + patience; ; await sleep(25)) {
    const handles: Handle[] = [];
    try {
      const root = await (await navigator.storage.getDirectory()).getDirectoryHandle("quaystore", { create: true });
      const folder = await root.getDirectoryHandle(encodeURIComponent(name).replaceAll(".", "%2E"), { create: true });
      for (const file of ["db", "db-wal", "db-journal"]) {
        const entry = await folder.getFileHandle(file, { create: true });
        handles.push(
          await (entry as unknown as { createSyncAccessHandle(): Promise<Handle> }).createSyncAccessHandle(),
        );
      }
      return new OpfsFiles(handles);
    } catch (cause) {
      for (const handle of handles) handle.close();
      if (!HELD.includes((cause as Error).name)) {
        throw new QuaystoreError("Database", `OPFS refused: ${JSON.stringify(describe(cause))}`, { cause });
      }
      if (monotonic() >= giveUpAt) {
        const message = `${JSON.stringify(name)} is open in another tab or worker; close it there, or use connect() in all of them`;
        throw new QuaystoreError("Locked", message, { cause });
      }
    }
  }
}
