// Loading the WASM module over the network, on first use.

import init from "../generated/quaystore.js";
import { describe, QuaystoreError } from "./errors.js";

let loading: Promise<unknown> | undefined;

export function fetchModule(): Promise<unknown> {
  // Bundlers know this form, and copy the file.
  loading ??= init({ module_or_path: new URL("../generated/quaystore_bg.wasm", import.meta.url) }).catch((cause) => {
    loading = undefined;
    throw new QuaystoreError("Database", `quaystore's WASM module did not load: ${describe(cause)}`, { cause });
  });
  return loading;
}
