// Pausing a queue or a workflow, and editing its controls.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { now, server, write } from "../client";
import type { Controls, Rate, Summary } from "../replies";
import { Ask } from "./dialog";
import { DurationInput, durationIn, NumberInput, numberIn } from "./fields";

function RateInputs({ name, title, rate }: { name: string; title: string; rate: Rate | null }): VNode {
  return (
    <div class="field">
      <span>{title}</span>
      <span class="duration">
        <NumberInput name={name} title={title} value={rate?.limit} min={1} /> per
        <DurationInput name={`${name} per`} title={`${title}: window`} ms={rate?.per} />
      </span>
    </div>
  );
}

function rateIn(form: FormData, name: string): Rate | null {
  const limit = numberIn(form, name);
  const per = durationIn(form, `${name} per`);
  if (limit !== null && per === null) throw new Error("a rate needs the length of its window");
  return limit === null || per === null ? null : { limit, per };
}

/** Only what was edited, so that what somebody else has changed meanwhile stays. */
function changesIn(form: FormData): Partial<Controls> {
  const before: Controls = JSON.parse(String(form.get("before")));
  const after: Controls = {
    maxRunning: numberIn(form, "maxRunning"),
    maxRunningPerKey: numberIn(form, "maxRunningPerKey"),
    ordered: form.has("ordered"),
    onDead: form.has("blocks") ? "block" : "skip",
    rate: rateIn(form, "rate"),
    ratePerKey: rateIn(form, "ratePerKey"),
    fair: form.has("fair"),
    history: durationIn(form, "history"),
  };
  const isChanged = ([name, value]: [string, unknown]): boolean =>
    JSON.stringify(value) !== JSON.stringify(before[name as keyof Controls]);
  return Object.fromEntries(Object.entries(after).filter(isChanged));
}

function Switch({ name, isOn, children }: { name: string; isOn: boolean; children: string }): VNode {
  return (
    <label class="switch">
      <input type="checkbox" name={name} defaultChecked={isOn} /> {children}
    </label>
  );
}

function ControlFields({ of }: { of: Summary }): VNode {
  // As they were when the dialog opened.
  const [controls] = useState(of.controls);
  const hasJobs = of.subject.kind !== "workflow";
  return (
    <>
      <p class="muted">Every process obeys these. Leave a field empty for no limit.</p>
      <input type="hidden" name="before" value={JSON.stringify(controls)} />
      <div class="field">
        <span>Running at once</span>
        <NumberInput name="maxRunning" title="Running at once" value={controls.maxRunning} min={1} />
      </div>
      <div class="field">
        <span>Running per key</span>
        <NumberInput name="maxRunningPerKey" title="Running per key" value={controls.maxRunningPerKey} min={1} />
      </div>
      <RateInputs name="rate" title="Starts" rate={controls.rate} />
      <RateInputs name="ratePerKey" title="Starts per key" rate={controls.ratePerKey} />
      {hasJobs && (
        <div class="field">
          <span>Keep ended jobs for</span>
          <DurationInput name="history" title="Keep ended jobs for" ms={controls.history} />
        </div>
      )}
      <Switch name="ordered" isOn={controls.ordered}>
        Each key runs one at a time, in order
      </Switch>
      {hasJobs && (
        <Switch name="blocks" isOn={controls.onDead === "block"}>
          A dead job blocks its key, if in order
        </Switch>
      )}
      <Switch name="fair" isOn={controls.fair}>
        Keys take turns. The first such queue reads every job once
      </Switch>
    </>
  );
}

export function QueueButtons({ of }: { of: Summary }): VNode | null {
  const queue = of.subject;
  const { name } = queue;
  if (server.isReadOnly) return null;

  async function pause(form: FormData): Promise<string> {
    const length = durationIn(form, "length");
    await write("pause", { queue, until: length === null ? null : now() + length });
    return `Paused ${name}.`;
  }
  const resume = (): Promise<string> => write("resume", { queue }).then(() => `Resumed ${name}.`);
  const save = async (form: FormData): Promise<string> =>
    write("configure", { queue, settings: changesIn(form) }).then(() => `Saved the controls of ${name}.`);

  return (
    <>
      {of.reasons.some(({ type }) => type === "paused") ? (
        <Ask key="resume" button="Resume" title={`Resume ${name}?`} confirm="Resume" act={resume}>
          <p>Workers in every process go on with it at once.</p>
        </Ask>
      ) : (
        <Ask key="pause" button="Pause" title={`Pause ${name}?`} confirm="Pause" act={pause}>
          <p>Nothing new starts, in any process. What is running goes on to its end.</p>
          <div class="field">
            <span>For; empty until it is resumed</span>
            <DurationInput name="length" title="Length of the pause" />
          </div>
        </Ask>
      )}
      <Ask button="Controls" title={`Controls of ${name}`} confirm="Save" act={save}>
        <ControlFields of={of} />
      </Ask>
    </>
  );
}
