// The entry for Cloudflare Workers, where WASM must be imported as a module rather than compiled from bytes.

import { useHost } from "../api/open.js";
import { initSync } from "../generated/quaystore.js";
// @ts-expect-error: the runtime gives a compiled `WebAssembly.Module`.
import module from "../generated/quaystore_bg.wasm";
import { invalid } from "../runtime/errors.js";

export * from "../index.js";

useHost({
  load(): undefined {
    initSync({ module });
  },

  openFile(): never {
    throw invalid(
      'a worker has no files; use attach(ctx.storage) in a SQLite-backed Durable Object, or open(":memory:")',
    );
  },
});
