// What the WASM module calls. Nothing here may throw.

import { lasting, QuaystoreError } from "./errors.js";

export function makeError(
  code: string,
  message: string,
  isLasting: boolean,
  cause?: string,
  sqliteCode?: number,
): QuaystoreError {
  const options = cause === undefined ? undefined : { cause: Object.assign(new Error(cause), { sqliteCode }) };
  const error = new QuaystoreError(code, message, options);
  if (isLasting) lasting.add(error);
  return error;
}

const formats = new Map<string, Intl.DateTimeFormat>();

/** A zone's offset from UTC in seconds. `Intl` has the data, so the module ships none. */
export function zoneOffset(timeZone: string, atSeconds: number): number | undefined {
  try {
    let format = formats.get(timeZone);
    if (!format) {
      if (formats.size > 1000) formats.clear();
      format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
      formats.set(timeZone, format);
    }
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT([+−-])(\d+):(\d+)(?::(\d+))?/.exec(format.format(atSeconds * 1000)) ?? [];
    return (sign === "+" ? 1 : -1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  } catch {
    return undefined;
  }
}

/** What a host knows of the process that it is. */
export interface ThisProcess {
  hostName(): string | undefined;
  id: number | undefined;
}

let thisProcess: ThisProcess = { hostName: () => globalThis.location?.host, id: undefined };

export function useProcess(ofHost: ThisProcess): void {
  thisProcess = ofHost;
}

export function hostName(): string {
  return thisProcess.hostName() || "unknown";
}

export function processId(): number | undefined {
  return thisProcess.id;
}
