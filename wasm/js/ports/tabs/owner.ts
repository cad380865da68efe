// Serves every tab's requests on the one open database.

import { QuaystoreError } from "../../runtime/errors.js";
import { EVERYTHING, PROTOCOL, type Reply } from "../../runtime/request.js";
import { after, freshId } from "../../runtime/wait.js";
import type { Engine } from "../sqlite/engine.js";
import { type Answered, type Asked, type Broadcast, names, type Start, toFailure } from "./protocol.js";
import { keep, keepOnly, recall } from "./receipts.js";

const DONE: Reply = [null, [], []];

interface OpenTransaction {
  tab: string;
  id: number;
  wakes: Set<string>;
  cancelTimer(): void;
}

export class Owner {
  readonly #id = freshId();
  readonly #engine: Engine;
  readonly #names: ReturnType<typeof names>;
  readonly #transactionTimeout: number;
  readonly #everyone: BroadcastChannel;
  readonly #tabs = new Map<string, BroadcastChannel>();
  /** Requests that wait for the open transaction to end, and what cancels their timeouts. */
  readonly #waiting = new Map<Asked, () => void>();
  #open: OpenTransaction | undefined;
  /** Whether a tab went while a transaction was open, so that what it left is still there. */
  #hasTabsToForget = false;

  constructor(engine: Engine, { database, transactionTimeout }: Start) {
    const owner = this.#id;
    this.#engine = engine;
    this.#names = names(database);
    this.#transactionTimeout = transactionTimeout;
    new BroadcastChannel(this.#names.owner(owner)).onmessage = ({ data }: MessageEvent<Asked>) => this.#receive(data);
    this.#everyone = new BroadcastChannel(this.#names.everyone);
    this.#everyone.onmessage = ({ data }: MessageEvent<Broadcast>) => {
      if (data.kind === "whoOwns") this.#broadcast({ kind: "owner", owner, protocol: PROTOCOL });
    };
    this.#broadcast({ kind: "owner", owner, protocol: PROTOCOL });
    void this.#forgetGoneTabs();
  }

