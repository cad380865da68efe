// The entry for browsers' pages and workers.

import { BundledDriver } from "../drivers/bundled.js";
import type { Driver } from "../drivers/driver.js";
import { invalid } from "../errors.js";
import { openOpfs } from "../files/opfs.js";
import { useHost } from "../open.js";
import type { Settings } from "../shared.js";
import { fetchModule } from "./fetched.js";

export * from "../index.js";

/** A page that has just been reloaded may find its old worker still letting go. */
const PATIENCE = 1000;

useHost({
  load: fetchModule,

  async openFile(name: string, settings: Settings): Promise<Driver> {
    if (settings.shared)
      throw invalid('a browser has no SQLite of its own; tabs share through connect() from "quaystore/browser"');
    return new BundledDriver(await openOpfs(name, PATIENCE));
  },
});
