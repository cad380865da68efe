import { describeQueue } from "../generated/quaystore.js";
import { nameText, plainOptions } from "./encode.js";
import type { QueueOptions } from "./options.js";

/** What a queue handle knows of its queue. */
export interface QueueId {
  /** Its name in the database, which for an outbox has a prefix. */
  storedName: string;
  /** The subject of its requests: its name and the handle's options, as JSON. */
  subject: string;
}

/** Checks a handle's name and options. */
export function queueId(name: string, isOutbox: boolean, options: QueueOptions | undefined): QueueId {
  return describeQueue(nameText(isOutbox ? "outbox name" : "queue name", name), isOutbox, plainOptions(options));
}
