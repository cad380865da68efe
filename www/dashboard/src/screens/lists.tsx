// The screens that are one table each.

import type { ComponentChildren, VNode } from "preact";
import { type Address, href } from "../address";
import { now, server, write } from "../client";
import { type Column, Empty, Heading, Loaded, Pager, Preview, Status, SubjectLink, Table, Time } from "../parts/basics";
import { Ask } from "../parts/dialog";
import { useRead } from "../polling";
import type { Listing, Lock, Schedule, Stream, Worker } from "../replies";
import { number } from "../words";

/** A runner fires within moments, so a schedule that is later than this has none. */
const OVERDUE_MS = 10_000;

function List<Row extends { name: string }>({
  columns,
  rows,
  children,
}: {
  columns: Column<Row>[];
  rows: Row[];
  children: ComponentChildren;
}): VNode {
  if (rows.length === 0) return <Empty>{children}</Empty>;
  // Workers may share a name.
  const keyOf = (row: Row, index: number): string =>
    rows.findIndex(({ name }) => name === row.name) === index ? row.name : `${row.name} ${index}`;
  return (
    <div class="card flush">
      <Table columns={columns} rows={rows} keyOf={keyOf} />
    </div>
  );
}

function Pages({
  screen,
  after,
  of: { rows, isFull },
}: {
  screen: string;
  after: string | undefined;
  of: Listing<{ name: string }>;
}): VNode {
  return <Pager first={after && href([screen])} next={isFull && href([screen], { after: rows.at(-1)?.name })} />;
}

const WORKERS: Column<Worker>[] = [
  { title: "Worker", kind: "name", cell: ({ name }) => <b>{name}</b> },
  {
    title: "Works on",
    cell: ({ queue, outbox, workflow }) => (
      <SubjectLink of={{ name: queue, kind: outbox ? "outbox" : workflow ? "workflow" : "queue" }} />
    ),
  },
  { title: "Host", cell: ({ host }) => host },
  { title: "Process", kind: "number", cell: ({ process }) => process },
  { title: "Running", kind: "number", cell: ({ running }) => number(running) },
  { title: "Slots", kind: "number", cell: ({ concurrency }) => number(concurrency) },
  { title: "Started", cell: ({ startedAt }) => <Time at={startedAt} /> },
  { title: "Last seen", cell: ({ lastSeenAt }) => <Time at={lastSeenAt} /> },
];

export function Workers(): VNode {
  return (
    <>
      <Heading title="Workers" />
      <Loaded of={useRead("workers")}>
        {(workers) => (
          <List columns={WORKERS} rows={workers}>
            No worker is alive.
          </List>
        )}
      </Loaded>
      <p class="muted">
        A worker that vanishes is listed for up to 90 s. One of version 0.1, or with monitoring off, as in a Durable
        Object, is never listed.
      </p>
    </>
  );
}

function Next({ of: { isPaused, nextAt } }: { of: Schedule }): VNode {
  if (isPaused) return <Status of="retrying">Paused</Status>;
  if (nextAt > now() - OVERDUE_MS) return <Time at={nextAt} />;
  return (
    <span class="dead">
      was due <Time at={nextAt} />; is a runner running?
    </span>
  );
}

function ScheduleButtons({ of: { name, isPaused, subject } }: { of: Schedule }): VNode | null {
  const gone = `There is no schedule ${name} any more.`;
  const fire = async (): Promise<string> => {
    const id = await write("fireSchedule", { name });
    return id === null ? gone : `Fired ${name} as job ${id}.`;
  };
  const toggle = async (): Promise<string> =>
    (await write("pauseSchedule", { name, paused: !isPaused })) ? `${isPaused ? "Resumed" : "Paused"} ${name}.` : gone;
  const verb = isPaused ? "Resume" : "Pause";
  return server.isReadOnly ? null : (
    <div class="buttons">
      <Ask button="Fire now" title={`Fire ${name} now?`} confirm="Fire" act={fire}>
        <p>
          It adds one {subject.kind === "workflow" ? "run" : "job"} to {subject.name}. Its next time stays as it is.
        </p>
      </Ask>
      <Ask key={verb} button={verb} title={`${verb} ${name}?`} confirm={verb} act={toggle}>
        <p>The times that pass during a pause never fire.</p>
      </Ask>
    </div>
  );
}

