// The top of a queue's or a workflow's screen.

import type { VNode } from "preact";
import { type Address, subjectHref } from "../address";
import { type Reading, useRead } from "../polling";
import type { Count, Subject, Summary } from "../replies";
import { counted, label } from "../words";
import { Heading } from "./basics";
import { Charts } from "./charts";
import { QueueButtons } from "./controls";
import { oldestWait, Reasons } from "./reasons";

const RANGES = { "1h": 60, "6h": 360, "24h": 1440 };
type Parameters = Address["parameters"];

const minutesOf = ({ range }: Parameters): number => RANGES[range as keyof typeof RANGES] ?? RANGES["1h"];

export function useSummary(subject: Subject, parameters: Parameters): Reading<Summary> {
  const { reply, problem } = useRead("queues", { only: subject, minutes: minutesOf(parameters) });
  return { reply: reply?.queues[0], problem };
}

export function SubjectTop({
  subject,
  summary,
  parameters,
}: {
  subject: Subject;
  summary: Summary | undefined;
  parameters: Parameters;
}): VNode {
  const length = minutesOf(parameters);
  return (
    <>
      <Heading title={subject.name} above={label(subject.kind)}>
        {summary && <QueueButtons of={summary} />}
      </Heading>
      <div class="summary">
        {summary ? <Reasons of={summary} inFull /> : <p class="reasons muted">Loading…</p>}
        <span class="muted">{summary && oldestWait(summary) && `The oldest has waited ${oldestWait(summary)}`}</span>
        <nav class="ranges" aria-label="Span of the charts">
          {Object.entries(RANGES).map(([range, minutes]) => (
            <a key={range} href={subjectHref(subject, { ...parameters, range })} aria-current={minutes === length}>
              {range}
            </a>
          ))}
        </nav>
      </div>
      <Charts minutes={summary?.minutes ?? []} length={length} />
    </>
  );
}

interface TabsProps {
  subject: Subject;
  parameters: Parameters;
  statuses: readonly string[];
  countOf(status: string): Count | undefined;
}

export function StatusTabs({ subject, parameters, statuses, countOf }: TabsProps): VNode {
  return (
    <nav class="tabs" aria-label="Status">
      {[undefined, ...statuses].map((status) => {
        const count = status && countOf(status);
        return (
          <a
            key={status}
            href={subjectHref(subject, { ...parameters, status })}
            aria-current={status === parameters.status}
          >
            {label(status ?? "all")} {count && <b class={count.count > 0 ? status : "none"}>{counted(count)}</b>}
          </a>
        );
      })}
    </nav>
  );
}
