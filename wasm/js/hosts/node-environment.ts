// This process's variables and files, as libpq would see them.

import fs from "node:fs";
import os from "node:os";
import process from "node:process";
import type { Environment } from "../ports/postgres/drivers/address.js";

/** Deno may lack the permission, and a container's user may have no name. */
function ifPossible<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export const environment: Environment = {
  variable: (name) => ifPossible(() => process.env[name]),
  bytesOf: (path) => ifPossible(() => (fs.statSync(path).isFile() ? fs.readFileSync(path) : undefined)),
  isPrivate: (path) => ifPossible(() => (fs.statSync(path).mode & 0o077) === 0) ?? false,
  user: () => ifPossible(() => os.userInfo().username),
  home: () => ifPossible(() => os.homedir()),
  isWindows: process.platform === "win32",
};
