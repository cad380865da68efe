// This process, on Node, Deno and Bun.

import type { ThisProcess } from "../runtime/imports.js";

interface Deno {
  permissions: { querySync(permission: object): { state: string } };
}

/** `os` is loaded only when the name is needed. */
export function nodeProcess(os: () => { hostname(): string }): ThisProcess {
  const hostName = (): string | undefined => {
    // Without the permission, Deno would stop the program to ask for it.
    const deno: Deno | undefined = Reflect.get(globalThis, "Deno");
    const isRefused = deno && deno.permissions.querySync({ name: "sys", kind: "hostname" }).state !== "granted";
    return isRefused ? undefined : os().hostname();
  };
  return { hostName, id: globalThis.process.pid };
}
