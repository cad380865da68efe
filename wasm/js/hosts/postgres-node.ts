// `quaystore/postgres` on Node, Deno and Bun.

import { Buffer } from "node:buffer";
import fs from "node:fs";
import os from "node:os";
import timers from "node:timers/promises";
import tls from "node:tls";
import { usePostgresHost } from "../api/connect-postgres.js";
import { initSync } from "../generated/postgres.js";
import inlined from "../generated/postgres-inlined.js";
import { importPg } from "../ports/postgres/drivers/import-pg.js";
import { useProcess } from "../runtime/imports.js";
import { useTurn } from "../runtime/wait.js";
import { environment } from "./node-environment.js";
import { nodeProcess } from "./node-process.js";

export * from "../postgres.js";

let isLoaded = false;

useTurn(() => timers.scheduler.yield());
useProcess(nodeProcess(() => os));

usePostgresHost({
  load(): void {
    // The module is inside this file, because a server's bundler would leave one beside it behind.
    if (!isLoaded) initSync({ module: Buffer.from(inlined, "base64") });
    isLoaded = true;
  },
  sockets: {
    importPg,
    hasProcess: true,
    environment,
    readFile: (path) => fs.promises.readFile(path, "utf8"),
    checkName: tls.checkServerIdentity,
  },
});
