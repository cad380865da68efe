// A real browser, with no bundler: OPFS in a worker, and tabs that share it.

import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { isFirefox, launch, serve } from "../support/browser.js";
import { freshFolder, inTests, rowsText } from "../support/files.js";

const [origin, profile] = [await serve(inTests("")), freshFolder()];
let browser = await launch(profile);
after(() => browser.close());
afterEach(async () => Promise.all((await browser.pages()).slice(1).map((page) => page.close())));

async function blankTab() {
  const page = await browser.newPage();
  await page.goto(`${origin}/browser/`);
  return page;
}

/** Connects a page, which then has `store`, `q` and `events`. The first to connect is the owner. */
async function connected(page, name, options) {
  await page.evaluate(
    async ([name, options]) => {
      globalThis.events = [];
      globalThis.workers = [];
      globalThis.Worker = class extends Worker {
        constructor(...args) {
          workers.push(super(...args));
        }
      };
      globalThis.store = await connect(name, {
        safetyPoll: 60_000,
        onEvent: ({ type }) => events.push(type),
        ...options,
      });
      globalThis.q = store.queue("q", { visibilityTimeout: 1000 });
      await store.run("CREATE TABLE IF NOT EXISTS orders (n)");
    },
    [name, options],
  );
  return page;
}

async function tabs(count, name, options) {
  const pages = [];
  while (pages.length < count) pages.push(await connected(await blankTab(), name, options));
  return pages;
}

function inWorker(page, message) {
  const ask = (message) =>
    new Promise((resolve, reject) => {
      const worker = new Worker("./worker.js", { type: "module" });
      Object.assign(worker, { onmessage: ({ data }) => resolve(data), onerror: reject }).postMessage(message);
    });
  return page.evaluate(ask, message);
}

const payloads = (page) => page.evaluate(async () => (await q.list({ limit: 10_000 })).map((job) => job.payload));

test("the contract holds in a page's memory", async () => {
  const play = (text) => failuresOf({ api, open: (options) => api.open(":memory:", options) }, suite(text));
  assert.deepEqual(await (await blankTab()).evaluate(play, rowsText), []);
});

test("the contract holds on OPFS in a dedicated worker", async () => {
  assert.deepEqual(await inWorker(await blankTab(), { rowsText }), []);
});

test("the contract holds through connect()", async () => {
  const play = (text) =>
    failuresOf({ api, open: (options) => connect(crypto.randomUUID(), options) }, suite(text, { isRemote: true }));
  assert.deepEqual(await (await blankTab()).evaluate(play, rowsText), []);
});

test("handlers, listeners and subscriptions run in their own tab, woken from another", async () => {
  const [, reader, writer] = await tabs(3, "wakes");
  await reader.evaluate(async () => {
    globalThis.heard = [];
    q.work((job) => void heard.push(job.payload));
    for (const feed of [await store.listen("c"), await store.stream("s").subscribe("c")])
      feed.next().then(({ value }) => heard.push(value.payload));
    await sleep(100);
  });
  await writer.evaluate(() =>
    Promise.all([q.enqueue("job"), store.notify("c", "note"), store.stream("s").publish("event")]),
  );
  assert.deepEqual(await reader.evaluate(() => until(() => heard.length === 3).then(() => heard.sort())), [
    "event",
    "job",
    "note",
  ]);
});

/** Playwright keeps every page focused, which stops it from freezing. Only its own session can undo that. */
async function freeze(page, state) {
  const session = page._connection.toImpl(page).delegate._mainFrameSession._client;
  await session.send("Emulation.setFocusEmulationEnabled", { enabled: false });
  await session.send("Page.setWebLifecycleState", { state });
}

