// Installs fake timers before it loads the package, as a test runner's set-up file does, and then runs what is due.

import { mock } from "node:test";

mock.timers.enable();
const { ManualClock, open } = await import("quaystore");
const clock = new ManualClock(0);
const store = await open(":memory:", { clock });
const queue = store.queue("q");
queue.enqueueMany(Array(1500).fill(0), { delay: 5 });
queue.work(async () => {}, { autoStart: false, concurrency: 4 });
clock.advance(5);
console.log((await store.runDue()).ran);
await store.close();
