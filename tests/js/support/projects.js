// Small projects outside the checkout, which install quaystore as users do.

import fs from "node:fs";
import path from "node:path";
import { freshFolder, repository } from "./files.js";
import { run } from "./processes.js";

export const inRepository = (file) => fs.readFileSync(path.join(repository, file), "utf8");
export const { version } = JSON.parse(inRepository("package.json"));

export const SHOP_PRINTS = `order 1 placed by a@example.com
order by b@example.com rolled back: the card was declined
order 2 placed by c@busy.example
order 3 placed by d@invalid
emailed a@example.com on attempt 1
emailed c@busy.example on attempt 2
after a restart, the email to d@invalid is dead: no such domain
after a restart, the email to a@example.com is pending: due next week`;

export function project(files) {
  const cwd = freshFolder();
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(cwd, name)), { recursive: true });
    fs.writeFileSync(path.join(cwd, name), text);
  }
  return cwd;
}

export function app(source, files, env = process.env) {
  const cwd = project({ "package.json": '{ "type": "module" }', ...files });
  run(["npm", "install", source], { cwd, env });
  return cwd;
}

/** Compiled dependencies are kept between runs. */
export const sharedTargetEnv = { ...process.env, CARGO_TARGET_DIR: path.join(repository, "target") };

/** These projects choose their own versions of the dependencies, which compile faster without debug information. */
export function cargo(cwd, ...args) {
  return run(["cargo", "--quiet", ...args], { cwd, env: { ...sharedTargetEnv, CARGO_PROFILE_DEV_DEBUG: "false" } });
}

export const shop = { "orders.js": inRepository("wasm/examples/orders.js") };
