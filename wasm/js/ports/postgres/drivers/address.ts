// An address as the core reads it, and as node-postgres takes it.

import { describe, invalid } from "../../../runtime/errors.js";
import type { StoreEvent } from "../../../runtime/events.js";

/** What the core asks of the process. No method may throw. */
export interface Environment {
  variable(name: string): string | undefined;
  /** What a plain file holds, if it can be read. */
  bytesOf(path: string): Uint8Array | undefined;
  /** Whether its permissions keep the group and others out. */
  isPrivate(path: string): boolean;
  user(): string | undefined;
  home(): string | undefined;
  readonly isWindows: boolean;
}

/** What a host that can open sockets supplies. */
export interface Sockets {
  importPg(): Promise<unknown>;
  /** Whether there is a process that idle connections would keep from ending. Its TLS shows certificates, too. */
  hasProcess: boolean;
  environment: Environment;
  readFile(path: string): Promise<string>;
  /** Fails unless `certificate` is for `name`. */
  checkName?(name: string, certificate: never): Error | undefined;
}

interface PemFile {
  path: string;
  label: string;
}

export interface Host {
  name: string;
  ip: string | null;
  port: number;
  password: number[] | null;
}

/** The core's `Address`. */
export interface Address {
  hosts: Host[];
  user: string;
  dbname: string;
  options: string | null;
  applicationName: string;
  connectTimeoutMs: number;
  keepalive: { idleS: number } | null;
  tls: {
    mode: "disable" | "prefer" | "require" | "verify-ca" | "verify-full";
    roots: PemFile | null;
    identity: [certificate: PemFile, key: PemFile] | null;
    allows12: boolean;
    allows13: boolean;
    isDirect: boolean;
    channelBinding: "disable" | "prefer" | "require";
  };
  isBehindPooler: boolean;
  warnings: StoreEvent[];
}

/** A Unix socket has no TLS. */
export function isSocket(host: Host): boolean {
  return host.ip === null && host.name.startsWith("/");
}

/** The options for `tls.connect` that all hosts share, or `undefined` for no TLS. */
export async function tlsOptions({ tls, hosts }: Address, sockets: Sockets): Promise<object | undefined> {
  if (tls.mode === "disable" || hosts.every(isSocket)) return undefined;
  if (!tls.allows12 && !sockets.hasProcess) throw invalid("ssl_min_protocol_version cannot be set in this runtime");
  const read = async (file: PemFile | null | undefined): Promise<string | undefined> => {
    try {
      const text = file ? await sockets.readFile(file.path) : undefined;
      // Node would take such roots for none, and blame the server's certificate.
      if (text?.includes("-----BEGIN") === false) throw new Error("it is no PEM file in UTF-8");
      return text;
    } catch (error) {
      throw invalid(`${file?.label} cannot be used: ${describe(error)}`);
    }
  };
  const verifies = tls.mode.startsWith("verify");
  return {
    rejectUnauthorized: verifies,
    ...(!tls.allows12 && { minVersion: "TLSv1.3" }),
    ...(!tls.allows13 && { maxVersion: "TLSv1.2" }),
    ca: verifies ? await read(tls.roots) : undefined,
    cert: await read(tls.identity?.[0]),
    key: await read(tls.identity?.[1]),
  };
}

function withNameCheck(tls: object, { tls: { mode } }: Address, host: Host, sockets: Sockets): object {
  if (mode === "verify-ca") return { ...tls, checkServerIdentity: () => undefined };
  // By itself node-postgres would check a `hostaddr`, and before version 8.23 it takes any IP address for `localhost`.
  const checkServerIdentity = (_: string, certificate: never) => sockets.checkName?.(host.name, certificate);
  const isNamedApart = host.ip !== null && host.ip !== host.name;
  return { ...tls, ...(isNamedApart && { servername: host.name }), ...(sockets.checkName && { checkServerIdentity }) };
}

/** The options of a `pg.Client`. It would take any that is empty from the environment, by rules of its own. */
export function clientOptions(address: Address, host: Host, tls: object | undefined, sockets: Sockets): object {
  const { channelBinding, isDirect } = address.tls;
  const password = (): string => {
    if (!host.password) throw new Error("the server asks for a password; give one, or set PGPASSWORD or ~/.pgpass");
    return new TextDecoder().decode(Uint8Array.from(host.password));
  };
  return {
    host: host.ip ?? host.name,
    port: host.port,
    user: address.user,
    password,
    database: address.dbname,
    application_name: address.applicationName,
    ssl: tls ? withNameCheck(tls, address, host, sockets) : false,
    sslnegotiation: tls && isDirect ? "direct" : "postgres",
    enableChannelBinding: channelBinding === "require" || (channelBinding === "prefer" && sockets.hasProcess),
    connectionTimeoutMillis: Math.min(address.connectTimeoutMs, 2 ** 31 - 1),
    keepAlive: address.keepalive !== null,
    keepAliveInitialDelayMillis: (address.keepalive?.idleS ?? 0) * 1000,
  };
}
