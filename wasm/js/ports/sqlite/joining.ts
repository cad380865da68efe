// Joining a transaction that the store did not begin, with `within(db)`.

import { invalid, QuaystoreError } from "../../runtime/errors.js";
import { verbOf } from "../../runtime/sql.js";
import type { StoreState } from "../../runtime/store-state.js";
import type { Port } from "../port.js";
import type { Engine, Hooks } from "./engine.js";

/** The error of a write that `join: "explicit"` keeps out of such a transaction. */
export function notJoined(): QuaystoreError {
  return new QuaystoreError(
    "Busy",
    "a transaction that the store did not begin is open on the connection; use within(db) to join it, or try again " +
      "once it has ended",
  );
}

/** The store would take such a transaction for somebody else's, and so refuse to end it. */
export function refuseToBegin(sql: string): void {
  if (!["begin", "savepoint"].includes(verbOf(sql))) return;
  throw invalid('with join: "explicit", begin a transaction with store.transaction(), or on the database itself');
}

export const ONLY_READING: Hooks = { refuseWrite: notJoined };

/** The port of the transaction that is open on `connection`, if that is the one which the store is attached to. */
export function joinedBy(
  connection: unknown,
  engine: Engine,
  state: StoreState,
  call: Port<false>["call"],
): Port<false> | undefined {
  if (connection === undefined || connection !== engine.driver.connection) return undefined;
  return {
    state,
    isRemote: false,
    isProvisional: true,
    call(build, read) {
      const { driver } = engine;
      // It would commit by itself, whatever became of the transaction that it was meant for.
      if (!driver.hidesTransactions && !driver.inTransaction()) {
        throw invalid("within(db) needs a transaction that is open on db; outside one, call the handle directly");
      }
      return call(build, read);
    },
  };
}