  #broadcast(message: Broadcast): void {
    this.#everyone.postMessage(message);
  }

  #wake(topics: string[]): void {
    if (topics.length > 0) this.#broadcast({ kind: "wakes", topics });
  }

  #receive(asked: Asked): void {
    this.#meet(asked.tab);
    if (!this.#open || asked.within !== undefined) {
      this.#serve(asked);
      this.#serveWaiting();
      return;
    }
    const giveUp = (): void => {
      this.#waiting.delete(asked);
      const why = "a transaction held the database past the lock timeout; make calls through its tx, or end it sooner";
      this.#answer(asked, () => this.#recalled(asked) ?? raise(new QuaystoreError("Busy", why)));
    };
    this.#waiting.set(asked, after(asked.lockTimeout, giveUp));
  }

  #serveWaiting(): void {
    for (const [asked, cancelTimer] of this.#waiting) {
      if (this.#open) return;
      cancelTimer();
      this.#waiting.delete(asked);
      if (this.#tabs.has(asked.tab)) this.#serve(asked);
    }
  }

  #serve(asked: Asked): void {
    this.#answer(
      asked,
      () => this.#recalled(asked) ?? (asked.within === undefined ? this.#alone(asked) : this.#within(asked)),
    );
  }

  #recalled(asked: Asked): Reply | undefined {
    return asked.isResent ? recall(this.#engine, asked) : undefined;
  }

  #answer({ tab, id }: Asked, reply: () => Reply): void {
    let answered: Answered;
    try {
      answered = { owner: this.#id, id, reply: reply() };
    } catch (error) {
      answered = { owner: this.#id, id, failure: toFailure(error) };
    }
    this.#tabs.get(tab)?.postMessage(answered);
  }

  #alone(asked: Asked): Reply {
    if (asked.action.kind !== "call") {
      this.#engine.driver.script("BEGIN IMMEDIATE");
      this.#open = { tab: asked.tab, id: asked.id, wakes: new Set(), cancelTimer: this.#idleTimer() };
      return DONE;
    }
    const { request, caller } = asked.action;
    // These do nothing, or fail, inside a transaction, and doing one twice does no harm.
    if (/^(pragma|vacuum)\b/i.test(request.own?.sql ?? "") && !request.own?.isScript)
      return this.#engine.perform(request, caller);
    const beforeCommit = (reply: Reply): void => {
      const onlyRead = request.method === "sql.all" && reply[1].length === 0;
      if (!onlyRead) keep(this.#engine, asked, reply);
    };
    const reply = this.#engine.perform(request, caller, { beforeCommit });
    this.#wake(reply[1]);
    return reply;
  }

  #within(asked: Asked): Reply {
    const open = this.#open;
    const { action } = asked;
    const driver = this.#engine.driver;
    if (open?.tab !== asked.tab || open.id !== asked.within)
      return action.kind === "rollback" ? DONE : raise(rolledBack());
    open.cancelTimer();
    try {
      if (action.kind === "call") {
        const reply = this.#engine.perform(action.request, action.caller);
        for (const topic of reply[1]) open.wakes.add(topic);
        return reply;
      }
      if (action.kind === "commit") {
        keep(this.#engine, asked, DONE);
        driver.script("COMMIT");
        this.#wake(open.wakes.has(EVERYTHING) ? [EVERYTHING] : [...open.wakes]);
      }
      return DONE;
    } finally {
      if (action.kind === "call" && driver.inTransaction()) open.cancelTimer = this.#idleTimer();
      else this.#endTransaction();
    }
  }

  #idleTimer(): () => void {
    return after(this.#transactionTimeout, () => {
      this.#endTransaction();
      this.#serveWaiting();
    });
  }

  #endTransaction(): void {
    this.#open?.cancelTimer();
    this.#open = undefined;
    if (this.#engine.driver.inTransaction()) this.#engine.driver.script("ROLLBACK");
    if (this.#hasTabsToForget) void this.#forgetGoneTabs();
  }

  /** A tab holds its lock for as long as it lives, so getting that lock is the news of its end. */
  #meet(tab: string): void {
    if (this.#tabs.has(tab)) return;
    const channel = new BroadcastChannel(this.#names.tab(tab));
    this.#tabs.set(tab, channel);
    void navigator.locks.request(this.#names.tab(tab), { mode: "shared" }, () => {
      channel.close();
      this.#tabs.delete(tab);
      if (this.#open?.tab === tab) this.#endTransaction();
      this.#serveWaiting();
      void this.#forgetGoneTabs();
    });
  }

  /** Drops their receipts, and lets their workers' claims lapse. */
  async #forgetGoneTabs(): Promise<void> {
    const prefix = this.#names.tab("");
    const { held = [] } = await navigator.locks.query();
    // The shared ones are our own, which we get when a tab has gone.
    const live = held
      .filter(({ mode }) => mode === "exclusive")
      .flatMap(({ name }) => (name?.startsWith(prefix) ? [name.slice(prefix.length)] : []));
    // One that never calls, such as a frozen one, may have claims all the same.
    for (const tab of live) this.#meet(tab);
    this.#hasTabsToForget = this.#open !== undefined;
    if (this.#open) return;
    try {
      const tabs = [...live, ...this.#tabs.keys()];
      keepOnly(this.#engine, tabs);
      this.#wake(this.#engine.lapseAbandoned(undefined, tabs));
    } catch {
      // They go when the next tab does.
    }
  }
}

function raise(error: Error): never {
  throw error;
}

function rolledBack(): QuaystoreError {
  return new QuaystoreError(
    "Busy",
    "the transaction was rolled back: it idled, failed or lost its owner; run it again",
  );
}
