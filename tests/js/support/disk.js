// A disk that misbehaves. It stands between the package's VFS and `node:fs`, for the files in one folder.

import fs from "node:fs";
import path from "node:path";

const SECTOR = 512;
const real = { ...fs };

/** Records every change to the folder's files, and can make calls fall short or fail. */
export class Disk {
  /** `{ kind, file, at?, bytes? }`, in order. A folder's sync has that folder as its `file`. */
  log = [];
  /** Given a call's kind and how many bytes it asks for, gives how many it gets, or throws. */
  interfere = (_kind, length) => length;
  #folder;
  #open = new Map();

  constructor(folder) {
    this.#folder = folder;
    this.#watch("writeSync", (file, descriptor, bytes, from, length, at) => {
      const count = real.writeSync(descriptor, bytes, from, this.interfere("write", length), at);
      this.log.push({ kind: "write", file, at, bytes: Buffer.from(bytes.subarray(from, from + count)) });
      return count;
    });
    this.#watch("readSync", (_file, descriptor, into, from, length, at) =>
      real.readSync(descriptor, into, from, this.interfere("read", length), at),
    );
    this.#watch("ftruncateSync", (file, descriptor, at) => {
      this.interfere("truncate", 0);
      real.ftruncateSync(descriptor, at);
      this.log.push({ kind: "truncate", file, at });
    });
    // The log alone says what is durable, so nothing is really synced.
    this.#watch("fsyncSync", (file) => {
      this.interfere("sync", 0);
      this.log.push({ kind: "sync", file });
    });
    this.#watch("closeSync", (_file, descriptor) => {
      this.#open.delete(descriptor);
      real.closeSync(descriptor);
    });
    fs.openSync = (name, ...rest) => {
      const [file, isNew] = [this.#inside(name), !real.existsSync(name)];
      const descriptor = real.openSync(name, ...rest);
      if (file) this.#open.set(descriptor, file);
      if (file && isNew) this.log.push({ kind: "create", file });
      return descriptor;
    };
    fs.unlinkSync = (name) => {
      real.unlinkSync(name);
      if (this.#inside(name)) this.log.push({ kind: "remove", file: this.#inside(name) });
    };
  }

  #inside(name) {
    const file = path.relative(this.#folder, String(name)) || ".";
    return file.startsWith("..") || file.endsWith("owner") ? undefined : file;
  }

  #watch(method, instead) {
    fs[method] = (descriptor, ...rest) =>
      this.#open.has(descriptor)
        ? instead(this.#open.get(descriptor), descriptor, ...rest)
        : real[method](descriptor, ...rest);
  }

  detach() {
    for (const verb of ["write", "read", "ftruncate", "fsync", "close", "open", "unlink"])
      fs[`${verb}Sync`] = real[`${verb}Sync`];
  }

  /**
   * Writes into `folder` what a power cut after `count` changes would leave. A write is durable once its file is
   * synced, and a file's coming or going once its folder is. `survives()` decides for each sector or change that is not.
   */
  afterPowerCut(count, survives, folder) {
    const changes = this.log.slice(0, count);
    const lastSync = new Map(changes.flatMap(({ kind, file }, index) => (kind === "sync" ? [[file, index]] : [])));
    const [named, current] = [new Map(), new Map()];
    for (const [index, { kind, file, at, bytes }] of changes.entries()) {
      const lands = (synced) => index < (lastSync.get(synced) ?? -1) || survives();
      if (kind === "create") current.set(file, { bytes: Buffer.alloc(0) });
      const content = current.get(file);
      if (kind === "create" && lands(path.dirname(file))) named.set(file, content);
      if (kind === "remove" && lands(path.dirname(file))) named.delete(file);
      if (kind === "truncate" && lands(file)) content.bytes = Buffer.concat([content.bytes], at);
      if (kind !== "write") continue;
      if (at + bytes.length > content.bytes.length && lands(file))
        content.bytes = Buffer.concat([content.bytes], at + bytes.length);
      for (let from = 0; from < bytes.length; ) {
        const to = from + SECTOR - ((at + from) % SECTOR);
        if (at + from < content.bytes.length && lands(file)) bytes.copy(content.bytes, at + from, from, to);
        from = to;
      }
    }
    for (const [file, { bytes }] of named) {
      real.mkdirSync(path.dirname(path.join(folder, file)), { recursive: true });
      real.writeFileSync(path.join(folder, file), bytes);
    }
  }
}
