// The dedicated worker that has the database open. Its page starts it on winning the owner's lock.

import { cannotOpen } from "../../runtime/errors.js";
import { fetchModule } from "../../runtime/fetch-module.js";
import { BundledDriver } from "../sqlite/drivers/bundled.js";
import { Engine } from "../sqlite/engine.js";
import { openOpfs } from "../sqlite/files/opfs.js";
import { Owner } from "./owner.js";
import { type Start, toFailure } from "./protocol.js";

/** The last owner's lock is free a moment before its files are. */
const PATIENCE = 10_000;

let engine: Engine | undefined;

self.onmessage = async ({ data }: MessageEvent<Start | "close">) => {
  if (data === "close") {
    engine?.close();
    self.postMessage("closed");
    self.close();
    return;
  }
  try {
    await fetchModule();
    engine = new Engine(new BundledDriver(await openOpfs(data.database, PATIENCE)));
    engine.configure(data.pragmas);
    const warning = engine.install();
    if (warning) console.warn("quaystore:", warning);
    new Owner(engine, data);
  } catch (error) {
    engine?.close();
    self.postMessage(toFailure(cannotOpen(data.database, error)));
  }
};
