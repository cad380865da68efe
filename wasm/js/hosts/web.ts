// The entry for browsers' pages and workers.

import { useHost } from "../api/open.js";
import { BundledDriver } from "../ports/sqlite/drivers/bundled.js";
import type { Driver } from "../ports/sqlite/drivers/driver.js";
import { openOpfs } from "../ports/sqlite/files/opfs.js";
import { invalid } from "../runtime/errors.js";
import { fetchModule } from "../runtime/fetch-module.js";
import type { StoreState } from "../runtime/store-state.js";

export * from "../index.js";

/** A page that has just been reloaded may find its old worker still letting go. */
const PATIENCE = 1000;

useHost({
  load: fetchModule,

  async openFile(name: string, { settings }: StoreState): Promise<Driver> {
    if (settings.shared)
      throw invalid('a browser has no SQLite of its own; tabs share through connect() from "quaystore/browser"');
    return new BundledDriver(await openOpfs(name, PATIENCE));
  },
});
