// Driving one of the core's step machines.

import type { Steps } from "../../generated/postgres.js";
import { QuaystoreError } from "../../runtime/errors.js";
import type { Reply } from "../../runtime/request.js";
import type { Connection, Link, Text } from "./drivers/driver.js";
import { causedBy, inTime, reading, withoutValues } from "./failures.js";

type Step =
  | [kind: "statement", sql: string, values: Text[], name: string | undefined]
  | [kind: "script" | "cleanUp", sql: string]
  | [kind: "done", reply: Reply];

/** Sends a step, and gives a statement's cell. */
type Send = (step: Exclude<Step, ["done", Reply]>) => Promise<unknown>;

async function drive(steps: Steps, send: Send): Promise<Reply> {
  let cause: unknown;
  try {
    for (;;) {
      const step = steps.advance() as Step;
      if (step[0] === "done") return step[1];
      try {
        const cell = await send(step);
        steps.answered(typeof cell === "string" ? cell : undefined);
      } catch (thrown) {
        if (step[0] !== "cleanUp") {
          // It is the server's silence, or a refusal of ours. Either way there is nothing more to send.
          if (thrown instanceof QuaystoreError) throw thrown;
          cause = withoutValues(thrown);
        }
        steps.failed(...reading(thrown));
      }
    }
  } catch (error) {
    throw cause === undefined || !(error instanceof QuaystoreError) ? error : causedBy(error, cause);
  } finally {
    steps.free();
  }
}

/** How long the server has for each step. */
export interface Limits {
  queryTimeout: number;
  cleanUpWithin: number;
}

/** Runs a machine on a connection that we hold. */
export function driveOn(connection: Connection, steps: Steps, limits: Limits): Promise<Reply> {
  return drive(steps, (step) => {
    if (step[0] === "statement") {
      return inTime(connection.cell(step[1], step[2], step[3]), limits.queryTimeout, connection);
    }
    if (step[0] === "script") return inTime(connection.script(step[1]), limits.queryTimeout, connection);
    return cleanUp(connection, step[1], limits);
  });
}

/** If this fails, the connection is lost. */
export async function cleanUp(connection: Connection, sql: string, limits: Limits): Promise<void> {
  try {
    await inTime(connection.script(sql), limits.cleanUpWithin, connection);
  } catch (error) {
    connection.isLost = true;
    throw error;
  }
}

/** Runs a machine in a transaction of the caller's, whose limits are the caller's too. It sends only statements. */
export function driveInside(link: Link, steps: Steps): Promise<Reply> {
  return drive(steps, ([, sql, values = []]) => link.cell(sql, values));
}
