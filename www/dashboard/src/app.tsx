import { render, type VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { type Address, href, jobHref, useAddress } from "./address";
import { messageOf, type Send, sendThrough } from "./client";
import { Empty, Heading } from "./parts/basics";
import { Job } from "./screens/job";
import { Locks, Schedules, Streams, Workers } from "./screens/lists";
import { Overview, Workflows } from "./screens/overview";
import { Queue } from "./screens/queue";
import { Run } from "./screens/run";
import { Workflow } from "./screens/workflow";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/parts.css";
import "./styles/tables.css";
import { label } from "./words";

const SECTIONS = ["overview", "workflows", "workers", "schedules", "streams", "locks"];

function screenAt(address: Address): VNode {
  const { path, parameters } = address;
  const [kind = "overview", name = "", id] = path;
  if ((kind === "queue" || kind === "outbox") && name) return <Queue queue={{ kind, name }} parameters={parameters} />;
  if (kind === "workflow" && name)
    return id ? <Run workflow={name} id={id} /> : <Workflow name={name} parameters={parameters} />;
  if (kind === "job" && /^\d{1,15}$/.test(name)) return <Job id={Number(name)} />;
  if (kind === "overview") return <Overview {...address} />;
  if (kind === "workflows") return <Workflows {...address} />;
  if (kind === "workers") return <Workers />;
  if (kind === "schedules") return <Schedules {...address} />;
  if (kind === "streams") return <Streams {...address} />;
  if (kind === "locks") return <Locks />;
  return (
    <>
      <Heading title="Not found" />
      <Empty>No view has this address.</Empty>
    </>
  );
}

function Screen({ address }: { address: Address }): VNode {
  const [error] = useErrorBoundary();
  return error ? (
    <p class="problem">This view has failed. {messageOf(error)} Load the page again.</p>
  ) : (
    screenAt(address)
  );
}

function JobFinder(): VNode {
  return (
    <form
      aria-label="Find a job"
      onSubmit={(event) => {
        event.preventDefault();
        location.hash = jobHref(Number(String(new FormData(event.currentTarget).get("id")).replace(/\D/g, "")));
      }}
    >
      <input
        type="search"
        name="id"
        aria-label="Job id"
        placeholder="Job id"
        inputMode="numeric"
        pattern="\s*#?\d{1,15}\s*"
        title="The job's number"
        required
        autocomplete="off"
      />
    </form>
  );
}

function App(): VNode {
  const address = useAddress();
  const view = href(address.path);
  const [kind = "overview"] = address.path;
  const section = kind === "workflow" ? "workflows" : SECTIONS.includes(kind) ? kind : "overview";
  const main = useRef<HTMLElement>(null);
  const firstView = useRef<string | null>(view);
  // A new view starts at its top, for the eye and for the keyboard.
  useEffect(() => {
    if (firstView.current === view) return;
    firstView.current = null;
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [view]);

  return (
    <>
      <header class="masthead">
        <b class="brand">quaystore</b>
        <nav aria-label="Sections">
          {SECTIONS.map((name) => (
            <a key={name} href={href(name === "overview" ? [] : [name])} aria-current={name === section}>
              {label(name)}
            </a>
          ))}
        </nav>
        <JobFinder />
      </header>
      <main ref={main} tabIndex={-1}>
        <Screen key={view} address={address} />
      </main>
      <p id="news" role="status" />
    </>
  );
}

/** Shows the dashboard as this page. `send` takes its requests to a handler. */
export function start(send: Send): void {
  sendThrough(send);
  render(<App />, document.body.appendChild(document.createElement("div")));
}
