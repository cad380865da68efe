// Mutants that change no answer on Linux: a name without its position, and why. Each excuses one survivor.

export const harmless = new Map([
  ["replace * with / in is_too_deep", "fewer payloads take the shortcut, and the full check gives the same answer"],
  ["replace * with + in is_too_deep", "fewer payloads take the shortcut, and the full check gives the same answer"],
  ["replace < with <= in instant", "adding and subtracting zero are the same"],
  ["replace / with % in instant", "only Windows reaches it, which is not tested"],
  ["replace / with * in instant", "only Windows reaches it, which is not tested"],
  ["replace < with <= in free_checked", "the spare statement finds no job still held"],
  [
    "replace match guard first.epoch_s != second.epoch_s with true in Local<'a>::resolve",
    "both readings of the time are then one instant",
  ],
  ["replace > with >= in Planner::receive", "a job's first claim has no earlier handler to find"],
]);
