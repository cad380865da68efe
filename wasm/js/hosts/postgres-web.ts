// `quaystore/postgres` in browsers, where it runs on PGlite.

import { usePostgresHost } from "../api/connect-postgres.js";
import init from "../generated/postgres.js";
import { loadedOnce } from "../runtime/loaded-once.js";

export * from "../postgres.js";

// Bundlers know this form, and copy the file.
usePostgresHost({
  load: loadedOnce(() => init({ module_or_path: new URL("../generated/postgres_bg.wasm", import.meta.url) })),
});
