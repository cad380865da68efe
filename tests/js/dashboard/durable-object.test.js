// The dashboard in a Durable Object, on real workerd.

import assert from "node:assert/strict";
import { test } from "node:test";
import { expect, until } from "../contract/expect.js";
import { inTests } from "../support/files.js";
import { built } from "../support/workerd.js";
import { clientOf, request } from "./servers.js";

test("a Durable Object answers every read, and runs a job that the dashboard has readied", async (t) => {
  const server = await built(inTests("dashboard/durable-object"))();
  t.after(server.kill);
  const url = `${server.url}/jobs`;
  const api = clientOf(url);
  const queue = { kind: "queue", name: "q" };
  assert.equal((await request(url, { headers: { cookie: "user=guest" } })).status, 403);
  assert.match((await request(url)).text, /^<!doctype html>/);

  expect(await api.read("queues"), { queues: [{ subject: { name: "flow" } }, { counts: { delayed: { count: 1 } } }] });
  const [{ id }] = (await api.read("jobs", { queue, filter: { payload: "later" } })).rows;
  const [run] = (await api.read("runs", { workflow: "flow" })).rows;
  expect(await api.read("run", { workflow: "flow", id: run.runId }), { steps: [] });
  expect(await api.read("runStatuses", { ids: [run.id] }), [[run.id, "running"]]);
  expect(await api.read("deadGroups", { queue }), { groups: [] });
  for (const [name, length] of Object.entries({ schedules: 1, streams: 1, locks: 0 }))
    assert.equal((await api.read(name)).rows.length, length);

  const change = { queue, action: "runNow", ids: [id] };
  assert.deepEqual(await api.read("preview", change), [[id], null]);
  assert.equal((await api.post("change", change, { origin: "https://example.com" })).status, 403);
  await api.write("change", change, { origin: server.url });
  await until(async () => (await api.read("jobStatuses", { ids: [id] }))[0][1] === "done");
});
