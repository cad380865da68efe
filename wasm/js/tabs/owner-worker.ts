// The dedicated worker that has the database open. Its page starts it on winning the owner's lock.

import { BundledDriver } from "../drivers/bundled.js";
import { Engine } from "../engine.js";
import { openOpfs } from "../files/opfs.js";
import { fetchModule } from "../hosts/fetched.js";
import { cannotOpen } from "../open.js";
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
    engine.install();
    new Owner(engine, data);
  } catch (error) {
    engine?.close();
    self.postMessage(toFailure(cannotOpen(data.database, error)));
  }
};
