// Node's own modules. Importing one runs every lazy getter that it has, which for these takes a third of our start.

import module from "node:module";

/**
 * Loads one of the runtime's modules. Bundlers rewrite any `createRequire` that they can see, and in CommonJS there is
 * no `import.meta`. Any absolute path will do for these.
 */
export const builtin: NodeJS.Require = Reflect.get(module, "createRequire")(globalThis.process.execPath);

export const fs: typeof import("node:fs") = builtin("node:fs");
export const net: typeof import("node:net") = builtin("node:net");
export const path: typeof import("node:path") = builtin("node:path");
export const process: NodeJS.Process = builtin("node:process");
export const timers: typeof import("node:timers/promises") = builtin("node:timers/promises");
export const { Buffer }: typeof import("node:buffer") = builtin("node:buffer");
export const os = (): typeof import("node:os") => builtin("node:os");
export const crypto = (): typeof import("node:crypto") => builtin("node:crypto");
