import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { jobHref } from "../address";
import { read, server } from "../client";
import { type Column, Preview, Status, Table, Time } from "../parts/basics";
import { ListFrame, useSteadyList } from "../parts/steady-list";
import { JOB_STATUSES, type Job, type Subject } from "../replies";
import { label, NEVER, number } from "../words";
import { JobButtons } from "./actions";
import { type Filter, findJobs } from "./matching";

export const attemptsOf = ({ attempts, maxAttempts }: Job): string =>
  `${attempts} of ${maxAttempts >= NEVER ? "any number" : number(maxAttempts)}`;

/** The time that says most about a job in its present status. */
function keyMoment(job: Job): [verb: string, at: number] {
  if (job.finishedAt !== null) return ["ended", job.finishedAt];
  if (job.status === "running" && job.claimedAt !== null) return ["began", job.claimedAt];
  if (job.status === "delayed" || job.status === "retrying") return ["due", job.runAt];
  return ["added", job.enqueuedAt];
}

function When({ job }: { job: Job }): VNode {
  const [verb, at] = keyMoment(job);
  return (
    <span>
      {verb} <Time at={at} />
    </span>
  );
}

function nothingMatches({ status, key, error, payload, alike }: Filter, hasHistory: boolean): string {
  if (!hasHistory && ["done", "cancelled", "superseded"].includes(status ?? "")) {
    return "This queue keeps no jobs once they have ended. Set a history under Controls to keep them.";
  }
  if (key || error || payload || alike)
    return "No job matches. A key must be whole, and text is matched with its case.";
  return status ? `No job is ${label(status).toLowerCase()}.` : "This queue has no jobs.";
}

interface JobListProps {
  queue: Subject;
  filter: Filter;
  hasHistory: boolean;
  isOldestFirst: boolean;
  /** The address of the same list in the other order. */
  otherOrder: string;
}

export function JobList({ queue, filter, hasHistory, isOldestFirst, otherOrder }: JobListProps): VNode {
  const list = useSteadyList<Job>({
    key: JSON.stringify([queue, filter, isOldestFirst]),
    page: (cursor, limit) => findJobs(queue, filter, { cursor, limit, isOldestFirst }),
    statuses: (ids) => read("jobStatuses", { ids }),
  });
  const [selected, setSelected] = useState<ReadonlySet<number>>(new Set());
  const rows = list.rows ?? [];
  const chosen = rows.filter(({ id }) => selected.has(id));
  const select = (ids: number[], isOn: boolean): void =>
    setSelected(new Set(isOn ? [...selected, ...ids] : [...selected].filter((id) => !ids.includes(id))));

  const selection: Column<Job> = {
    title: "Select",
    kind: "narrow",
    head: (
      <input
        type="checkbox"
        aria-label="Select all that are shown"
        checked={chosen.length === rows.length}
        onChange={({ currentTarget }) =>
          select(
            rows.map(({ id }) => id),
            currentTarget.checked,
          )
        }
      />
    ),
    cell: ({ id }) => (
      <input
        type="checkbox"
        aria-label={`Select job ${id}`}
        checked={selected.has(id)}
        onChange={({ currentTarget }) => select([id], currentTarget.checked)}
      />
    ),
  };
  const columns: Column<Job>[] = [
    { title: "Job", kind: "narrow", cell: ({ id }) => <a href={jobHref(id)}>{id}</a> },
    { title: "Status", kind: "narrow", cell: (job) => <Status of={list.statusOf(job)} /> },
    { title: "Key", cell: ({ key }) => <Preview of={key} tone="short" /> },
    {
      title: "Payload and last error",
      kind: "wide",
      cell: ({ payload, error }) => (
        <>
          <Preview of={payload} />
          <Preview of={error} tone="dead" />
        </>
      ),
    },
    // A row's other fields are as they were when it was read, so they are left out once its status has changed.
    { title: "Attempts", cell: (job) => list.statusOf(job) === job.status && attemptsOf(job) },
    { title: "When", cell: (job) => list.statusOf(job) === job.status && <When job={job} /> },
  ];

  const ids = chosen.length > 0 ? chosen.map(({ id }) => id).toSorted((a, b) => a - b) : undefined;
  const tools = !server.isReadOnly && (rows.length > 0 || list.hasMore) && (
    <>
      <b>{ids ? `${number(ids.length)} selected:` : "All that match:"}</b>
      <JobButtons
        target={{ queue, filter, ...(ids && { ids }) }}
        statuses={filter.status ? [filter.status] : JOB_STATUSES}
        onChanged={() => {
          setSelected(new Set());
          list.reload();
        }}
      />
    </>
  );
  return (
    <ListFrame
      list={list}
      noun="job"
      empty={nothingMatches(filter, hasHistory)}
      tools={tools}
      isOldestFirst={isOldestFirst}
      otherOrder={otherOrder}
    >
      {(rows) => (
        <Table columns={server.isReadOnly ? columns : [selection, ...columns]} rows={rows} keyOf={({ id }) => id} />
      )}
    </ListFrame>
  );
}
