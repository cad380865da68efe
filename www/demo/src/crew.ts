import { announce, showProblem } from "./dom";
import type { FromWorker, ToWorker } from "./job-worker";

/** Long enough to see that a crashed worker is gone. */
const REPLACE_AFTER_MS = 1500;

/** This tab's worker threads. */
export class Crew {
  readonly #workers = new Map<string, Worker>();
  readonly #tab: string;
  readonly #database: string;
  #hired = 0;
  #hireAt = 0;

  constructor(tab: string, database: string) {
    this.#tab = tab;
    this.#database = database;
    // A thread is not told that its page has stopped, and could come to own the database while frozen.
    document.addEventListener("freeze", () => this.#dismissAll());
    addEventListener("pagehide", () => this.#dismissAll());
  }

  /** Starts or gracefully stops workers until there are `size`. */
  adjust(size: number, failurePercent: number): void {
    while (this.#workers.size < size && Date.now() >= this.#hireAt) this.#hire();
    for (const [index, [name, worker]] of [...this.#workers].entries()) {
      worker.postMessage((index < size ? { database: this.#database, failurePercent } : "stop") satisfies ToWorker);
      if (index >= size) this.#workers.delete(name);
    }
  }

  /** Kills a worker, one of `busy` if possible, and gives its name. */
  crash(busy: (string | null)[]): string | undefined {
    const names = [...this.#workers.keys()];
    const name = names.find((one) => busy.includes(one)) ?? names[0];
    if (name !== undefined) this.#replace(name);
    return name;
  }

  #replace(name: string): void {
    this.#workers.get(name)?.terminate();
    this.#workers.delete(name);
    this.#hireAt = Date.now() + REPLACE_AFTER_MS;
  }

  #dismissAll(): void {
    for (const worker of this.#workers.values()) worker.terminate();
    this.#workers.clear();
  }

  #hire(): void {
    const name = `${this.#tab} worker ${++this.#hired}`;
    const worker = new Worker(new URL("./job-worker.ts", import.meta.url), /* @vite-ignore */ { type: "module", name });
    worker.onerror = (event) => {
      event.preventDefault();
      this.#replace(name);
      announce(`${name} could not start. Another takes its place.`);
    };
    worker.onmessage = ({ data }: MessageEvent<FromWorker>) => showProblem(data.problem);
    this.#workers.set(name, worker);
  }
}
