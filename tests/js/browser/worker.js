// A dedicated worker that opens OPFS itself. Import maps do not reach workers.

import { failure } from "../contract/expect.js";
import { failuresOf, suite } from "../contract/suite.js";
import * as api from "../node_modules/quaystore/wasm/dist/hosts/web.js";

self.onmessage = async ({ data: { rowsText, name, refusal } }) => {
  if (refusal)
    FileSystemFileHandle.prototype.createSyncAccessHandle = () => Promise.reject(new DOMException("", refusal));
  const open = (options) => api.open(crypto.randomUUID(), options);
  postMessage(rowsText ? await failuresOf({ api, open }, suite(rowsText)) : (await failure(() => api.open(name))).code);
};
