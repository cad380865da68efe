// Loading the WASM module over the network, on first use.

import init from "../generated/quaystore.js";
import { loadedOnce } from "./loaded-once.js";

// Bundlers know this form, and copy the file.
export const fetchModule = loadedOnce(() =>
  init({ module_or_path: new URL("../generated/quaystore_bg.wasm", import.meta.url) }),
);
