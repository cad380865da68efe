// The port of a store whose database is in the owner's worker, in this tab or another.

import { closed, transactionEnded } from "../../runtime/errors.js";
import type { StoreEvent } from "../../runtime/events.js";
import { EVERYTHING, FIRST_PROTOCOL, type Reply, type Request } from "../../runtime/request.js";
import type { StoreState } from "../../runtime/store-state.js";
import { freshId, monotonic, onAbort } from "../../runtime/wait.js";
import type { Port, StorePort } from "../port.js";
import { AT_ONCE, standForOwner } from "./election.js";
import { type Action, type Answered, type Asked, type Broadcast, fromFailure, names } from "./protocol.js";
import { Silence } from "./silence.js";

interface Pending {
  action: Action;
  within: number | undefined;
  wasSent: boolean;
  resolve(reply: Reply): void;
  reject(error: unknown): void;
}

export class TabPort implements StorePort<true> {
  readonly state: StoreState;
  readonly isRemote = true;
  readonly isProvisional = false;
  onChange = (_request: Request): void => {};
  readonly #database: string;
  readonly #names: ReturnType<typeof names>;
  readonly #tab = freshId();
  readonly holder = this.#tab;
  readonly #everyone: BroadcastChannel;
  readonly #inbox: BroadcastChannel;
  readonly #closed = new AbortController();
  /** By id, and so oldest first. */
  readonly #pending = new Map<number, Pending>();
  readonly #pastOwners = new Set<string>();
  readonly #silence: Silence;
  #lastId = 0;
  #owner: BroadcastChannel | undefined;
  #ownersProtocol = FIRST_PROTOCOL;
  #election: { withdraw: AbortController; ended: Promise<void> } | undefined;

  constructor(state: StoreState, database: string) {
    this.state = state;
    this.#database = database;
    this.#names = names(database);
    const { lockTimeout, queryTimeout } = state.settings;
    const isWaiting = (): boolean => this.#pending.size > 0;
    this.#silence = new Silence(lockTimeout + queryTimeout, isWaiting, (error) => this.#rejectAll(error));
    this.#everyone = new BroadcastChannel(this.#names.everyone);
    this.#everyone.onmessage = ({ data }: MessageEvent<Broadcast>) => this.#hear(data);
    this.#inbox = new BroadcastChannel(this.#names.tab(this.#tab));
    this.#inbox.onmessage = ({ data }: MessageEvent<Answered>) => {
      // The request has gone to the new owner since, and only that one's answer tells what stands.
      if (this.#owner?.name !== this.#names.owner(data.owner)) return;
      this.#silence.heard();
      const pending = this.#pending.get(data.id);
      this.#pending.delete(data.id);
      if ("reply" in data) pending?.resolve(data.reply);
      else pending?.reject(fromFailure(data.failure));
    };
  }