const SCHEDULES: Column<Schedule>[] = [
  {
    title: "Schedule",
    kind: "name",
    cell: ({ name, payload }) => (
      <>
        <b>{name}</b>
        <Preview of={payload?.text === "null" ? null : payload} />
      </>
    ),
  },
  {
    title: "Spec",
    cell: ({ spec, timeZone }) => (
      <>
        <code>{spec}</code> {!spec.startsWith("@every") && <span class="tag">{timeZone}</span>}
      </>
    ),
  },
  { title: "Goes to", cell: ({ subject }) => <SubjectLink of={subject} /> },
  {
    title: "Last",
    cell: ({ lastFiredAt }) => (lastFiredAt === null ? <span class="muted">not yet</span> : <Time at={lastFiredAt} />),
  },
  { title: "Next", cell: (schedule) => <Next of={schedule} /> },
  {
    title: "Actions",
    kind: "narrow",
    head: <span class="unseen">Actions</span>,
    cell: (schedule) => <ScheduleButtons of={schedule} />,
  },
];

export function Schedules({ parameters: { after } }: Address): VNode {
  return (
    <>
      <Heading title="Schedules" />
      <Loaded of={useRead("schedules", { after })}>
        {(listing) => (
          <>
            <List columns={SCHEDULES} rows={listing.rows}>
              There are no {after && "more"} schedules.
            </List>
            <Pages screen="schedules" after={after} of={listing} />
          </>
        )}
      </Loaded>
    </>
  );
}

const CONSUMERS: Column<Stream["consumers"][number]>[] = [
  { title: "Consumer", kind: "name", cell: ({ name }) => name },
  { title: "Offset", kind: "number", cell: ({ offset }) => number(offset) },
  {
    title: "Lag",
    kind: "number",
    cell: ({ lag }) => (lag > 0 ? <b class="retrying">{number(lag)} behind</b> : <span class="muted">caught up</span>),
  },
];

function StreamCard({ of: { name, head, length, consumers } }: { of: Stream }): VNode {
  return (
    <section class="card flush" aria-label={name}>
      <div class="tools">
        <h2>{name}</h2>
        <span class="muted">
          Its head is at {number(head)}, with {number(length)} kept.{" "}
          {consumers.length === 100 && "Only its first 100 consumers are shown."}
        </span>
      </div>
      {consumers.length > 0 ? (
        <Table columns={CONSUMERS} rows={consumers} keyOf={({ name }) => name} />
      ) : (
        <Empty>No consumer has saved an offset.</Empty>
      )}
    </section>
  );
}

export function Streams({ parameters: { after } }: Address): VNode {
  return (
    <>
      <Heading title="Streams" />
      <Loaded of={useRead("streams", { after })}>
        {(listing) => (
          <>
            {listing.rows.length === 0 && (
              <Empty>There are no {after && "more"} streams. One appears here with its first event.</Empty>
            )}
            {listing.rows.map((stream) => (
              <StreamCard key={stream.name} of={stream} />
            ))}
            <Pages screen="streams" after={after} of={listing} />
          </>
        )}
      </Loaded>
    </>
  );
}

const LOCKS: Column<Lock>[] = [
  { title: "Lock", kind: "name", cell: ({ name }) => <b>{name}</b> },
  { title: "Owner", cell: ({ owner }) => owner },
  { title: "Token", kind: "number", cell: ({ token }) => token },
  { title: "Lapses", cell: ({ expiresAt }) => <Time at={expiresAt} /> },
];

export function Locks(): VNode {
  return (
    <>
      <Heading title="Locks" />
      <Loaded of={useRead("locks")}>
        {({ rows, isFull }) => (
          <>
            <List columns={LOCKS} rows={rows}>
              No lock is held.
            </List>
            {isFull && <p class="muted">Only the {rows.length} that lapse soonest are shown.</p>}
          </>
        )}
      </Loaded>
    </>
  );
}
