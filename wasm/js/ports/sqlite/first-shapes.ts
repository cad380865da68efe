// A tab of version 0.1 hands replies to its user as they come, so it gets none of the fields that were added since.

type Fields = Record<string, unknown>;

const ADDED_TO_SCHEDULES = ["key", "dedupeKey", "lastFiredAt", "workflow"];

function drop(from: unknown, names: string[]): void {
  for (const name of names) delete (from as Fields)[name];
}

/** Changes the output of `method` in place. */
export function toFirstShape(method: string, output: unknown): void {
  if (method === "schedule.schedule") drop(output, ADDED_TO_SCHEDULES);
  if (method === "store.schedules") for (const schedule of output as unknown[]) drop(schedule, ADDED_TO_SCHEDULES);
  if (method === "store.stats") {
    drop(output, ["workflows"]);
    for (const { controls } of (output as { queues: Fields[] }).queues) drop(controls, ["fair", "history"]);
  }
}
