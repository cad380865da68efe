import { describeQueue } from "../generated/quaystore.js";
import { nameText, plainOptions, record } from "./encode.js";
import type { HandleOptions } from "./options.js";
import { optionalSchema, type PayloadSchema } from "./payload-schema.js";

/** What a queue handle knows of its queue. */
export interface QueueId {
  /** Its name in the database, which for an outbox has a prefix. */
  storedName: string;
  /** The subject of its requests: its name and the handle's options, as JSON. */
  subject: string;
  /** The handle's `payloadSchema`. */
  schema?: PayloadSchema | undefined;
}

/** Checks a handle's name and options. */
export function queueId(name: string, isOutbox: boolean, options: HandleOptions | undefined): QueueId {
  const checkedName = nameText(isOutbox ? "outbox name" : "queue name", name);
  const { payloadSchema, ...stamps } = record(options);
  return { ...describeQueue(checkedName, isOutbox, plainOptions(stamps)), schema: optionalSchema(payloadSchema) };
}
