import { lockStillHeld } from "../generated/quaystore.js";
import type { Answer, StorePort } from "../ports/port.js";
import { argsText, callable, nameText, optionalSignal, record } from "../runtime/encode.js";
import { closed, hasCode, QuaystoreError } from "../runtime/errors.js";
import { Waiter } from "../runtime/hub.js";
import { checked } from "../runtime/options.js";
import { Outage } from "../runtime/outage.js";
import type { Request } from "../runtime/request.js";
import type { Runner } from "../runtime/store-state.js";
import { breathe, freshId, onAbort, sleep } from "../runtime/wait.js";
import { keep } from "../worker/renewal.js";

/** The options of `tryLock`. */
export interface LockOptions {
  /** How long the lock lasts unless renewed. */
  ttl: number;
  /** A name to ask under, in place of a fresh one. An owner who asks again gets the same lock, with its TTL not refreshed. */
  owner?: string;
}

/** The options of `withLock`. */
export interface WithLockOptions {
  /** How long the lock would outlast a crash. It is renewed while the body runs. */
  ttl: number;
  /**
   * How long to wait for the lock before rejecting with `Timeout`. By default there is no limit.
   * The wait goes on through an outage of the database, unless this is 0.
   */
  wait?: number;
  /** Ends the wait, and is passed on to the body's signal. */
  signal?: AbortSignal;
}

interface Holder {
  granted: boolean;
  token: number;
  leftMs: number;
}

function request(name: string, method: string, args: object): Request {
  return { method: `lock.${method}`, subject: nameText("lock name", name), args: argsText(args) };
}

/** A lock that was granted. It lapses silently at its TTL. */
export class Lock<Remote extends boolean = false> implements Disposable, AsyncDisposable {
  /** The lock's name. */
  readonly name: string;
  /** The name it was granted to. */
  readonly owner: string;
  /** A number that is higher for each new holder. Send it with your writes, and have their receiver refuse a lower one. */
  readonly token: number;
  readonly #port: StorePort<Remote>;
  readonly #ttl: number;

  /** @internal */
  constructor(port: StorePort<Remote>, name: string, { owner, ttl }: Required<LockOptions>, token: number) {
    this.#port = port;
    this.#ttl = ttl;
    this.name = name;
    this.owner = owner;
    this.token = token;
  }

  /** Starts a full new window of `ttl`, by default the first one's. Gives `false` if the lock has lapsed. */
  renew(ttl: number = this.#ttl): Answer<boolean, Remote> {
    return this.#port.call(() => request(this.name, "renewLock", { token: this.token, ttl }));
  }

  /** Gives the lock up. Gives `false` if it had lapsed. */
  release(): Answer<boolean, Remote> {
    return this.#port.call(() => request(this.name, "releaseLock", { token: this.token }));
  }

  /** Releases the lock. */
  [Symbol.dispose](): void {
    // Through `connect()` nobody awaits it, and the lock lapses by itself.
    void Promise.resolve(this.release()).catch(() => {});
  }

  /** Releases the lock. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.release();
  }
}

/** @internal */
export function tryLock<Remote extends boolean>(
  port: StorePort<Remote>,
  name: string,
  given: LockOptions,
): Answer<Lock<Remote> | null, Remote> {
  let options: Required<LockOptions>;
  const ask = (): Request => {
    options = { ...given, owner: record(given).owner ?? freshId() };
    return request(name, "tryLock", { options });
  };
  return port.call(ask, (holder: Holder) => (holder.granted ? new Lock(port, name, options, holder.token) : null));
}

/** @internal */
export async function withLock<T, Remote extends boolean>(
  port: StorePort<Remote>,
  name: string,
  given: WithLockOptions,
  body: (lock: Lock<Remote>, context: { readonly signal: AbortSignal }) => T | Promise<T>,
): Promise<T> {
  const { signal: givenSignal, ...plain } = record(given);
  const { ttl, wait } = checked<{ ttl: number; wait: number | null }>("withLock", plain);
  const signal = optionalSignal(givenSignal);
  const options = { ttl, owner: freshId() };
  callable("the body", body);

  const unreserve = port.reserveForRenewals?.();
  const lost = new AbortController();
  const released = new AbortController();
  // Closing the store signals the body, and waits for the release. A request that is under way may yet win the lock.
  const running: Runner = {
    async stop({ timeout = 0 } = {}) {
      lost.abort(new QuaystoreError("ClaimLost", `the lock ${JSON.stringify(name)} ends, as the store is closing`));
      const { stopGrace, lockBodyGrace } = port.state.settings;
      await sleep(Math.min(timeout + stopGrace, lockBodyGrace), released.signal);
    },
  };
  port.state.lockBodies.add(running);
  const forgetSignal = onAbort(signal, () => lost.abort(signal?.reason));
  try {
    const [token, askedAt] = await acquire(port, name, options, wait ?? Number.POSITIVE_INFINITY, signal, lost.signal);
    const finished = new AbortController();
    void keep(port, request(name, "renewLock", { token, ttl }), ttl, askedAt, finished).then((wasLost) => {
      if (wasLost) lost.abort(new QuaystoreError("ClaimLost", `the lock ${JSON.stringify(name)} was lost`));
    });
    try {
      return await body(new Lock(port, name, options, token), { signal: lost.signal });
    } finally {
      finished.abort();
      await release(port, name, token);
    }
  } finally {
    unreserve?.();
    forgetSignal();
    port.state.lockBodies.delete(running);
    released.abort();
    await breathe();
  }
}

/** It never rejects: the body's work is done, and the lock lapses by itself. */
async function release(port: StorePort<boolean>, name: string, token: number): Promise<void> {
  await port.background(request(name, "releaseLock", { token })).catch((error) => {
    if (!hasCode(error, "Closed")) port.state.survived("releaseLock", error);
  });
}

/** Gives the token, and when the winning request was made. `endsPause` aborts with `signal`, and on a close. */
async function acquire(
  port: StorePort<boolean>,
  name: string,
  options: Required<LockOptions>,
  wait: number,
  signal: AbortSignal | undefined,
  endsPause: AbortSignal,
): Promise<[token: number, askedAt: number]> {
  const state = port.state;
  const ask = request(name, "tryLock", { options });
  const giveUpAt = state.elapsed() + wait;
  const waiter = new Waiter(state.hub, `l${name}`, endsPause);
  const outage = new Outage(state);
  try {
    for (;;) {
      signal?.throwIfAborted();
      if (state.isClosing) throw closed();
      const askedAt = state.elapsed();
      let pause: number;
      try {
        const holder = await port.background<Holder>(ask, signal, state.whenElapsed(giveUpAt));
        // An earlier request may have won it, and lost its answer.
        if (holder.granted) return [holder.token, askedAt - Math.max(0, options.ttl - holder.leftMs)];
        outage.end();
        pause = Math.min(holder.leftMs, state.settings.safetyPoll);
      } catch (error) {
        if (wait === 0) throw error;
        pause = outage.survive("tryLock", error);
      }
      const left = giveUpAt - state.elapsed();
      if (left <= 0) throw outage.timeout(lockStillHeld(name));
      await waiter.wait(Math.min(left, pause));
    }
  } finally {
    waiter.end();
  }
}
