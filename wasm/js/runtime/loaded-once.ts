import { describe, QuaystoreError } from "./errors.js";

/** Gives a function that loads a WASM module on first use, and again only after a failure. */
export function loadedOnce(load: () => Promise<unknown>): () => Promise<unknown> {
  let loading: Promise<unknown> | undefined;
  return () => {
    loading ??= load().catch((cause) => {
      loading = undefined;
      throw new QuaystoreError("Database", `quaystore's WASM module did not load: ${describe(cause)}`, { cause });
    });
    return loading;
  };
}
