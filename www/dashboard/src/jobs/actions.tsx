// The buttons that change jobs. Each says how many it will touch, asks first, and shows its progress.

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf, server, written } from "../client";
import { announce, Dialog } from "../parts/dialog";
import { DurationInput, durationIn, NumberInput, numberIn } from "../parts/fields";
import { JOB_STATUSES } from "../replies";
import { label, number, plural } from "../words";
import { type Action, Change, type Target } from "./change";

const PENDING = ["ready", "delayed", "retrying", "heldBack"];

const ACTIONS: Record<Action, { button: string; past: string; means: string; takes: readonly string[] }> = {
  runNow: {
    button: "Run now",
    past: "Readied",
    means: "Their delays and backoffs end.",
    takes: ["delayed", "retrying", "heldBack"],
  },
  reschedule: {
    button: "Reschedule",
    past: "Rescheduled",
    means: "What you leave empty stays as it is.",
    takes: PENDING,
  },
  redrive: {
    button: "Redrive",
    past: "Redrove",
    means: "Dead jobs go back to the queue, with fresh attempts.",
    takes: ["dead"],
  },
  cancel: {
    button: "Cancel",
    past: "Cancelled",
    means: "They will not run, and running handlers are told to stop.",
    takes: [...PENDING, "running"],
  },
  delete: {
    button: "Delete",
    past: "Deleted",
    means: "They and their records are gone for good.",
    takes: JOB_STATUSES,
  },
};

function scopeOf({ queue, filter: { status, key, error, payload, alike }, ids }: Target): string {
  if (ids) return `${ids.length === 1 ? `Job ${ids[0]}` : `The ${number(ids.length)} selected jobs`} of ${queue.name}.`;
  const conditions = [
    key && `the key is “${key}”`,
    error && `the error contains “${error}”`,
    alike && `the error is like “${alike}”`,
    payload && `the payload contains “${payload}”`,
  ].filter(Boolean);
  const where = conditions.length > 0 ? ` where ${conditions.join(" and ")}` : "";
  return `Every ${status ? `${label(status).toLowerCase()} ` : ""}job of ${queue.name}${where}, shown or not.`;
}

function destinationIn(form: FormData): object {
  const at = String(form.get("at") ?? "");
  const delay = durationIn(form, "delay");
  if (at && delay !== null) throw new Error("give a delay or a time, not both");
  return { delay, runAt: at ? new Date(at).getTime() : null, priority: numberIn(form, "priority") };
}

function Destination(): VNode {
  return (
    <>
      <div class="field">
        <span>Ready after</span>
        <DurationInput name="delay" title="Ready after" />
      </div>
      <label class="field">
        <span>Or at, in your time zone</span>
        <input type="datetime-local" name="at" />
      </label>
      <div class="field">
        <span>Priority</span>
        <NumberInput name="priority" title="Priority" />
      </div>
    </>
  );
}

function ChangeDialog({
  target,
  action,
  onClose,
}: {
  target: Target;
  action: Action;
  onClose(hasChanged: boolean): void;
}): VNode {
  const { button, past, means } = ACTIONS[action];
  const [change] = useState(() => new Change(target, action));
  const [counted, setCounted] = useState({ count: 0, isFinal: false });
  const [done, setDone] = useState<number>();
  const [problem, setProblem] = useState<string>();
  const isOpen = useRef(true);

  useEffect(() => {
    (async () => {
      for await (const count of change.count()) {
        if (!isOpen.current) return;
        setCounted({ count, isFinal: false });
      }
      setCounted(({ count }) => ({ count, isFinal: true }));
    })().catch((error) => setProblem(messageOf(error)));
    return () => {
      isOpen.current = false;
    };
  }, []);

  const mayStart = counted.isFinal && counted.count > 0 && done === undefined;
  async function make(form: FormData): Promise<void> {
    if (!mayStart) return;
    let total = 0;
    try {
      const to = destinationIn(form);
      setProblem(undefined);
      setDone(0);
      for await (total of change.make(to)) {
        setDone(total);
        if (!isOpen.current) break;
      }
      const rest = isOpen.current ? "; the others had moved on, or cannot be changed" : ", and then stopped";
      announce(`${past} ${plural(total, "job")}${total < counted.count ? rest : ""}.`);
      onClose(true);
    } catch (error) {
      setDone(undefined);
      setProblem(
        `${messageOf(error)}${total > 0 ? ` Before that, it ${past.toLowerCase()} ${plural(total, "job")}.` : ""}`,
      );
    } finally {
      written.dispatchEvent(new Event("write"));
    }
  }

  const jobs = plural(counted.count, "job");
  const question = counted.count > 0 ? `${button}: ${jobs}?` : `${button}: it applies to none of these jobs`;
  return (
    <Dialog
      title={counted.isFinal ? question : `Counting: ${jobs} so far…`}
      onClose={() => onClose(false)}
      onSubmit={make}
    >
      <p>{scopeOf(target)}</p>
      <p class="muted">{means}</p>
      {action === "reschedule" && <Destination />}
      {done !== undefined && (
        <label class="progress">
          {past} {number(done)} of {number(counted.count)} <progress value={done} max={counted.count} />
        </label>
      )}
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      <div class="buttons">
        <button type="button" onClick={() => onClose(false)}>
          {done === undefined ? "Back" : "Stop"}
        </button>
        <button
          type="submit"
          class={action === "delete" || action === "cancel" ? "primary danger" : "primary"}
          aria-disabled={!mayStart}
        >
          {action === "runNow" ? `Run ${jobs} now` : `${button} ${jobs}`}
        </button>
      </div>
    </Dialog>
  );
}

/** `statuses` are those that the jobs may have, which decide the buttons. */
export function JobButtons({
  target,
  statuses,
  onChanged,
}: {
  target: Target;
  statuses: readonly string[];
  onChanged?(): void;
}): VNode | null {
  // The target is kept as it was when the dialog opened.
  const [open, setOpen] = useState<{ action: Action; target: Target }>();
  if (server.isReadOnly) return null;
  const actions = (Object.keys(ACTIONS) as Action[]).filter((action) =>
    ACTIONS[action].takes.some((status) => statuses.includes(status)),
  );
  return (
    <>
      {actions.map((action) => (
        <button key={action} type="button" onClick={() => setOpen({ action, target })}>
          {ACTIONS[action].button}
        </button>
      ))}
      {open && (
        <ChangeDialog
          {...open}
          onClose={(hasChanged) => {
            setOpen(undefined);
            if (hasChanged) onChanged?.();
          }}
        />
      )}
    </>
  );
}
