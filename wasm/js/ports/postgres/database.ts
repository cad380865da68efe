// Running operations on a pool, and what follows their commits.

import {
  type Acks,
  type EnqueueGroup,
  noConnectionCameFree,
  Operation,
  Place,
  Sessions,
  type Steps,
} from "../../generated/postgres.js";
import { hasCode } from "../../runtime/errors.js";
import type { Reply, Request } from "../../runtime/request.js";
import type { StoreState } from "../../runtime/store-state.js";
import { after } from "../../runtime/wait.js";
import { atMost } from "./failures.js";
import type { Lender, Purpose } from "./lender.js";
import type { PostgresSettings } from "./settings.js";
import { driveOn } from "./steps.js";

type BatchOutput = [report: unknown, jobs: unknown];

/** Answers a caller with its ids, or with a promise of them. */
type Enqueuer = (ids: unknown) => void;

/** Runs an operation to its end and frees it. `step` makes one step of it, and gives the reply. */
export async function inSteps(operation: Operation, step: () => Promise<Reply>): Promise<unknown> {
  try {
    for (;;) {
      const [output, , , cutShort] = await step();
      if (!cutShort?.progress) return output;
      operation.resume(cutShort.progress);
    }
  } finally {
    operation.free();
  }
}

export class Database {
  readonly state: StoreState;
  readonly settings: PostgresSettings;
  readonly lender: Lender;
  readonly #sessions: Sessions;
  readonly #enqueuers = new Map<number, Enqueuer>();
  #lastTicket = 0;
  #sendingWakes: Promise<void> | undefined;
  #endGap = (): void => {};
  #isClosing = false;

  constructor(state: StoreState, lender: Lender) {
    this.state = state;
    this.settings = state.settings as PostgresSettings;
    this.lender = lender;
    const { schema, transactionPooler, lockTimeout } = this.settings;
    this.#sessions = new Sessions(
      schema,
      transactionPooler || lender.source.isBehindPooler,
      lockTimeout,
      state.isObserved,
    );
  }

  get connectTimeout(): number {
    return this.lender.source.connectTimeout ?? this.settings.connectTimeout;
  }

  async open(): Promise<void> {
    const { migrate, lockTimeout } = this.settings;
    // The first connection may have to wait for a server to wake, and a migration takes as long as it takes.
    const limits = {
      ...this.settings,
      lockTimeout: lockTimeout + this.connectTimeout,
      queryTimeout: Number.POSITIVE_INFINITY,
    };
    const [refusal] = await this.#alone("call", () => this.#sessions.open(migrate, this.#now()), limits);
    if (refusal) this.state.survived("migrate", refusal);
  }

  /** Throws if the request is refused. */
  check({ method, subject = "", args = "", text = "" }: Request): Operation {
    return new Operation(method, subject, args, text, this.settings.maxPayloadBytes);
  }

  steps(operation: Operation, place: Place): Steps {
    return this.#sessions.perform(operation, place, this.#now());
  }

  beginForCaller(): string {
    return this.#sessions.beginForCaller();
  }

  /** Runs and commits an operation, and frees it. */
  perform(operation: Operation, purpose: Purpose): Promise<unknown> {
    if (operation.isShareable()) return this.#enqueue(operation);
    const acks = operation.splitOffAcks();
    return acks ? this.#besideAcks(operation, acks) : this.#whole(operation, purpose);
  }

  #whole(operation: Operation, purpose: Purpose): Promise<unknown> {
    return inSteps(operation, () => this.#alone(purpose, () => this.steps(operation, Place.Alone)));
  }

  /** The server makes a worker's acks on one connection while it claims on another. */
  async #besideAcks(batch: Operation, acks: Acks): Promise<unknown> {
    const acking = this.#whole(acks.operation(), "background").then(
      (output) => JSON.stringify((output as BatchOutput)[0]),
      (error) => void this.state.survived("work", error),
    );
    try {
      const [report, jobs] = (await this.#whole(batch, "background").finally(() => acking)) as BatchOutput;
      return [JSON.parse(acks.addTo(JSON.stringify(report), await acking)), jobs];
    } finally {
      acks.free();
    }
  }

  #now(): number | undefined {
    return this.state.caller().now;
  }

  async #alone(purpose: Purpose, start: () => Steps, limits = this.settings): Promise<Reply> {
    const connection = await this.lender.take(purpose, limits);
    let reply: Reply;
    try {
      reply = await driveOn(connection, start(), limits);
    } finally {
      await this.lender.giveBack(connection);
    }
    this.committed(reply);
    return reply;
  }

  /** Wakes this store's waiters now and the others' soon, and reports the events. */
  committed([, wakes, events]: Reply): void {
    for (const topic of wakes) {
      this.state.hub.wake(topic);
      this.#sessions.addWake(topic);
    }
    if (wakes.length > 0) this.#sendingWakes ??= this.#sendWakes();
    for (const event of events) this.state.report(event);
  }

  #enqueue(operation: Operation): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const ticket = (this.#lastTicket + 1) >>> 0;
      this.#lastTicket = ticket;
      const group = this.#sessions.arrive(operation, ticket);
      operation.free();
      const giveUp = (): void => {
        if (!this.#sessions.withdraw(ticket)) return;
        this.#enqueuers.delete(ticket);
        reject(noConnectionCameFree());
      };
      const cancel = group ? undefined : after(this.settings.lockTimeout, giveUp);
      this.#enqueuers.set(ticket, (ids) => {
        cancel?.();
        resolve(ids);
      });
      if (group) void this.#sendGroup(group);
    });
  }

  async #sendGroup(group: EnqueueGroup): Promise<void> {
    const tickets = Array.from(group.tickets());
    let results: unknown[];
    try {
      const [ids] = await this.#alone("call", () => this.#sessions.enqueueTogether(group, this.#now()));
      results = (ids as unknown[] | null) ?? group.apart().map((alone) => this.#whole(alone, "call"));
    } catch (error) {
      results = tickets.map(() => Promise.reject(error));
    }
    const next = this.#sessions.finished(group);
    if (next) void this.#sendGroup(next);
    for (const [index, ticket] of tickets.entries()) {
      this.#enqueuers.get(ticket)?.(results[index]);
      this.#enqueuers.delete(ticket);
    }
  }

  async #sendWakes(): Promise<void> {
    // So that `#sendingWakes` is set before it is cleared.
    await undefined;
    for (let wakes = this.#sessions.takeWakes(); wakes; wakes = this.#sessions.takeWakes()) {
      const failure = await this.perform(wakes, "background").catch((error: unknown) => error);
      if (hasCode(failure, "Closed") || (failure && this.#isClosing)) break;
      if (failure) this.state.survived("sendWakes", failure);
      const gap = this.#sessions.wakesEnded(!failure);
      if (this.#isClosing) continue;
      await new Promise<void>((resolve) => {
        // A program that is about to end waits out a gap for its last wakes, but not an outage.
        const cancel = after(gap, resolve, Boolean(failure));
        this.#endGap = () => resolve(cancel());
      });
    }
    this.#sendingWakes = undefined;
  }

  /** Gives the last wakes their chance. */
  async close(): Promise<void> {
    this.#isClosing = true;
    this.#endGap();
    await atMost(this.settings.stopGrace, this.#sendingWakes);
  }
}
