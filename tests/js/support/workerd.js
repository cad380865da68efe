import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { freshFolder, inTests } from "./files.js";
import { Child, run } from "./processes.js";

/**
 * Builds a project with Wrangler, and gives what starts workerd on it. Its storage outlasts each start.
 * With `hasSockets` it has Node's modules, and may connect to loopback and nowhere else.
 */
export function built(project, { hasSockets = false } = {}) {
  const folder = freshFolder();
  const env = {
    ...process.env,
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_HIDE_BANNER: "true",
    WRANGLER_LOG_PATH: folder,
  };
  run(["node24", inTests("node_modules/wrangler/bin/wrangler.js"), "deploy", "--dry-run", "--outdir", folder], {
    cwd: project,
    env,
  });
  const module = (suffix, type) =>
    fs
      .readdirSync(folder)
      .filter((name) => name.endsWith(suffix))
      .map((name) => `(name = "${name}", ${type} = embed "${name}")`);
  fs.mkdirSync(path.join(folder, "storage"));
  const objects = `durableObjectNamespaces = [(className = "Shop", uniqueKey = "shop", enableSql = true)],
    durableObjectStorage = (localDisk = "storage"),
    bindings = [(name = "SHOP", durableObjectNamespace = "Shop")]`;
  const sockets = 'compatibilityFlags = ["nodejs_compat"], globalOutbound = "loopback"';
  fs.writeFileSync(
    path.join(folder, "config.capnp"),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "storage", disk = (path = "storage", writable = true)),
        (name = "loopback", network = (allow = ["127.0.0.1/32"])),
        (name = "main", worker = (
          modules = [${[...module(".js", "esModule"), ...module(".wasm", "wasm")]}],
          compatibilityDate = "2026-01-01",
          ${hasSockets ? sockets : objects}))],
      sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")]);`,
  );
  return async () => {
    const command = [inTests("node_modules/workerd/bin/workerd"), "serve", "config.capnp", "--control-fd=3"];
    const child = new Child(command, { cwd: folder, stdio: ["pipe", "pipe", "ignore", "pipe"] });
    for await (const line of createInterface({ input: child.process.stdio[3] })) {
      child.process.stdio[3].destroy();
      return { url: `http://127.0.0.1:${JSON.parse(line).port}`, kill: () => child.kill() };
    }
    throw new Error("workerd did not start");
  };
}
