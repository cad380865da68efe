// The one connection that listens, for wakes and notifications alike. It is made when somebody first waits.
//
// It is trusted only while it hears the echoes that we send it through the pool. Until then, waiters poll.

import { afterFailures, readNotification } from "../../generated/postgres.js";
import { closed, hasCode, invalid, QuaystoreError } from "../../runtime/errors.js";
import { EVERYTHING } from "../../runtime/request.js";
import { after, freshId, onAbort } from "../../runtime/wait.js";
import type { Database } from "./database.js";
import type { Listen } from "./drivers/driver.js";
import { atMost, fromDriver, inTime } from "./failures.js";
import { Notifications } from "./notifications.js";

/** The topic of `store.listen`. */
const NOTIFIED = "n";

/** A connection that has never heard an echo gets this many chances, since a stalled process can miss one. */
const CHANCES = 2;

/** What listening comes to behind a transaction pooler. */
const IS_SHARED = Symbol("sessions are shared");

const DEAF = "LISTEN does not work through a transaction pooler; set the option listen to a direct URL";

/** Resolves after `ms`, or when `signal` aborts. It lets the process exit. */
function idle(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    let forget = (): void => {};
    const cancel = after(ms, () => resolve(forget()), true);
    forget = onAbort(signal, () => resolve(cancel()));
  });
}

export class Listening {
  readonly #database: Database;
  readonly #listen: Listen | undefined;
  readonly #echoChannel = `quaystore_${freshId()}`;
  readonly #notifications: Notifications;
  readonly #closed = new AbortController();
  /** What to call when each echo is heard. */
  readonly #echoes = new Map<string, () => void>();
  /** The calls of `store.listen` that wait for the connection. Each is given the reason if there will be none. */
  readonly #joiners = new Set<(refusal?: Error) => void>();
  #running: Promise<void> | undefined;
  #connection: AbortController | undefined;
  #hasEverHeard = false;
  #unheardEchoes = 0;
  #isPolling = false;
  #hasListeners = false;
  #refusal: Error | undefined;

  /** With no `listen`, it only polls, and refuses listeners for `reason`. */
  constructor(database: Database, listen: Listen | undefined, reason = DEAF) {
    this.#database = database;
    this.#listen = listen;
    this.#refusal = listen ? undefined : invalid(reason);
    this.#notifications = new Notifications(database.settings.notifyBacklog);
    database.state.hub.onWanted = () => this.#start();
  }

