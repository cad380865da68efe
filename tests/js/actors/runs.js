// `runs.js <location>` works the workflow `flow` until it is killed. It prints a line for each step that it begins.

import process from "node:process";
import { open } from "quaystore";
import { connect } from "quaystore/postgres";

const location = process.argv[2];
const store = await (location.startsWith("postgres") ? connect(location) : open(location, { shared: true }));
store.workflow("flow").work(
  async (run) => {
    let sum = 0;
    for (let n = 0; n < 10; n++) {
      await run.step(`say ${n}`, () => console.log(run.id));
      await run.transaction(`write ${n}`, (tx) => tx.run(`INSERT INTO orders VALUES (${run.input * 10 + n})`));
      await run.sleep(`nap ${n}`, n % 3);
      sum += n;
    }
    return sum;
  },
  { concurrency: 4 },
);
