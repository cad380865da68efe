// Reading again and again, gently.

import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf, read, written } from "./client";
import type { Reads } from "./replies";

const EVERY_MS = 2000;
/** A view rests this many times as long as the quicker of its last two reads, so a slow database is asked less often. */
const REST = 30;
const LONGEST_REST_MS = 60_000;

/**
 * Runs `look` now, and then over and over while the page is seen. It starts afresh when `key` changes. `look` must
 * change nothing once `isStale()`. Gives what is wrong, while it fails.
 */
export function usePolling(key: string, look: (isStale: () => boolean) => Promise<void>): string | undefined {
  const [problem, setProblem] = useState<{ key: string; message: string }>();
  const latest = useRef(look);
  latest.current = look;

  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let round = 0;
    let lastTook = 0;
    async function poll(): Promise<void> {
      clearTimeout(timer);
      const thisRound = ++round;
      const isStale = (): boolean => thisRound !== round;
      const since = performance.now();
      let rest = EVERY_MS;
      try {
        await latest.current(isStale);
        const took = performance.now() - since;
        const quicker = Math.min(took, lastTook);
        rest = Math.min(Math.max(EVERY_MS, quicker * REST), LONGEST_REST_MS);
        lastTook = took;
        if (!isStale()) setProblem(undefined);
      } catch (error) {
        if (!isStale()) setProblem({ key, message: messageOf(error) });
      }
      if (!isStale()) timer = setTimeout(pollIfSeen, rest);
    }
    function pollIfSeen(): void {
      if (!document.hidden) void poll();
    }

    void poll();
    written.addEventListener("write", poll);
    document.addEventListener("visibilitychange", pollIfSeen);
    return () => {
      round++;
      clearTimeout(timer);
      written.removeEventListener("write", poll);
      document.removeEventListener("visibilitychange", pollIfSeen);
    };
  }, [key]);
  return problem?.key === key ? problem.message : undefined;
}

export interface Reading<Reply> {
  /** The latest reply, which stays while later reads fail. It is undefined until the first. */
  reply: Reply | undefined;
  problem: string | undefined;
}

/** A reply that `isFinal` is not read again. */
export function useRead<Name extends keyof Reads>(
  name: Name,
  args: object = {},
  isFinal?: (reply: Reads[Name]) => boolean,
): Reading<Reads[Name]> {
  const key = JSON.stringify([name, args]);
  const [latest, setLatest] = useState<{ key: string; reply: Reads[Name] }>();
  const problem = usePolling(key, async (isStale) => {
    if (latest?.key === key && isFinal?.(latest.reply)) return;
    const reply = await read(name, args);
    if (!isStale()) setLatest({ key, reply });
  });
  return { reply: latest?.key === key ? latest.reply : undefined, problem };
}
