import type { VNode } from "preact";
import { type Address, href, subjectHref } from "../address";
import { server } from "../client";
import { type Column, CountLink, Empty, Heading, Loaded, Pager, Table } from "../parts/basics";
import { Charts, Sparkline } from "../parts/charts";
import { oldestWait, Reasons } from "../parts/reasons";
import { useRead } from "../polling";
import { COUNTED, type Count, RUN_STATUSES, type Summary } from "../replies";
import { label, sum } from "../words";

const NONE = { count: 0, isCapped: false };

export function runCount({ counts, ended: [done, failed, cancelled] }: Summary, status: string): Count {
  const running = sum(counts.ready, counts.running, counts.heldBack);
  const waiting = sum(counts.delayed, counts.retrying);
  return { running, waiting, done, failed, cancelled }[status] ?? NONE;
}

function columns(
  title: string,
  statuses: readonly string[],
  countOf: (summary: Summary, status: string) => Count,
): Column<Summary>[] {
  const name: Column<Summary> = {
    title,
    kind: "name",
    cell: (summary) => (
      <>
        <a class="name" href={subjectHref(summary.subject)}>
          {summary.subject.name}
        </a>{" "}
        {summary.subject.kind === "outbox" && <span class="tag">outbox</span>}
        <Reasons of={summary} />
      </>
    ),
  };
  const counts = statuses.map(
    (status): Column<Summary> => ({
      title: label(status),
      kind: "number",
      cell: (summary) => (
        <CountLink of={countOf(summary, status)} tone={status} href={subjectHref(summary.subject, { status })} />
      ),
    }),
  );
  return [
    name,
    ...counts,
    { title: "Oldest wait", kind: "number", cell: oldestWait },
    { title: "Last hour", cell: ({ minutes }) => <Sparkline minutes={minutes} /> },
  ];
}

const QUEUE_COLUMNS = columns("Queue", COUNTED, ({ counts }, status) => counts[status as (typeof COUNTED)[number]]);
const WORKFLOW_COLUMNS = columns("Workflow", RUN_STATUSES, runCount);

function Summaries({ columns, rows }: { columns: Column<Summary>[]; rows: Summary[] }): VNode | null {
  if (rows.length === 0) return null;
  return (
    <div class="card flush">
      <Table
        columns={columns}
        rows={rows.toSorted((a, b) => a.subject.name.localeCompare(b.subject.name))}
        keyOf={({ subject }) => `${subject.kind} ${subject.name}`}
      />
    </div>
  );
}

const isWorkflow = ({ subject }: Summary): boolean => subject.kind === "workflow";

export function Overview({ parameters: { after } }: Address): VNode {
  return (
    <>
      <Heading title="Overview" />
      <Loaded of={useRead("queues", { after })}>
        {({ queues, next }) => {
          const isCapped = queues.some(({ counts, ended }) =>
            [...COUNTED.map((status) => counts[status]), ...ended].some(({ isCapped }) => isCapped),
          );
          if (queues.length === 0)
            return <Empty>There are no queues yet. One appears here with its first job or worker.</Empty>;
          return (
            <>
              {!server.hasAdditions && (
                <p class="problem">
                  This database has the tables of version 0.1, so it has no charts, workers or workflows. Run “quaystore
                  migrate” to add them.
                </p>
              )}
              <Charts minutes={queues.flatMap(({ minutes }) => minutes)} length={60} />
              <Summaries columns={QUEUE_COLUMNS} rows={queues.filter((summary) => !isWorkflow(summary))} />
              <Summaries columns={WORKFLOW_COLUMNS} rows={queues.filter(isWorkflow)} />
              <p class="muted">
                Running jobs include those that a worker has fetched ahead.{" "}
                {isCapped && "A count with + was stopped early, to spare the database. "}
                {(after || next) && "The charts are of the queues on this page."}
              </p>
              <Pager first={after && href([])} next={next && href([], { after: next })} />
            </>
          );
        }}
      </Loaded>
    </>
  );
}

/** Workflows are stored under names that begin with this, so they come together among the queues. */
const BEFORE_WORKFLOWS = "__quaystore_workflow:";

export function Workflows({ parameters: { after } }: Address): VNode {
  return (
    <>
      <Heading title="Workflows" />
      <Loaded of={useRead("queues", { after: after ?? BEFORE_WORKFLOWS })}>
        {({ queues, next }) => (
          <>
            {!queues.some(isWorkflow) && (
              <Empty>There are no workflows yet. One appears here with its first run or worker.</Empty>
            )}
            <Summaries columns={WORKFLOW_COLUMNS} rows={queues.filter(isWorkflow)} />
            <Pager
              first={after && href(["workflows"])}
              next={next?.startsWith(BEFORE_WORKFLOWS) && href(["workflows"], { after: next })}
            />
          </>
        )}
      </Loaded>
    </>
  );
}
