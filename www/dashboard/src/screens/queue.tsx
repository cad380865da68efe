import type { VNode } from "preact";
import { type Address, subjectHref } from "../address";
import { server } from "../client";
import { DeadGroups } from "../jobs/dead-groups";
import { JobList } from "../jobs/job-list";
import { Problem } from "../parts/basics";
import { StatusTabs, SubjectTop, useSummary } from "../parts/subject-top";
import { type COUNTED, JOB_STATUSES, type Subject } from "../replies";

const CONDITIONS = { key: "Key is", error: "Error contains", payload: "Payload contains" };

function Search({ queue, parameters }: { queue: Subject; parameters: Address["parameters"] }): VNode {
  return (
    <form
      class="search"
      aria-label="Search the jobs"
      onSubmit={(event) => {
        event.preventDefault();
        // Pasted text often comes with a space around it.
        const typed = [...new FormData(event.currentTarget)].map(([name, text]) => [name, String(text).trim()]);
        location.hash = subjectHref(queue, { ...parameters, ...Object.fromEntries(typed) });
      }}
    >
      {Object.entries(CONDITIONS).map(([name, title]) => (
        <input
          key={`${name} ${parameters[name]}`}
          type="search"
          name={name}
          aria-label={title}
          placeholder={title}
          defaultValue={parameters[name] ?? ""}
          autocomplete="off"
        />
      ))}
      <button type="submit">Search</button>
      {server.isRedacting && <p class="muted">Some data is redacted, and a search sees only what is shown.</p>}
    </form>
  );
}

export function Queue({ queue, parameters }: { queue: Subject; parameters: Address["parameters"] }): VNode {
  const { reply: summary, problem } = useSummary(queue, parameters);
  const { status, key, error, payload, alike, order } = parameters;
  const filter = {
    status,
    key: key || undefined,
    error: error || undefined,
    payload: payload || undefined,
    alike: alike || undefined,
  };
  const hasHistory = summary ? summary.controls.history !== null : true;
  return (
    <>
      <SubjectTop subject={queue} summary={summary} parameters={parameters} />
      <StatusTabs
        subject={queue}
        parameters={parameters}
        statuses={JOB_STATUSES}
        countOf={(status) => summary?.counts[status as (typeof COUNTED)[number]]}
      />
      {status === "dead" && !error && !alike && <DeadGroups queue={queue} />}
      <Search queue={queue} parameters={parameters} />
      {alike && (
        <p>
          Only errors like <code>{alike}</code>, where # is a number.{" "}
          <a href={subjectHref(queue, { ...parameters, alike: undefined })}>Show all errors</a>
        </p>
      )}
      <Problem problem={problem} hasData={summary !== undefined} />
      {/* How to search depends on what the first answer says of the server. */}
      {server.hasAnswered && (
        <JobList
          key={JSON.stringify(filter)}
          queue={queue}
          filter={filter}
          hasHistory={hasHistory}
          isOldestFirst={order === "oldest"}
          otherOrder={subjectHref(queue, { ...parameters, order: order === "oldest" ? undefined : "oldest" })}
        />
      )}
    </>
  );
}
