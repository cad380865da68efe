// `quaystore/postgres` on Node, Deno and Bun.

import fs from "node:fs";
import timers from "node:timers/promises";
import tls from "node:tls";
import { environment } from "./node-environment.js";
import { usePostgresHost } from "../api/connect-postgres.js";
import { initSync } from "../generated/postgres.js";
import { importPg } from "../ports/postgres/drivers/import-pg.js";
import { useTurn } from "../runtime/wait.js";

export * from "../postgres.js";

let isLoaded = false;

useTurn(() => timers.scheduler.yield());

usePostgresHost({
  load(): void {
    if (!isLoaded) initSync({ module: fs.readFileSync(new URL("../generated/postgres_bg.wasm", import.meta.url)) });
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
