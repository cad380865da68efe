// Why a queue's jobs are waiting, in words.

import type { ComponentChildren, VNode } from "preact";
import { jobHref } from "../address";
import { now, server } from "../client";
import type { Rate, Reason, Summary } from "../replies";
import { duration, number, plural, relative } from "../words";

const rateText = ({ limit, per }: Rate): string => `${number(limit)} per ${duration(per)}`;

function keyLimits({ controls: { ordered, maxRunningPerKey, ratePerKey } }: Summary): string {
  const limits = [
    ordered && "in order",
    maxRunningPerKey && `${number(maxRunningPerKey)} at once`,
    ratePerKey && rateText(ratePerKey),
  ];
  return limits.filter(Boolean).join(", ");
}

function explained(reason: Reason, summary: Summary): [tone: string, words: ComponentChildren] {
  const { controls, staff } = summary;
  switch (reason.type) {
    case "paused":
      return [
        "retrying",
        reason.until === null ? "Paused until it is resumed" : `Paused, and resumes ${relative(reason.until)}`,
      ];
    case "noWorker":
      return ["dead", server.hasAdditions ? "No live worker has checked in" : "Nothing is running"];
    case "blockedByDead":
      return [
        "dead",
        <>
          A key is blocked by <a href={jobHref(reason.job)}>dead job {reason.job}</a>
        </>,
      ];
    case "atRunningLimit":
      return ["heldBack", `At its limit of ${number(controls.maxRunning ?? 0)} running`];
    case "atRate":
      return ["heldBack", `At its rate of ${controls.rate && rateText(controls.rate)}`];
    case "keysAtLimit":
      return [
        "heldBack",
        keyLimits(summary) ? `Keys are at their limit: ${keyLimits(summary)}` : "Jobs wait behind running duplicates",
      ];
    case "workersAreBusy":
      return ["muted", `Every slot is busy: ${plural(staff.slots, "slot")}`];
  }
}

function calm({ counts, staff }: Summary): string {
  const workers = staff.workers > 0 ? plural(staff.workers, "worker") : "no worker listed";
  return `${counts.running.count + counts.ready.count > 0 ? "Moving" : "Nothing is ready"}, ${workers}`;
}

/** It takes one line however many reasons there are, so rows keep their places. `inFull` lets it wrap. */
export function Reasons({ of, inFull }: { of: Summary; inFull?: boolean }): VNode {
  return (
    <p class={inFull ? "reasons full" : "reasons"}>
      {of.reasons.length === 0 && <span class="muted">{calm(of)}</span>}
      {of.reasons.map((reason) => {
        const [tone, words] = explained(reason, of);
        return (
          <span key={reason.type} class={tone}>
            {words}
          </span>
        );
      })}
    </p>
  );
}

/** How long the oldest job that could run has waited. */
export function oldestWait({ counts: { oldest, isOldestCapped } }: Summary): string {
  if (oldest === null) return "";
  return `${isOldestCapped ? "≥ " : ""}${duration(Math.max(0, now() - oldest))}`;
}