  /** Answers the request that reads SQLite's table of notifications. */
  async read(after: number | undefined): Promise<object> {
    if (after === undefined) await inTime(this.#catchUp(), this.#database.settings.queryTimeout, { isLost: false });
    return this.#notifications.page(after);
  }

  /** Resolves once everything that was committed so far has been heard. */
  async #catchUp(): Promise<void> {
    this.#start();
    do {
      if (this.#refusal) throw this.#refusal;
      if (!this.#connection) {
        await new Promise<void>((resolve, reject) => this.#joiners.add((error) => (error ? reject(error) : resolve())));
      }
    } while (this.#connection && !(await this.#echo(this.#connection)));
    this.#hasListeners = true;
  }

  #start(): void {
    if (this.#closed.signal.aborted) return;
    if (this.#listen) this.#running ??= this.#run(this.#listen);
    void this.#poll();
  }

  async #poll(): Promise<void> {
    if (this.#isPolling) return;
    this.#isPolling = true;
    const { state, settings } = this.#database;
    const { signal } = this.#closed;
    while (!this.#connection && state.hub.isWanted && !signal.aborted) {
      await idle(settings.pollInterval ?? settings.pollWithoutListen, signal);
      state.hub.wake(EVERYTHING);
    }
    this.#isPolling = false;
  }

  async #run(listen: Listen): Promise<void> {
    const { state, lender } = this.#database;
    const { signal } = this.#closed;
    for (let failures = 1; !signal.aborted && !lender.source.hasEnded; failures++) {
      const error = await this.#listenUntilLost(listen).catch(fromDriver);
      if (this.#connection) failures = 1;
      this.#connection = undefined;
      if (signal.aborted || hasCode(error, "Closed")) return;
      void this.#poll();
      if (error === IS_SHARED || (!this.#hasEverHeard && this.#unheardEchoes === CHANCES)) return this.#giveUp();
      if (this.#hasEverHeard || this.#unheardEchoes === 0) state.survived("listen", error);
      await idle(afterFailures(failures), signal);
    }
  }

  #giveUp(): void {
    const { state } = this.#database;
    this.#refusal = invalid(DEAF);
    state.report({ type: "polling", detail: `waiters poll, because ${DEAF}, or to false` });
    this.#tellJoiners(this.#refusal);
  }

  #tellJoiners(refusal?: Error): void {
    for (const tell of this.#joiners) tell(refusal);
    this.#joiners.clear();
  }

  /** It ends by rejecting, unless it finds that it cannot listen at all. */
  async #listenUntilLost(listen: Listen): Promise<typeof IS_SHARED> {
    const { state, settings } = this.#database;
    const connection = new AbortController();
    const forget = onAbort(this.#closed.signal, () => connection.abort(closed()));
    const starting = listen([settings.schema, this.#echoChannel], {
      hear: (channel, message) => this.#hear(channel, message),
      lost: (error) => connection.abort(error),
    });
    try {
      const tooLong = idle(this.#database.connectTimeout + settings.answerWithin, connection.signal);
      if (await Promise.race([starting.then((end) => end === undefined), tooLong])) return IS_SHARED;
      if (await this.#echo(connection)) this.#trust(connection);
      while (!connection.signal.aborted) {
        await idle(settings.pingEvery, connection.signal);
        if (!state.hub.topics.includes(NOTIFIED)) this.#notifications.clear();
        // A pool that is busy or down says nothing of this connection.
        if (state.hub.isWanted) await this.#echo(connection).catch(() => {});
      }
      throw connection.signal.reason;
    } finally {
      forget();
      connection.abort();
      await atMost(
        settings.stopGrace,
        starting.then((end) => end?.()),
      );
    }
  }

  #trust(connection: AbortController): void {
    const { state } = this.#database;
    if (this.#hasEverHeard) {
      state.emit({ type: "reconnected" });
      this.#notifications.add(null);
    }
    this.#hasEverHeard = true;
    this.#connection = connection;
    state.hub.wake(EVERYTHING);
    this.#tellJoiners();
  }

  /** Gives whether the connection heard it. If not, the connection is given up. */
  async #echo(connection: AbortController): Promise<boolean> {
    if (connection.signal.aborted) return false;
    const message = freshId();
    const heard = new AbortController();
    this.#echoes.set(message, () => heard.abort());
    try {
      const echo = this.#database.check({ method: "store.echo", subject: this.#echoChannel, text: message });
      await this.#database.perform(echo, "background");
      const forget = onAbort(connection.signal, () => heard.abort());
      await idle(this.#database.settings.answerWithin, heard.signal);
      forget();
    } finally {
      this.#echoes.delete(message);
    }
    if (!heard.signal.aborted) {
      this.#unheardEchoes++;
      connection.abort(new QuaystoreError("Database", "Postgres does not answer on the listening connection"));
    }
    if (connection.signal.aborted && this.#connection === connection) this.#connection = undefined;
    return !connection.signal.aborted;
  }

  #hear(channel: string, message: string): void {
    const { state, settings } = this.#database;
    if (channel === this.#echoChannel) this.#echoes.get(message)?.();
    if (channel !== settings.schema) return;
    const notification = readNotification(message);
    if (notification && this.#hasListeners) this.#notifications.add(notification);
    state.hub.wake(notification ? NOTIFIED : message);
  }

  async close(): Promise<void> {
    this.#refusal = closed();
    this.#closed.abort();
    this.#tellJoiners(this.#refusal);
    await atMost(this.#database.settings.stopGrace, this.#running);
  }
}