for (const [fate, befall] of [
  ["closes", (page) => page.close()],
  // Only Chromium freezes pages.
  ...(isFirefox ? [] : [["freezes", (page) => freeze(page, "frozen")]]),
]) {
  test(`when the owner ${fate} in the middle of a job, another takes over, and no enqueue is lost or doubled`, async () => {
    const [owner, ...others] = await tabs(4, fate);
    await owner.evaluate(async () => {
      const slow = store.queue("slow", { visibilityTimeout: 1000 });
      await slow.enqueue("in the middle");
      await new Promise((started) => slow.work(() => new Promise(() => started())));
    });
    const enqueue = async (tab) => {
      const ids = [];
      // Many at once, so that some are certainly under way when the owner goes.
      while (!events.includes("reconnected")) {
        ids.push(...(await Promise.all(Array.from({ length: 20 }, (_, n) => q.enqueue(`${tab}/${ids.length + n}`)))));
        globalThis.isUnderWay = true;
        await sleep(ids.length > 2000 ? 100 : 0);
      }
      return ids;
    };
    const enqueuing = others.map((page, tab) => page.evaluate(enqueue, tab));
    await Promise.all(others.map((page) => page.evaluate(() => until(() => globalThis.isUnderWay))));
    await befall(owner);
    const acknowledged = (await Promise.all(enqueuing)).flatMap((ids, tab) => ids.map((id, n) => [id, `${tab}/${n}`]));
    const stored = await others[0].evaluate(() =>
      store.all("SELECT id, payload ->> '$' AS payload FROM quaystore_jobs WHERE queue = 'q' ORDER BY id"),
    );
    assert.deepEqual(
      stored.map(Object.values),
      acknowledged.sort((a, b) => a[0] - b[0]),
    );
    assert.equal(
      await others[1].evaluate(
        () => new Promise((resolve) => store.queue("slow").work((job) => resolve(job.attempts))),
      ),
      2,
    );
    if (fate === "freezes") {
      await freeze(owner, "active");
      assert.equal(
        await owner.evaluate(() =>
          q
            .enqueue("thawed")
            .then((id) => q.get(id))
            .then((job) => job.payload),
        ),
        "thawed",
      );
    }
  });
}

test("a write whose reply was lost is answered from its receipt by the next owner", async () => {
  const [owner] = await tabs(1, "receipts");
  const page = await blankTab();
  await page.evaluate(() => {
    // Drops the owner's replies to this tab while `isDeaf`, as its death at the worst moment would.
    globalThis.BroadcastChannel = class extends BroadcastChannel {
      constructor(name) {
        super(name);
        this.addEventListener(
          "message",
          (event) => globalThis.isDeaf && event.data.id && event.stopImmediatePropagation(),
        );
        this.addEventListener(
          "message",
          ({ data }) => data.kind === "owner" && Object.assign(globalThis, { isDeaf: false }),
        );
      }
    };
  });
  await connected(page, "receipts");
  const answers = page.evaluate(async () => {
    globalThis.isDeaf = true;
    const [id, [row]] = await Promise.all([
      q.enqueue("once"),
      store.all("INSERT INTO orders VALUES (x'07') RETURNING n, 1 << 60 AS big"),
    ]);
    return [id, row.n[0], String(row.big), (await store.all("SELECT * FROM orders")).length];
  });
  await owner.evaluate(() => until(async () => (await store.all("SELECT * FROM orders")).length === 1));
  await owner.close();
  assert.deepEqual([await answers, await payloads(page)], [[1, 7, "1152921504606846976", 1], ["once"]]);
});

/** Opens a transaction that has enqueued, and leaves it open until `goOn()`. */
function holdTransaction(page) {
  return page.evaluate(
    () =>
      new Promise((isOpen) => {
        const body = async (tx) => {
          await q.within(tx).enqueue("uncommitted");
          await new Promise((goOn) => isOpen(void Object.assign(globalThis, { goOn })));
        };
        globalThis.outcome = store.transaction(body).then(
          () => "committed",
          (error) => error.code,
        );
      }),
  );
}

const finishTransaction = (page) => page.evaluate(() => goOn() ?? outcome);

test("a run whose tab is closed in mid-step is finished by another, with its earlier steps kept", async () => {
  const [closing, staying] = await tabs(2, "runs");
  const work = (hangs) => {
    store.workflow("flow").work(async (run) => {
      await run.transaction("order", (tx) => tx.run("INSERT INTO orders VALUES (1)"));
      return run.step("pay", ({ idempotencyKey }) => {
        globalThis.key = idempotencyKey;
        return hangs ? new Promise(() => {}) : idempotencyKey;
      });
    });
  };
  await closing.evaluate(work, true);
  const id = await closing.evaluate(() => store.workflow("flow", { backoffBase: 1 }).start(null));
  await closing.waitForFunction(() => globalThis.key, { polling: 20 });
  const key = await closing.evaluate(() => globalThis.key);
  await closing.close();
  await staying.evaluate(work, false);
  assert.equal(await staying.evaluate((id) => store.workflow("flow").result(id, { timeout: 20_000 }), id), key);
  assert.deepEqual(await staying.evaluate(() => store.all("SELECT n FROM orders")), [{ n: 1 }]);
});

test("calls outside a transaction wait for it, then get Busy", async () => {
  const [, holder, other] = await tabs(3, "busy", { lockTimeout: 2000, transactionTimeout: 600_000 });
  await holdTransaction(holder);
  assert.equal(await other.evaluate(async () => (await failure(() => q.list())).code), "Busy");
  const waiting = payloads(other);
  assert.deepEqual([await finishTransaction(holder), await waiting], ["committed", ["uncommitted"]]);
});

