import type { VNode } from "preact";
import { type Address, runHref } from "../address";
import { read } from "../client";
import { type Column, Preview, Problem, Status, Table, Time } from "../parts/basics";
import { ListFrame, useSteadyList } from "../parts/steady-list";
import { StatusTabs, SubjectTop, useSummary } from "../parts/subject-top";
import { RUN_STATUSES, type Run } from "../replies";
import { duration } from "../words";
import { runCount } from "./overview";

function RunList({ workflow, status }: { workflow: string; status: string | undefined }): VNode {
  const list = useSteadyList<Run>({
    key: JSON.stringify([workflow, status]),
    page: (cursor, limit) => read("runs", { workflow, status, cursor, limit }),
    statuses: (ids) => read("runStatuses", { ids }),
  });
  const columns: Column<Run>[] = [
    {
      title: "Run",
      kind: "narrow",
      cell: ({ runId }) => (
        <a class="preview short" href={runHref(workflow, runId)}>
          {runId}
        </a>
      ),
    },
    { title: "Status", kind: "narrow", cell: (run) => <Status of={list.statusOf(run)} /> },
    {
      title: "Input and error",
      kind: "wide",
      cell: ({ input, error }) => (
        <>
          <Preview of={input} />
          <Preview of={error} tone="dead" />
        </>
      ),
    },
    { title: "Started", cell: ({ startedAt }) => <Time at={startedAt} /> },
    {
      title: "Took",
      kind: "number",
      cell: ({ startedAt, finishedAt }) => finishedAt !== null && duration(finishedAt - startedAt),
    },
  ];
  return (
    <ListFrame list={list} noun="run" empty={status ? `No run is ${status}.` : "This workflow has no runs."}>
      {(rows) => <Table columns={columns} rows={rows} keyOf={({ id }) => id} />}
    </ListFrame>
  );
}

export function Workflow({ name, parameters }: { name: string; parameters: Address["parameters"] }): VNode {
  const subject = { kind: "workflow", name } as const;
  const { reply: summary, problem } = useSummary(subject, parameters);
  return (
    <>
      <SubjectTop subject={subject} summary={summary} parameters={parameters} />
      <StatusTabs
        subject={subject}
        parameters={parameters}
        statuses={RUN_STATUSES}
        countOf={(status) => summary && runCount(summary, status)}
      />
      <form
        class="search"
        aria-label="Find a run"
        onSubmit={(event) => {
          event.preventDefault();
          location.hash = runHref(name, String(new FormData(event.currentTarget).get("id")).trim());
        }}
      >
        <input type="search" name="id" aria-label="Run id" placeholder="Run id" required autocomplete="off" />
        <button type="submit">Open</button>
      </form>
      {summary && <Problem problem={problem} hasData />}
      <RunList workflow={name} status={parameters.status} />
    </>
  );
}
