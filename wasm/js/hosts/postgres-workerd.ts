// `quaystore/postgres` in Cloudflare Workers.

import { usePostgresHost } from "../api/connect-postgres.js";
import { initSync } from "../generated/postgres.js";
// @ts-expect-error: the runtime gives a compiled `WebAssembly.Module`.
import module from "../generated/postgres_bg.wasm";
import { importPg } from "../ports/postgres/drivers/import-pg.js";

export * from "../postgres.js";

usePostgresHost({
  load: () => initSync({ module }),
  sockets: {
    importPg,
    hasProcess: false,
    environment: {
      variable: (name) => globalThis.process?.env[name],
      bytesOf: () => undefined,
      isPrivate: () => false,
      user: () => undefined,
      home: () => undefined,
      isWindows: false,
    },
    readFile: () => Promise.reject(new Error("a worker has no files")),
  },
});
