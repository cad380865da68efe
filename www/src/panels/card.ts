import type { JobInfo } from "quaystore";
import { make, setText } from "../dom";
import { type Task, title } from "../shop";
import { secondsUntil } from "../time";

export type Lane = "pending" | "running" | "retrying" | "dead";

export function laneOf(job: JobInfo): Lane {
  if (job.state === "pending") return job.attempts > 0 && job.runAt > Date.now() ? "retrying" : "pending";
  return job.state === "dead" ? "dead" : "running";
}

function status(job: JobInfo<Task>): string {
  const lane = laneOf(job);
  if (lane === "running") return `try ${job.attempts} of ${job.maxAttempts}`;
  if (lane === "retrying") return `again in ${secondsUntil(job.runAt)} s`;
  if (lane === "dead") return `failed ${job.attempts} times`;
  return job.attempts > 0 ? `for try ${job.attempts + 1}` : "new";
}

/** One job on the board. It lives as long as the job is shown, so that it can slide between lanes. */
export class Card {
  readonly element: HTMLButtonElement;
  readonly #status = make("span");

  constructor(job: JobInfo<Task>, onSelect: (id: number) => void) {
    const foot = make("small", "", make("span", "id", `#${job.id}`), " ", this.#status);
    this.element = make("button", "card", make("b", "", title(job.payload)), " ", foot);
    this.element.dataset.job = String(job.id);
    this.element.onclick = () => onSelect(job.id);
  }

  update(job: JobInfo<Task>): void {
    setText(this.#status, status(job));
  }
}
