// Replies as the text of a receipt. The rows of a user's SQL may hold values that JSON has no form for.

import type { Reply } from "../../runtime/request.js";
import type { Engine } from "../sqlite/engine.js";
import type { Asked } from "./protocol.js";

function encode(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return { "\0bigint": String(value) };
  if (value instanceof Uint8Array) return { "\0bytes": Array.from(value) };
  return typeof value === "number" && !Number.isFinite(value) ? { "\0number": String(value) } : value;
}

function decode(_key: string, value: unknown): unknown {
  const tagged = Object(value);
  if ("\0bigint" in tagged) return BigInt(tagged["\0bigint"]);
  if ("\0bytes" in tagged) return Uint8Array.from(tagged["\0bytes"]);
  return "\0number" in tagged ? Number(tagged["\0number"]) : value;
}

/** Stores a reply, in the transaction that is open. */
export function keep(engine: Engine, { tab, id, oldestOpen, action }: Asked, reply: Reply): void {
  const text = JSON.stringify(reply, action.kind === "call" && action.request.own ? encode : undefined);
  engine.perform({ method: "receipt.keep", subject: tab, args: JSON.stringify({ request: id, oldestOpen }), text });
}

/** The reply to a request that an earlier owner committed. */
export function recall(engine: Engine, { tab, id }: Asked): Reply | undefined {
  const [text] = engine.perform({ method: "receipt.recall", subject: tab, args: JSON.stringify({ request: id }) });
  return typeof text === "string" ? JSON.parse(text, decode) : undefined;
}

/** Drops the receipts of every tab but `tabs`. */
export function keepOnly(engine: Engine, tabs: string[]): void {
  engine.perform({ method: "receipt.keepOnly", text: tabs.join("\n") });
}
