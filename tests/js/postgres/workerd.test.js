// A Cloudflare Worker on Postgres: real workerd, built by Wrangler.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { connect } from "quaystore/postgres";
import { inTests } from "../support/files.js";
import { freshDatabase, throughPooler } from "../support/postgres.js";
import { built } from "../support/workerd.js";

const server = await built(inTests("workerd-postgres"), { hasSockets: true })();
after(() => server.kill());

for (const [driver, where, location] of [
  ["pg", "directly", (url) => `${url}?sslmode=disable`],
  ["pg", "through PgBouncer", (url) => `${throughPooler(url)}?sslmode=disable&pgbouncer=true`],
  ["postgres.js", "directly", (url) => url],
]) {
  test(`with ${driver}, ${where}, each request enqueues and runs a job, and shares its queue`, async (t) => {
    const url = await freshDatabase();
    const store = await connect(url);
    t.after(() => store.close());
    for (const _request of [1, 2]) {
      const response = await fetch(server.url, {
        method: "POST",
        body: JSON.stringify({ url: location(url), driver }),
      });
      assert.deepEqual(await response.json(), { ran: "for the worker" });
      assert.equal((await store.queue("q").claimOne()).payload, "for Node");
    }
  });
}
