// What the dashboard lets in and what it refuses, on each kind of server.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { open } from "quaystore";
import { dashboard } from "quaystore/dashboard";
import { expect } from "../contract/expect.js";
import { clientOf, proxyTo, request, SETUPS, serveFreshStore } from "./servers.js";

const READS = [
  "queues",
  "jobs",
  "job",
  "preview",
  "deadGroups",
  "runs",
  "run",
  "workers",
  "schedules",
  "streams",
  "locks",
];
const WRITES = [
  "change",
  "pause",
  "resume",
  "configure",
  "signal",
  "cancelRun",
  "retryRun",
  "fireSchedule",
  "pauseSchedule",
];

for (const [kind, engine] of SETUPS) {
  describe(`${kind} on ${engine}`, () => {
    let store;
    let server;
    let api;
    before(async () => {
      ({ store, server, api } = await serveFreshStore(kind, engine));
    });
    after(() => Promise.all([server.stop(), store.close()]));

    /** A queue's handle, and how requests name it. */
    const named = (name, options) => [store.queue(name, options), { kind: "queue", name }];
    const reasonsOf = async (only) => (await api.read("queues", { only })).queues[0].reasons;

    test("authorize guards every route, and one that throws refuses", async () => {
      for (const cookie of ["user=guest", "user=throws"]) {
        const replies = [
          await request(`${server.url}/jobs`, { headers: { cookie } }),
          ...(await Promise.all(READS.map((name) => api.get(name, {}, { cookie })))),
          ...(await Promise.all(WRITES.map((name) => api.post(name, {}, { cookie })))),
        ];
        assert.deepEqual(
          new Set(replies.map(({ status, text }) => `${status} ${text.slice(0, 22)}`)),
          new Set(["403 you are not authorized"]),
        );
      }
    });

    test("authorize may answer with a response of its own", async () => {
      const as = (cookie) => request(`${server.url}/redirecting`, { headers: { cookie } });
      const { status, headers } = await as("user=guest");
      assert.deepEqual([status, headers.location], [303, "/sign-in"]);
      assert.equal((await as("user=admin")).status, 200);
      assert.equal((await as("user=throws")).status, 403);

      const explained = await request(`${server.url}/explaining`);
      assert.deepEqual([explained.status, explained.text], [403, "ask an admin"]);
    });

    test("the page is served at the base path alone, under a strict policy", async () => {
      for (const path of ["/jobs", "/jobs/"]) {
        const { status, headers, text } = await request(server.url + path);
        assert.deepEqual(
          [status, headers["cache-control"], headers["x-content-type-options"]],
          [200, "no-store", "nosniff"],
        );
        assert.match(
          headers["content-security-policy"],
          /^default-src 'none'; script-src 'sha256-[^']+'; style-src 'sha256-[^']+'; connect-src 'self';/,
        );
        assert.match(text, /^<!doctype html>/);
      }
      assert.equal((await request(`${server.url}/jobs/other`)).status, 404);
      assert.equal(
        (await api.get("locks")).headers["content-security-policy"],
        "default-src 'none'; frame-ancestors 'none'",
      );
    });

    test("a write is refused from another origin, as a GET, as a form, when read-only and when too large", async () => {
      const [, queue] = named("guarded");
      const statuses = [
        await api.post("pause", { queue }, { origin: "https://example.com" }),
        await api.post("pause", { queue }, { origin: "null" }),
        await api.post("pause", { queue }, { origin: server.url, "sec-fetch-site": "same-site" }),
        await request(`${server.url}/jobs?write=pause&args=${JSON.stringify({ queue })}`),
        await api.get("pause", { queue }),
        await api.post("pause", { queue }, { "content-type": "text/plain" }),
        await clientOf(`${server.url}/read-only`).post("pause", { queue }),
        await api.post("pause", { queue, padding: "x".repeat(2 << 20) }),
        await api.post("pause", { queue, padding: "x".repeat(2 << 20) }, { "transfer-encoding": "chunked" }),
      ].map(({ status }) => status);
      assert.deepEqual(statuses, [403, 403, 403, 405, 400, 415, 403, 413, 413]);
      assert.deepEqual(
        (await clientOf(`${server.url}/read-only`).read("queues", { only: queue })).queues[0].reasons,
        [],
      );

      await api.write("pause", { queue }, { origin: server.url });
      assert.deepEqual(await reasonsOf(queue), [{ type: "paused", until: null }]);
    });

    test("it works behind a proxy that changes the path and the host", async (t) => {
      const proxy = await proxyTo(`${server.url}/jobs`);
      t.after(proxy.stop);
      const [, queue] = named("proxied");
      const proxied = clientOf(`${proxy.url}/admin/queues`);
      assert.equal((await proxied.post("pause", { queue }, { origin: "https://example.com" })).status, 403);
      await proxied.write("pause", { queue }, { origin: proxy.url });
      expect(await proxied.read("queues", { only: queue }), { queues: [{ reasons: [{ type: "paused" }] }] });
    });
  });
}

test("a dashboard is refused without authorize, or with an option that is wrong", async () => {
  const store = await open(":memory:");
  const authorize = () => true;
  for (const [options, message] of [
    [undefined, /needs authorize/],
    [{ authorize: true }, /needs authorize/],
    [{ authorize, readonly: true }, /"readonly" is not an option/],
    [{ authorize, readOnly: "yes" }, /true or false/],
    [{ authorize, redact: ["card"] }, /redact must be a function/],
    [{ authorize, basePath: "jobs" }, /base path "jobs" must be like/],
    [{ authorize, basePath: "/:team/jobs" }, /must be like/],
  ]) {
    assert.throws(() => dashboard(store, options), { code: "InvalidArgument", message });
  }
  assert.throws(() => dashboard(Promise.resolve(store), { authorize }), /await open\(\)/);
  await store.close();
});

test("only true lets a request in, and authorize may give a response of its own", async () => {
  const store = await open(":memory:");
  const statusWith = async (verdict) =>
    (await dashboard(store, { authorize: (_, given) => given })(new Request("http://app/"), verdict)).status;
  const verdicts = [true, Promise.resolve(true), "true", {}, undefined, Response.redirect("http://app/sign-in")];
  assert.deepEqual(await Promise.all(verdicts.map(statusWith)), [200, 200, 403, 403, 403, 302]);
  await store.close();
});