test("a transaction rolls back when its tab dies, when the owner does, or when it idles, and is never replayed", async () => {
  const [owner, dies, survives] = await tabs(3, "rollbacks", { lockTimeout: 20_000, transactionTimeout: 600_000 });
  await holdTransaction(dies);
  await dies.close();
  assert.deepEqual(await payloads(survives), []);
  await holdTransaction(survives);
  await owner.close();
  assert.deepEqual([await finishTransaction(survives), await payloads(survives)], ["Busy", []]);

  const [idler] = await tabs(1, "idle", { lockTimeout: 20_000, transactionTimeout: 300 });
  await holdTransaction(idler);
  assert.deepEqual([await payloads(idler), await finishTransaction(idler)], [[], "Busy"]);
});

test("data survives a reload and a browser restart", async () => {
  let [page] = await tabs(1, "kept");
  await page.evaluate(() => q.enqueue("kept"));
  await page.reload();
  assert.deepEqual(await payloads(await connected(page, "kept")), ["kept"]);
  await browser.close();
  browser = await launch(profile);
  [page] = await tabs(1, "kept");
  assert.deepEqual(await payloads(page), ["kept"]);
});

test("a second opener, a page that opens a file and a browser with no OPFS are told so", async () => {
  const [page] = await tabs(1, "owned");
  assert.equal(await inWorker(page, { name: "owned" }), "Locked");
  assert.match(await page.evaluate(async () => (await failure(() => api.open("name"))).message), /use connect\(\)/);
  const withoutOpfs = async () => {
    delete StorageManager.prototype.getDirectory;
    return (await failure(() => connect("name"))).message;
  };
  assert.match(await page.evaluate(withoutOpfs), /no OPFS/);
});

test("a held file is Locked under Safari's name for that too", async () => {
  assert.equal(await inWorker(await blankTab(), { name: "safari", refusal: "InvalidStateError" }), "Locked");
});

test("an owner that keeps its lock and says nothing gives an error, and calls work once it is gone", async () => {
  const [owner, page] = await tabs(2, "silent", { lockTimeout: 200, queryTimeout: 1500 });
  // As Safari leaves a tab that it has suspended.
  await owner.evaluate(() => {
    globalThis.workers[0].terminate();
  });
  await page.evaluate(() =>
    until(() =>
      q.list().then(
        () => false,
        () => true,
      ),
    ),
  );
  const { code, message } = await page.evaluate(() => q.enqueue(1).catch(({ code, message }) => ({ code, message })));
  assert.deepEqual([code, /has not answered.*may yet commit/.test(message)], ["Database", true]);
  await owner.close();
  await page.evaluate(() => until(() => events.includes("reconnected")));
  assert.deepEqual(await payloads(page), []);
});

test("a full quota is named, and loses nothing", async () => {
  await using small = isFirefox
    ? await launch(freshFolder(), { extraPrefsFirefox: { "dom.quotaManager.temporaryStorage.fixedLimit": 4096 } })
    : undefined;
  const page = await (small ?? browser).newPage();
  const own = await serve(inTests(""));
  await page.goto(`${own}/browser/`);
  const session = small ? undefined : await browser.newCDPSession(page);
  await session?.send("Storage.overrideQuotaForOrigin", { origin: own, quotaSize: 4 << 20 });
  const [count, message] = await (await connected(page, "quota")).evaluate(async () => {
    for (let count = 0; count < 500; count++) {
      const refusal = await q.enqueue("x".repeat(100_000)).catch((error) => error.message);
      if (typeof refusal === "string") return [count, refusal];
    }
  });
  assert.match(message, /full/);
  assert.equal((await payloads(page)).length, count);
});

for (const [closing, index] of [
  ["the owner's tab", 0],
  ["another tab", 1],
]) {
  test(`the jobs of a worker come back at once when ${closing} closes, and those of a live tab do not`, async () => {
    const pages = await tabs(3, crypto.randomUUID());
    const hang = (name) =>
      new Promise((started) => {
        store.queue(name, { visibilityTimeout: 86_400_000 }).enqueue(1);
        store.queue(name).work(() => new Promise(() => started()));
      });
    await pages[index].evaluate(hang, "gone");
    await pages[2].evaluate(hang, "live");
    await pages[index].close();
    const attempts = await pages[2].evaluate(async () => {
      const job = await new Promise((resolve, reject) => {
        store.queue("gone").work(resolve);
        setTimeout(() => reject(new Error("the job did not come back")), 60_000);
      });
      return [job.attempts, (await store.queue("live").claim(1)).length];
    });
    assert.deepEqual(attempts, [2, 0]);
  });
}
