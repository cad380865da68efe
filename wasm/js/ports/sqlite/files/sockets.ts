// Sockets as locks. The kernel closes a dead process's socket, so a crash leaves no stale one.

import type { Server } from "node:net";
import { fs, net } from "./builtins.js";
import { codeOf } from "./errno.js";

export function listen(address: string): Promise<Server> {
  return new Promise((resolve, reject) => {
    const server = net.createServer((probe) => probe.destroy());
    // Without `exclusive`, a cluster's primary process would hold the socket in the worker's place.
    server.on("error", reject).listen({ path: address, exclusive: true }, () => resolve(server.unref()));
  });
}

/** Any failure but a refusal, such as a full backlog or another user's socket, may be a live owner's. */
export function isDead(address: string): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = net.connect(address, () => {
      probe.destroy();
      resolve(false);
    });

    probe.on("error", (error) => {
      const code = codeOf(error);
      resolve(code !== "EAGAIN" && (code === "ECONNREFUSED" || !fs.existsSync(address)));
    });
  });
}
