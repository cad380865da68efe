// A file as such, whatever it is called.
//
// The fence goes by a file's name, so a hard link or a rename would get round it. On Linux an owner therefore also
// listens on abstract sockets that are named for the file's device and inode.

import type { Server } from "node:net";
import { inodeSocketNames, openUnderAnotherName } from "../../../generated/quaystore.js";
import { builtin, fs, process } from "./builtins.js";
import { codeOf } from "./errno.js";
import { isDead, listen } from "./sockets.js";

const CHECK_EVERY = 250;

function addressesOf(file: string): string[] {
  const found = process.platform === "linux" && fs.statSync(file, { bigint: true, throwIfNoEntry: false });
  return found ? inodeSocketNames(found.dev, found.ino).map((name) => `\0${name}`) : [];
}

/** Takes the file under all its names, or throws `Locked`. Gives the function that lets go. */
export async function ownInode(file: string): Promise<() => void> {
  const servers: Server[] = [];
  const release = (): void => {
    for (const server of servers) server.close();
  };
  for (const address of addressesOf(file)) {
    try {
      servers.push(await listen(address));
    } catch (error) {
      // A sandbox may have no abstract sockets, and the fence still stands.
      if (codeOf(error) !== "EADDRINUSE") continue;
      release();
      throw openUnderAnotherName(file);
    }
  }
  return release;
}

/** Throws `Locked` if the file has an owner. */
export async function refuseIfInodeIsOwned(file: string): Promise<void> {
  for (const address of addressesOf(file)) {
    if (!(await isDead(address))) throw openUnderAnotherName(file);
  }
}

export function identityOf(file: string): string | undefined {
  const found = fs.statSync(file, { bigint: true, throwIfNoEntry: false });
  return found && `${found.dev} ${found.ino}`;
}

/** Calls `onLost` once if `file` comes to be deleted or replaced. Gives the function that looks a last time, and stops. */
export function watchIdentity(file: string, onLost: (fate: "deleted" | "replaced") => void): () => void {
  const opened = identityOf(file);
  let isLost = false;
  const look = (): void => {
    if (isLost) return;
    try {
      const now = identityOf(file);
      if (now === opened) return;
      isLost = true;
      onLost(now === undefined ? "deleted" : "replaced");
    } catch {
      // A folder that cannot be read says nothing of the file.
    }
  };
  // Not the global one: a test that runs all of its fake timers would never come to their end.
  const timers: typeof import("node:timers") = builtin("node:timers");
  const timer = timers.setInterval(look, CHECK_EVERY).unref();
  return () => {
    timers.clearInterval(timer);
    look();
  };
}
