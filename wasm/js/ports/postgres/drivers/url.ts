// A pool of our own, made with node-postgres from a URL as the core reads it.

import { readUrl } from "../../../generated/postgres.js";
import { describe, invalid } from "../../../runtime/errors.js";
import type { Source } from "./driver.js";
import { type PgPool, pgSource } from "./pg.js";

/** What a host that can open sockets supplies. */
export interface Sockets {
  importPg(): Promise<new (options: object) => PgPool>;
  /** Whether there is a process that idle connections would keep from ending. */
  hasProcess: boolean;
  readFile(path: string): Promise<string>;
}

interface Address {
  /** By libpq's names. */
  settings: Record<string, string | undefined>;
  tls: { mode: string; roots: string | null; certificate: string | null; key: string | null };
  isBehindPooler: boolean;
}

/** What a URL may ask of the crate, and node-postgres cannot do. To ignore one could reach the wrong server. */
function unsupported({ host, hostaddr, target_session_attrs }: Address["settings"]): string | false {
  if (host?.includes(",")) return "several hosts";
  if (hostaddr) return "hostaddr";
  return (target_session_attrs ?? "any") !== "any" && "target_session_attrs";
}

async function tlsOptions({ mode, ...files }: Address["tls"], sockets: Sockets): Promise<object | false> {
  if (mode === "disable") return false;
  const read = async (parameter: string, path: string | null): Promise<string | undefined> => {
    try {
      return path === null ? undefined : await sockets.readFile(path);
    } catch (error) {
      throw invalid(`${parameter} cannot be used: ${describe(error)}`);
    }
  };
  return {
    rejectUnauthorized: mode.startsWith("verify"),
    ...(mode === "verify-ca" && { checkServerIdentity: () => undefined }),
    ca: await read("sslrootcert", files.roots),
    cert: await read("sslcert", files.certificate),
    key: await read("sslkey", files.key),
  };
}

/** Gives a pool that has not connected yet, and the function that ends it. */
export async function sourceAt(
  url: string,
  sockets: Sockets | undefined,
  connectTimeout: number,
): Promise<[Source, end: () => Promise<void>]> {
  if (!/^\s*postgres(ql)?:\/\//i.test(url)) throw invalid("a Postgres URL starts with postgres:// or postgresql://");
  const { settings, tls, isBehindPooler }: Address = readUrl(url);
  const lacking = unsupported(settings);
  if (lacking) throw invalid(`the pg package cannot take ${lacking}; remove that from the URL, or pass postgres.js`);
  if (!sockets) throw invalid("a browser cannot reach a Postgres URL; pass a PGlite");
  const Pool = await sockets.importPg();
  const host = settings.host ?? "localhost";
  const options = {
    host,
    port: Number(settings.port ?? 5432),
    user: settings.user,
    password: settings.password,
    database: settings.dbname,
    options: settings.options,
    application_name: settings.application_name ?? "quaystore",
    sslnegotiation: settings.sslnegotiation,
    enableChannelBinding: settings.channel_binding !== "disable",
    connectionTimeoutMillis: Number(settings.connect_timeout ?? 0) * 1000 || connectTimeout,
    keepAlive: settings.keepalives !== "0",
    keepAliveInitialDelayMillis: Number(settings.keepalives_idle ?? 30) * 1000,
    allowExitOnIdle: sockets.hasProcess,
  };
  const open = (ssl: object | false): PgPool => {
    const pool = new Pool({ ...options, ssl });
    // The pool drops an idle connection that fails, and the next call makes a new one.
    pool.on("error", () => {});
    return pool;
  };
  // A Unix socket has no TLS.
  let pool = open(!host.startsWith("/") && (await tlsOptions(tls, sockets)));
  if (tls.mode === "prefer" && (await lacksTls(pool))) {
    await pool.end();
    pool = open(false);
  }
  return [pgSource(pool, connectTimeout, isBehindPooler), () => pool.end()];
}

/** node-postgres has no `prefer`. */
async function lacksTls(pool: PgPool): Promise<boolean> {
  try {
    (await pool.connect()).release();
    return false;
  } catch (error) {
    if (Object(error).message === "The server does not support SSL connections") return true;
    await pool.end();
    throw error;
  }
}
