import { announce, showProblem } from "./dom";
import type { FromWorker, ToWorker } from "./job-worker";

/** Long enough to see that a crashed worker is gone. */
const REPLACE_AFTER_MS = 1500;

/** This tab's worker threads. */
export class Crew {
  readonly #workers = new Map<string, Worker>();
  readonly #tab: string;
  #hired = 0;
  #hireAt = 0;

  constructor(tab: string) {
    this.#tab = tab;
    // A thread is not told that its page has stopped, and could come to own the database while frozen.
    document.addEventListener("freeze", () => this.#dismissAll());
    addEventListener("pagehide", () => this.#dismissAll());
  }

  /** Starts or gracefully stops workers until there are `size`. */
  adjust(size: number, failurePercent: number): void {
    while (this.#workers.size < size && Date.now() >= this.#hireAt) this.#hire();
    for (const [index, [name, worker]] of [...this.#workers].entries()) {
      worker.postMessage((index < size ? { failurePercent } : "stop") satisfies ToWorker);
      if (index >= size) this.#workers.delete(name);
    }
  }

  /** Kills a worker, one of `busy` if possible, and gives its name. */
  crash(busy: (string | null)[]): string | undefined {
    const names = [...this.#workers.keys()];
    const name = names.find((one) => busy.includes(one)) ?? names[0];
    if (name === undefined) return undefined;
    this.#workers.get(name)?.terminate();
    this.#workers.delete(name);
    this.#hireAt = Date.now() + REPLACE_AFTER_MS;
    return name;
  }

  #dismissAll(): void {
    for (const worker of this.#workers.values()) worker.terminate();
    this.#workers.clear();
  }

  #hire(): void {
    const name = `${this.#tab} worker ${++this.#hired}`;
    const worker = new Worker(new URL("./job-worker.ts", import.meta.url), /* @vite-ignore */ { type: "module", name });
    worker.onerror = () => showProblem(`${name} could not start`);
    worker.onmessage = ({ data }: MessageEvent<FromWorker>) => {
      if ("problem" in data) showProblem(data.problem);
      else announce(`The claim on job #${data.reclaimed} lapsed, and the job was taken back.`);
    };
    this.#workers.set(name, worker);
  }
}
