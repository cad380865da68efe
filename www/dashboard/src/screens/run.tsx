import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { jobHref, runHref } from "../address";
import { now, server, write } from "../client";
import { Block, Empty, Facts, Heading, Loaded, Moment, Section, Status, SubjectLink } from "../parts/basics";
import { Ask } from "../parts/dialog";
import { useRead } from "../polling";
import type { Run as RunInfo, Step } from "../replies";
import { duration, number, plural, relative } from "../words";
import { Data, Stack } from "./job";

const STEPS_AT_A_TIME = 200;

const KINDS = {
  step: "step",
  transaction: "transaction",
  sleep: "sleep",
  waitFor: "wait for a signal",
  child: "child",
  children: "children",
};

function standing(step: Step, run: RunInfo): string {
  const { kind, status, attempts, startedAt, finishedAt, dueAt, children, childCount, result } = step;
  const tries = attempts > 1 ? `, in ${plural(attempts, "attempt")}` : "";
  if (status !== "waiting") {
    const time = `${duration((finishedAt ?? startedAt) - startedAt)}${tries}`;
    if (status === "failed") return `failed after ${time}`;
    const hasTimedOut = kind === "waitFor" && result?.text === "null";
    return hasTimedOut ? `timed out after ${time}` : `took ${time}`;
  }
  if (run.finishedAt !== null) return "was waiting when the run ended";
  if (children) return `${number(children.ended)} of ${number(childCount)} have ended`;
  if (dueAt === null) return "is waiting";
  if (kind === "sleep") return `wakes ${relative(dueAt)}`;
  return kind === "waitFor"
    ? `is waiting, and times out ${relative(dueAt)}`
    : `failed ${plural(attempts, "time")}, and is tried again ${relative(dueAt)}`;
}

function Children({ of: { children, childCount } }: { of: Step }): VNode | null {
  return (
    children && (
      <p class="children">
        Runs of <SubjectLink of={{ kind: "workflow", name: children.workflow }} />:{" "}
        {children.ids.map((id, index) => (
          <a key={id} href={runHref(children.workflow, id)}>
            {childCount === 1 ? "open it" : index + 1}
          </a>
        ))}
        {childCount > children.ids.length && `and ${number(childCount - children.ids.length)} more`}
      </p>
    )
  );
}

function Call({ step, run }: { step: Step; run: RunInfo }): VNode {
  const end = run.finishedAt ?? now();
  const share = (ms: number): string => `${(100 * ms) / Math.max(1, end - run.startedAt)}%`;
  const bar = {
    marginLeft: `min(${share(step.startedAt - run.startedAt)}, 100% - 4px)`,
    width: share((step.finishedAt ?? end) - step.startedAt),
  };
  return (
    <li class={step.status}>
      <p>
        <b>{step.name}</b> <span class="tag">{KINDS[step.kind]}</span> <span class="muted">{standing(step, run)}</span>
      </p>
      <div class="track" aria-hidden="true">
        <i style={bar} />
      </div>
      <Children of={step} />
      {step.error && <Block of={step.error} tone="dead" />}
      <Stack of={step.stack} />
      {step.result && step.result.text !== "null" && (
        <details>
          <summary>{step.kind === "waitFor" ? "Signal" : "Value"}</summary>
          <Block of={step.result} />
        </details>
      )}
    </li>
  );
}

function Timeline({ steps, run }: { steps: Step[]; run: RunInfo }): VNode {
  const [shown, setShown] = useState(STEPS_AT_A_TIME);
  return (
    <Section title="Timeline">
      {steps.length === 0 && (
        <p class="muted">No call has been recorded. A step appears once its first attempt has ended.</p>
      )}
      <ol class="timeline">
        {steps.slice(0, shown).map((step) => (
          <Call key={step.name} step={step} run={run} />
        ))}
      </ol>
      {steps.length > shown && (
        <button type="button" onClick={() => setShown(shown + STEPS_AT_A_TIME)}>
          Show more of the {number(steps.length)} calls
        </button>
      )}
    </Section>
  );
}

function RunButtons({ workflow, run: { runId: id, status } }: { workflow: string; run: RunInfo }): VNode | null {
  const told = async (done: Promise<boolean>, news: string): Promise<string> =>
    (await done) ? news : "Nothing was done, since the run had moved on.";
  const signal = (form: FormData): Promise<string> => {
    const name = String(form.get("name")).trim();
    return told(
      write("signal", { workflow, id, name, payload: String(form.get("payload")).trim() || "null" }),
      `Sent the signal ${name}.`,
    );
  };
  if (server.isReadOnly || status === "done" || status === "cancelled") return null;
  if (status === "failed") {
    return (
      <Ask
        key="retry"
        button="Retry"
        title="Retry this run?"
        confirm="Retry run"
        act={() => told(write("retryRun", { workflow, id }), "The run goes on.")}
      >
        <p>Its finished steps are kept, and the one that failed gets fresh attempts.</p>
      </Ask>
    );
  }
  return (
    <>
      <Ask button="Signal" title="Send a signal" confirm="Send" act={signal}>
        <label class="field">
          <span>Name</span>
          <input name="name" required autocomplete="off" />
        </label>
        <label class="stacked">
          <span>Payload, as JSON; it may be empty</span>
          <textarea name="payload" rows={5} spellcheck={false} />
        </label>
      </Ask>
      <Ask
        button="Cancel"
        title="Cancel this run?"
        confirm="Cancel run"
        isDangerous
        act={() => told(write("cancelRun", { workflow, id }), "The run is cancelled.")}
      >
        <p>It ends for good, with its children. None of its code runs again, so nothing that it has done is undone.</p>
      </Ask>
    </>
  );
}

export function Run({ workflow, id }: { workflow: string; id: string }): VNode {
  const reading = useRead(
    "run",
    { workflow, id },
    (details) => details?.run.status === "done" || details?.run.status === "cancelled",
  );
  return (
    <>
      <Heading title={id} above={<SubjectLink of={{ kind: "workflow", name: workflow }} />}>
        {reading.reply && <RunButtons workflow={workflow} run={reading.reply.run} />}
      </Heading>
      <Loaded of={reading}>
        {(details) => {
          if (!details) return <Empty>There is no such run. One that has ended is deleted after its retention.</Empty>;
          const { run, parent, steps } = details;
          const facts = {
            Status: <Status of={run.status} />,
            Started: <Moment at={run.startedAt} />,
            Ended: run.finishedAt !== null && <Moment at={run.finishedAt} />,
            Key: run.key?.text,
            Version: run.version,
            Parent: parent && <a href={runHref(parent.workflow, parent.id)}>{parent.id}</a>,
            Job: run.status !== "done" && run.status !== "cancelled" && (
              <a href={jobHref(run.id)}>{run.id}, with its crashes and its stack</a>
            ),
          };
          return (
            <div class="columns">
              <div>
                <Section title="Run">
                  <Facts of={facts} />
                </Section>
                <Data title="Input" of={run.input} />
                <Data title="Error" of={run.error} tone="dead" />
                <Data title="Result" of={run.result} />
              </div>
              <Timeline steps={steps} run={run} />
            </div>
          );
        }}
      </Loaded>
    </>
  );
}
