/// <reference lib="esnext.disposable" preserve="true" />

// What `quaystore/dashboard` exports.

import type { Store } from "./api/store.js";
import { type DashboardHandler, type DashboardOptions, handlerOn } from "./dashboard/handler.js";
import { BRIDGE } from "./runtime/bridge.js";
import { invalid } from "./runtime/errors.js";

export type { DashboardHandler, DashboardOptions } from "./dashboard/handler.js";
export { forNode, type NodeRequest, type NodeResponse } from "./dashboard/node-adapter.js";
export type { Redact, RedactContext, RedactField } from "./dashboard/redact.js";

/** Gives the `fetch` handler of a dashboard on `store`. It serves one path, and loads nothing from elsewhere. */
export function dashboard<Context = unknown>(
  store: Store<boolean>,
  options: DashboardOptions<Context>,
): DashboardHandler<Context> {
  if (typeof store?.[BRIDGE] !== "function")
    throw invalid("a dashboard takes a store; await open() or connect() first");
  return handlerOn(store[BRIDGE](), options);
}
