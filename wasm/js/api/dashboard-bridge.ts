// What `quaystore/dashboard` needs of a store. That entry has no WASM of its own, so it uses the store's.

import { dashboardFailure, dashboardRoute, dashboardRules } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import type { Bridge } from "../runtime/bridge.js";
import { monotonic } from "../runtime/wait.js";

/** @internal */
export function bridgeOf(port: StorePort<boolean>): Bridge {
  return {
    rules: (mount) => JSON.parse(dashboardRules(JSON.stringify(mount))),
    route: (mount, head) => JSON.parse(dashboardRoute(JSON.stringify(mount), JSON.stringify(head))),
    failure: (code, message) => JSON.parse(dashboardFailure(code, message)),
    ask(name, args, policy) {
      port.state.refuseIfClosed();
      // In the background, it waits for an open transaction to end, and never becomes part of that.
      const giveUpAt = monotonic() + port.state.settings.lockTimeout;
      const request = { method: "store.dashboard", subject: name, args: JSON.stringify(policy), text: args };
      return port.background(request, undefined, giveUpAt);
    },
  };
}