  /** Resolves once an owner has answered. */
  async join(): Promise<void> {
    const { signal } = this.#closed;
    await new Promise<void>((held, failed) => {
      const untilClosed = (): Promise<void> => new Promise((release) => held(void onAbort(signal, release)));
      navigator.locks.request(this.#names.tab(this.#tab), untilClosed).catch(failed);
    });
    // A frozen page's worker is frozen too, and would hold the database while answering nobody.
    const leave = (): void => this.#election?.withdraw.abort(AT_ONCE);
    const stand = (): void => this.#stand();
    globalThis.document?.addEventListener("freeze", leave, { signal });
    globalThis.document?.addEventListener("resume", stand, { signal });
    globalThis.addEventListener("pagehide", leave, { signal });
    globalThis.addEventListener("pageshow", stand, { signal });
    this.#stand();
    await this.#ask({ kind: "call", request: { method: "store.readVersion" }, caller: this.state.caller() })[1];
  }

  #stand(): void {
    if (this.#election && !this.#election.withdraw.signal.aborted) return;
    const { pragmas, transactionTimeout } = this.state.settings;
    const withdraw = new AbortController();
    const ended = standForOwner({ database: this.#database, pragmas, transactionTimeout }, withdraw.signal, (error) => {
      // Nobody owns the database and we cannot, so waiting calls would wait for ever.
      this.#rejectAll(error);
      if (this.#owner) this.state.survived("taking over", error);
    });
    this.#election = { withdraw, ended };
    this.#everyone.postMessage({ kind: "whoOwns" } satisfies Broadcast);
  }

  #hear(message: Broadcast): void {
    if (message.kind === "wakes") for (const topic of message.topics) this.state.hub.wake(topic);
    if (message.kind !== "owner" || this.#pastOwners.has(message.owner)) return;
    this.#pastOwners.add(message.owner);
    this.#silence.heard();
    if (this.#owner) this.state.emit({ type: "reconnected" });
    this.#owner?.close();
    this.#owner = new BroadcastChannel(this.#names.owner(message.owner));
    this.#ownersProtocol = message.protocol ?? FIRST_PROTOCOL;
    for (const [id, pending] of this.#pending) this.#post(id, pending);
    // The last owner may have died between a commit and its wakes.
    this.state.hub.wake(EVERYTHING);
  }

  #post(id: number, pending: Pending): void {
    if (!this.#owner) return;
    const { action, within, wasSent } = pending;
    const [oldestOpen = id] = this.#pending.keys();
    const { lockTimeout } = this.state.settings;
    this.#owner.postMessage({
      tab: this.#tab,
      id,
      oldestOpen,
      isResent: wasSent,
      within,
      lockTimeout,
      action: this.#forOwner(action),
    } satisfies Asked);
    pending.wasSent = true;
  }

  /** It is decided as a request is sent, since one that is sent again may go to an owner of another version. */
  #forOwner(action: Action): Action {
    if (action.kind !== "call") return action;
    const { forFirstProtocol, ...request } = action.request;
    const isFirst = this.#ownersProtocol === FIRST_PROTOCOL;
    return { ...action, request: isFirst ? (forFirstProtocol ?? request) : request };
  }

  /** Gives the request's id, and its reply. */
  #ask(action: Action, within?: number): [id: number, reply: Promise<Reply>] {
    const id = ++this.#lastId;
    const reply = new Promise<Reply>((resolve, reject) => {
      if (this.#closed.signal.aborted) return reject(closed());
      const pending = { action, within, wasSent: false, resolve, reject };
      this.#pending.set(id, pending);
      this.#post(id, pending);
      this.#silence.expectAnswer();
    });
    return [id, reply];
  }

  async #perform(request: Request, report: (event: StoreEvent) => void, within?: number): Promise<unknown> {
    const since = monotonic();
    try {
      let output: unknown;
      let progress: string | undefined;
      do {
        const reply = await this.#ask({ kind: "call", request, caller: this.state.caller(progress) }, within)[1];
        reply[2].forEach(report);
        output = reply[0];
        progress = reply[3]?.progress ?? undefined;
      } while (progress !== undefined);
      this.state.timed(request.method, since);
      return output;
    } catch (error) {
      this.state.timed(request.method, since, error);
      throw error;
    }
  }

  readonly #emit = (event: StoreEvent): void => this.state.report(event);

  async call<T, Output = T>(build: () => Request, read?: (output: Output) => T): Promise<T> {
    const output = await this.#perform(build(), this.#emit);
    return read ? read(output as Output) : (output as T);
  }

  /** Calls here never join another's transaction. */
  whenFree(): undefined {}

  background<Output>(request: Request, signal?: AbortSignal): Promise<Output> {
    return new Promise((resolve, reject) => {
      const forget = onAbort(signal, () => reject(signal?.reason));
      (this.#perform(request, this.#emit) as Promise<Output>).then(resolve, reject).finally(forget);
    });
  }

  async transaction<T>(body: (port: Port<true>) => T | Promise<T>): Promise<T> {
    const [id, begun] = this.#ask({ kind: "begin" });
    await begun;
    const events: StoreEvent[] = [];
    const since = monotonic();
    let isOpen = true;
    let detail = "rolledBack";
    const call = async <V, Output = V>(build: () => Request, read?: (output: Output) => V): Promise<V> => {
      if (!isOpen) throw transactionEnded();
      const output = await this.#perform(build(), (event) => events.push(event), id);
      return read ? read(output as Output) : (output as V);
    };
    try {
      const result = await body({ state: this.state, isRemote: true, isProvisional: false, call });
      isOpen = false;
      await this.#ask({ kind: "commit" }, id)[1];
      detail = "committed";
      events.forEach(this.#emit);
      return result;
    } catch (error) {
      isOpen = false;
      await this.#ask({ kind: "rollback" }, id)[1].catch(() => {});
      throw error;
    } finally {
      this.state.emit({ type: "transaction", duration: monotonic() - since, detail });
    }
  }

  #rejectAll(error: unknown): void {
    for (const pending of this.#pending.values()) pending.reject(error);
    this.#pending.clear();
  }

  async close(): Promise<void> {
    this.#closed.abort();
    this.#silence.end();
    this.#rejectAll(closed());
    for (const channel of [this.#everyone, this.#inbox, this.#owner]) channel?.close();
    this.#election?.withdraw.abort();
    await this.#election?.ended;
  }
}
