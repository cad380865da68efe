// Node's own modules. Importing one runs every lazy getter that it has, which for these takes a third of our start.

import { createRequire } from "node:module";

const load = createRequire(import.meta.url);

export const fs: typeof import("node:fs") = load("node:fs");
export const net: typeof import("node:net") = load("node:net");
export const path: typeof import("node:path") = load("node:path");
export const process: NodeJS.Process = load("node:process");
export const timers: typeof import("node:timers/promises") = load("node:timers/promises");
export const os = (): typeof import("node:os") => load("node:os");
export const crypto = (): typeof import("node:crypto") => load("node:crypto");
