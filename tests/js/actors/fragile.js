// Works the queue `q` of the file in its first argument, and prints each payload that it starts on.
// The payload "kill" ends the process. The other arguments say whether the file is shared, and how far ahead the clock is.

import fs from "node:fs";
import process from "node:process";
import { open } from "quaystore";

const [file, mode, aheadMs] = process.argv.slice(2);
const clock = { now: () => Date.now() + Number(aheadMs) };
const store = await open(file, { shared: mode === "shared", clock, onEvent() {} });
const handler = async ({ payload }) => {
  fs.writeSync(1, `${payload}\n`);
  await new Promise((resolve) => setTimeout(resolve, payload === "kill" ? 20 : 60));
  if (payload === "kill") process.kill(process.pid, "SIGKILL");
};
store.queue("q").work(handler, { concurrency: 8, autoStart: false });
await store.runDue();
await store.close();
