import { noConnectionCameFree } from "../../generated/postgres.js";
import { after } from "../../runtime/wait.js";

/** Limits how many transactions are open at once. */
export class Permits {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(count: number) {
    this.#free = count;
  }

  /** Waits for one for up to `timeout`. Whoever gets one must give it back. */
  async take(timeout: number): Promise<void> {
    if (this.#free > 0) return void this.#free--;
    await new Promise<void>((resolve, reject) => {
      const grant = (): void => {
        this.#waiting.delete(grant);
        resolve(cancel());
      };
      const cancel = after(timeout, () => {
        this.#waiting.delete(grant);
        reject(noConnectionCameFree());
      });
      this.#waiting.add(grant);
    });
  }

  giveBack(): void {
    const [grant] = this.#waiting;
    if (grant) grant();
    else this.#free++;
  }
}
