// postgres.js.

import { invalid } from "../../../runtime/errors.js";
import type { Connection, Ear, Link, Source, Table, Text } from "./driver.js";

interface Result extends Array<(Uint8Array | null)[]> {
  command: string | null;
  count: number | null;
  columns: { name: string; type: number }[] | null;
}

/** The part of a postgres.js `sql` that we use, in a transaction too. */
export interface Sql {
  typed(value: Text, type: number): unknown;
  unsafe(sql: string, values: unknown[], options: { prepare: boolean; simple: boolean }): { raw(): Promise<Result> };
}

/** The same, of a pool. */
export interface SqlPool {
  readonly options: { max: number; prepare: boolean };
  reserve(): Promise<Sql & { release(): void }>;
  listen(
    channel: string,
    hear: (message: string) => void,
    listening: () => void,
    failed: (error: unknown) => void,
  ): Promise<{ unlisten(): Promise<unknown> }>;
}

/** Postgres's type `unknown`. The server works out the real one, and the driver has no serializer for it. */
const UNKNOWN = 705;

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** Raw rows pass no parser and no transform. */
function query(sql: Sql, text: string, values: Text[], prepare: boolean): Promise<Result> {
  const typed = values.map((value) => sql.typed(value, UNKNOWN));
  return sql.unsafe(text, typed, { prepare, simple: false }).raw();
}

export function sqlLink(sql: Sql): Link {
  return {
    async cell(text, values, name) {
      const cell = (await query(sql, text, values, name !== undefined))[0]?.[0];
      return cell && decoder.decode(cell);
    },
  };
}

function connectionOf(reserved: Sql & { release(): void }, rollback: string): Connection {
  const script = async (text: string): Promise<Pick<Table, "command" | "count">> => {
    const result = await reserved.unsafe(text, [], { prepare: false, simple: true }).raw();
    // Several statements give a plain array of results.
    const last = "command" in result ? result : (result as Result[]).at(-1);
    return { command: last?.command ?? "", count: last?.count ?? 0 };
  };
  return {
    ...sqlLink(reserved),
    isLost: false,
    script,
    async table(text, values) {
      const result = await query(reserved, text, values, false);
      const rows = Array.from(result, (row) => Array.from(row, (value) => value && decoder.decode(value)));
      return { command: result.command ?? "", count: result.count ?? 0, columns: result.columns ?? [], rows };
    },
    release() {
      const release = (): void => reserved.release();
      // There is no way to close it. It goes back once it has rolled back, or has been found dead.
      if (this.isLost) script(rollback).then(release, release);
      else release();
    },
  };
}

export function sqlSource(pool: SqlPool, rollback: string): Source {
  // There a reserved connection that closes goes on taking statements, and sends them on somebody else's session.
  if (!("stats" in pool)) {
    throw invalid("postgres.js 3 cannot lend a connection safely; upgrade it to 4, or give connect() the URL");
  }
  let hasEnded = false;
  return {
    size: pool.options.max,
    isInProcess: false,
    isBehindPooler: !pool.options.prepare,
    get hasEnded() {
      return hasEnded;
    },
    async take() {
      try {
        return connectionOf(await pool.reserve(), rollback);
      } catch (error) {
        const { code } = Object(error);
        if (code === "QUEUE_TIMEOUT") return undefined;
        hasEnded ||= code === "CONNECTION_ENDED";
        throw error;
      }
    },
    listen: (channels, ear) => listenOn(pool, channels, ear),
  };
}

/** The driver has a connection of its own for this, and reconnects it by itself. */
async function listenOn(pool: SqlPool, channels: string[], ear: Ear): Promise<() => Promise<void>> {
  const listeners: { unlisten(): Promise<unknown> }[] = [];
  const end = async (): Promise<void> => void (await Promise.allSettled(listeners.map((each) => each.unlisten())));
  try {
    for (const channel of channels) {
      let times = 0;
      const listening = (): void => {
        if (++times > 1) ear.lost(new Error("the listening connection was lost"));
      };
      listeners.push(await pool.listen(channel, (message) => ear.hear(channel, message), listening, ear.lost));
    }
  } catch (error) {
    void end();
    throw error;
  }
  return end;
}
