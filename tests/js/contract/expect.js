// Waiting and checking, with nothing that a browser or a worker lacks.

import { matches } from "./player.js";

export const PATIENCE = 20_000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function until(holds) {
  for (const giveUpAt = Date.now() + PATIENCE; !(await holds()); await sleep(3)) {
    if (Date.now() > giveUpAt) throw new Error(`it did not happen in time: ${holds}`);
  }
}

export function expect(actual, expected) {
  if (!matches(actual, expected))
    throw new Error(`expected ${JSON.stringify(expected)}, got ${JSON.stringify(actual)}`);
}

/** What a call throws or rejects with. */
export async function failure(call) {
  try {
    await call();
  } catch (error) {
    return error;
  }
  throw new Error(`it did not fail: ${call}`);
}

export const drained = (queue) => until(async () => (await queue.list()).length === 0);

/** Opens a store that records its events. `eventsOf(type)` gives those so far. */
export async function observed(open, options) {
  const events = [];
  const store = await open({ ...options, onEvent: (event) => events.push(event) });
  return { store, eventsOf: (type) => events.filter((event) => event.type === type) };
}
