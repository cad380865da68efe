import type { VNode } from "preact";
import { subjectHref } from "../address";
import { JobButtons } from "../jobs/actions";
import { attemptsOf } from "../jobs/job-list";
import { Block, Empty, Facts, Heading, Loaded, Moment, Section, Status, SubjectLink } from "../parts/basics";
import { useRead } from "../polling";
import type { Failure, Reads, Text } from "../replies";

type Details = NonNullable<Reads["job"]>;

const moment = (at: number | null): VNode | null => (at === null ? null : <Moment at={at} />);

export function Data({ title, of, tone }: { title: string; of: Text | null; tone?: string }): VNode | null {
  return (
    of && (
      <Section title={title}>
        <Block of={of} tone={tone ?? ""} />
      </Section>
    )
  );
}

export function Stack({ of }: { of: Text | null }): VNode | null {
  return (
    of && (
      <details>
        <summary>Stack</summary>
        <Block of={of} />
      </details>
    )
  );
}

function Attempt({ of: { attempt, at, worker, error, stack } }: { of: Failure }): VNode {
  return (
    <li class="failed">
      <p>
        <b>Attempt {attempt} failed</b> {worker && `on ${worker}`} <span class="muted">at</span> <Moment at={at} />
      </p>
      {error && <Block of={error} tone="dead" />}
      <Stack of={stack} />
    </li>
  );
}

function Attempts({ of: { job, failures } }: { of: Details }): VNode {
  const isUnderWay = job.status === "running" || job.status === "done";
  const isUnlisted = job.error && failures.at(-1)?.error?.text !== job.error.text;
  return (
    <Section title="Attempts">
      {failures.length === 0 && !isUnderWay && !job.error && <p class="muted">None has failed.</p>}
      {failures.length >= 20 && <p class="muted">The first failure and the latest 19 are kept.</p>}
      <ol class="timeline">
        {failures.map((failure) => (
          <Attempt key={`${failure.at} ${failure.attempt}`} of={failure} />
        ))}
        {isUnlisted && job.error && (
          <li class="failed">
            <p>
              <b>Last error</b>
            </p>
            <Block of={job.error} tone="dead" />
          </li>
        )}
        {isUnderWay && (
          <li class={job.status}>
            <p>
              <b>
                Attempt {job.attempts} is {job.status}
              </b>{" "}
              {job.worker && `on ${job.worker}`}
            </p>
          </li>
        )}
      </ol>
    </Section>
  );
}

function Body({ of }: { of: Details }): VNode {
  const { subject, job, progress, result } = of;
  const facts = {
    Status: <Status of={job.status} />,
    Attempts: attemptsOf(job),
    Key: job.key && <a href={subjectHref(subject, { key: job.key.text })}>{job.key.text}</a>,
    "Dedupe key": job.dedupeKey?.text,
    Priority: job.priority,
    Enqueued: moment(job.enqueuedAt),
    Ready: moment(job.runAt),
    "Last claimed": moment(job.claimedAt),
    "Claim lapses": moment(job.claimExpiresAt),
    Expires: moment(job.expiresAt),
    Ended: moment(job.finishedAt),
    Worker: job.worker,
  };
  return (
    <div class="columns">
      <div>
        <Section title="Job">
          <Facts of={facts} />
        </Section>
        <Data title="Payload" of={job.payload} />
        <Data title="Meta" of={job.meta} />
        <Data title="Progress" of={progress} />
        <Data title="Result" of={result} />
      </div>
      <Attempts of={of} />
    </div>
  );
}

export function Job({ id }: { id: number }): VNode {
  const reading = useRead("job", { id });
  const details = reading.reply;
  // One that has retired to the history can only be deleted, as one that is done can.
  const status = details?.job.isInHistory ? "done" : details?.job.status;
  return (
    <>
      <Heading title={`Job ${id}`} above={details ? <SubjectLink of={details.subject} /> : "Job"}>
        {details && status && details.subject.kind !== "workflow" && (
          <JobButtons target={{ queue: details.subject, filter: {}, ids: [id] }} statuses={[status]} />
        )}
      </Heading>
      <Loaded of={reading}>
        {(details) =>
          details ? (
            <Body of={details} />
          ) : (
            <Empty>There is no such job. One that is done or cancelled is kept only by a queue with a history.</Empty>
          )
        }
      </Loaded>
    </>
  );
}
