import type { JobInfo } from "quaystore";
import { byId, make, setChildren, setText, showProblem } from "../dom";
import type { Monitor } from "../monitor";
import type { Shop } from "../shop";

const time = (at: number | null): string | null => (at === null ? null : new Date(at).toLocaleTimeString());

function fields(job: JobInfo | null): Record<string, string | null> {
  if (!job) return { State: "done or cancelled, and so deleted" };
  return {
    State: job.state,
    Attempts: `${job.attempts} of ${job.maxAttempts}`,
    Key: job.key,
    Priority: String(job.priority),
    Enqueued: time(job.enqueuedAt),
    Ready: time(job.runAt),
    Worker: job.worker,
    "Claim lapses": time(job.claimExpiresAt),
    Died: time(job.diedAt),
    "Last error": job.lastError,
  };
}

/** Sets up the dialog that follows one job, and gives the function that opens it. */
export function jobDetails({ tasks }: Shop, monitor: Monitor): (id: number) => void {
  const dialog = byId<HTMLDialogElement>("details");
  let selected = 0;

  async function draw(id: number): Promise<void> {
    const job = await tasks.get(id);
    if (id !== selected) return;
    const rows = Object.entries(fields(job)).flatMap(([name, value]) =>
      value === null ? [] : [make("dt", "", name), make("dd", "", value)],
    );
    setText(byId("details-title"), `Job #${id}`);
    setChildren(byId("details-fields"), rows);
    setText(byId("details-payload"), job ? JSON.stringify(job.payload, null, 2) : "");
    byId("details-redrive").hidden = job?.state !== "dead";
    byId("details-cancel").hidden = !job || job.state === "dead";
  }

  byId("details-redrive").onclick = () => monitor.act(() => tasks.redrive([selected]).then(() => dialog.close()));
  byId("details-cancel").onclick = () => monitor.act(() => tasks.cancel(selected).then(() => dialog.close()));
  monitor.watch(() => dialog.open && draw(selected).catch(showProblem));
  return (id) => {
    selected = id;
    draw(id).then(() => dialog.showModal(), showProblem);
  };
}
