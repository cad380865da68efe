// The newest notifications that were heard, kept so that listeners can read them as they read SQLite's table.

interface Sent {
  channel: string;
  payloadText: string;
}

const PAGE = 1000;

export class Notifications {
  readonly #backlog: number;
  /** `null` stands for a time in which some may have been missed. */
  #kept: (Sent | null)[] = [];
  /** How many came before those. */
  #dropped = 0;

  constructor(backlog: number) {
    this.#backlog = backlog;
  }

  add(sent: Sent | null): void {
    this.#kept.push(sent);
    if (this.#kept.length === this.#backlog + PAGE) this.#drop(PAGE);
  }

  clear(): void {
    this.#drop(this.#kept.length);
  }

  #drop(count: number): void {
    this.#kept = this.#kept.slice(count);
    this.#dropped += count;
  }

  /** What follows the place `after`. With no place, it only tells where they end. */
  page(after = this.#dropped + this.#kept.length): object {
    let at = Math.max(0, after - this.#dropped);
    const missed = after < this.#dropped || this.#kept[at] === null;
    while (this.#kept[at] === null) at++;
    const notifications: Sent[] = [];
    for (let sent = this.#kept[at]; sent && notifications.length < PAGE; sent = this.#kept[++at])
      notifications.push(sent);
    return { notifications, missed, last: this.#dropped + at, more: at < this.#kept.length };
  }
}
