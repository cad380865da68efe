// A queue as the contract describes it, in the plainest way: one list, searched afresh for every answer.
// It shares no code or structure with the core. Where the contract leaves the moment of a change open, it says which
// moment the core picks, because with a clock that can go back that moment shows.

export class QueueModel {
  jobs = [];
  settings = {};
  keepsResults = false;
  pausedUntil = Number.NEGATIVE_INFINITY;
  /** Every claim so far, for the rates. */
  starts = [];
  /** The latest jobs that have left `jobs`, each with its `status`, and `keptUntil` if history was on. */
  ended = [];
  #turns = 0;
  /** Whose turn it was last while the queue was fair. No key is "". */
  #lastKey = undefined;
  /** When that round began, and the count of turns then. */
  #round = undefined;
  /** Whether the claim that is under way has come to the end of a round. */
  #hasGoneRound = false;

  constructor(clock) {
    this.clock = clock;
  }

  get now() {
    return this.clock.now;
  }

  get #bindsKeys() {
    return Boolean(this.settings.ordered || this.settings.maxRunningPerKey || this.settings.ratePerKey);
  }

  #live = (job) => job.state !== "dead";
  #expired = (job) => job.expiresAt !== null && job.expiresAt <= this.now;
  #twins = ({ dedupeKey }) => this.jobs.filter((job) => dedupeKey && job.dedupeKey === dedupeKey && this.#live(job));

  /** `name` is what the script calls the new job's id. Gives the job that stands for it. */
  enqueue(name, payload, options) {
    const { delay = 0, priority = 0, maxAttempts = 3, expiresIn, key = null, dedupeKey = null, onDuplicate } = options;
    const fresh = {
      payload,
      maxAttempts,
      attempts: 0,
      runAt: this.now + delay,
      isReady: delay <= 0,
      isSetAside: false,
    };
    fresh.expiresAt = expiresIn ? this.now + expiresIn : null;
    for (const twin of this.#twins({ dedupeKey }).filter(this.#expired)) {
      if (twin.state === "pending" || twin.deadline <= this.now) this.#die(twin, "expired");
    }
    const newest = this.#twins({ dedupeKey }).at(-1);
    if (newest && onDuplicate !== "replace") return newest;
    if (newest?.state === "pending") return Object.assign(newest, fresh, newest.isFollowUp && { isReady: false });
    const turn = ++this.#turns;
    const job = {
      name,
      turn,
      place: turn,
      state: "pending",
      priority,
      key,
      dedupeKey,
      token: 0,
      lastError: null,
      failures: [],
      ...fresh,
    };
    this.jobs.push(newest ? Object.assign(job, { isFollowUp: true, isReady: false }) : job);
    return job;
  }

  claim(count) {
    this.#applyTime();
    const { maxRunning, maxRunningPerKey, rate, ratePerKey, ordered } = this.settings;
    const running = (key) => this.jobs.filter((job) => job.state === "processing" && (!key || job.key === key)).length;
    const hasRoom = (limit, key) =>
      !limit ||
      this.starts.filter(
        (start) => start.limit === limit.epoch && (!key || start.key === key) && start.at > this.now - limit.per,
      ).length < limit.limit;
    const keyHasRoom = (job) =>
      running(job.key) < (ordered ? 1 : (maxRunningPerKey ?? Infinity)) &&
      hasRoom(ratePerKey, job.key) &&
      (!ordered || this.#head(job.key) === job);
    const mayStart = (job) =>
      job.state === "pending" && job.isReady && !job.isSetAside && (!job.key || keyHasRoom(job));
    const claimed = [];
    this.#hasGoneRound = false;
    while (
      claimed.length < count &&
      this.pausedUntil <= this.now &&
      running() < (maxRunning ?? Infinity) &&
      hasRoom(rate)
    ) {
      const job = this.#next(this.jobs.filter(mayStart));
      if (!job) break;
      Object.assign(job, {
        state: "processing",
        attempts: job.attempts + 1,
        token: job.token + 1,
        deadline: this.now + 100,
        place: 0,
      });
      for (const limit of [rate, job.key && ratePerKey].filter(Boolean))
        this.starts.push({ limit: limit.epoch, key: job.key, at: this.now });
      claimed.push({ job, token: job.token });
    }
    return claimed;
  }

  #next(startable) {
    startable.sort((a, b) => b.priority - a.priority || a.runAt - b.runAt || a.turn - b.turn);
    if (!this.settings.fair || startable.length === 0) return startable[0];
    const bestOf = (key) => startable.find((job) => (job.key ?? "") === key);
    const isInTime = (job) => this.#hasGoneRound || (job.turn <= this.#round.turns && job.runAt <= this.#round.at);
    const keys = startable.map((job) => job.key ?? "").sort();
    const inThisRound = keys.find((key) => key > this.#lastKey && isInTime(bestOf(key)));
    const key = inThisRound ?? keys[0];
    this.#hasGoneRound ||= inThisRound === undefined;
    if (!(key > this.#lastKey)) this.#round = { at: this.now, turns: this.#turns };
    this.#lastKey = key;
    return bestOf(key);
  }

  #head(key) {
    const line = this.jobs.filter((job) => job.key === key && (this.#live(job) || this.settings.onDead === "block"));
    return line.sort((a, b) => a.place - b.place || this.#live(a) - this.#live(b) || a.turn - b.turn)[0];
  }

  /** Lapses, ends of delays and expiries take effect at a claim, and are not undone if the clock then goes back. */
  #applyTime() {
    const lapsed = this.jobs.filter((job) => job.state === "processing" && job.deadline <= this.now);
    for (const job of lapsed) {
      this.#buryExpiredFollowUp(job);
      this.#noteFailure(job, job.deadline);
      if (job.attempts >= job.maxAttempts) this.#die(job, "max attempts exceeded");
      else this.#backToPending(job);
    }
    for (const job of this.jobs.filter((job) => job.state === "pending")) {
      job.isReady ||= !job.isFollowUp && job.runAt <= this.now;
      if (this.#expired(job) && this.#bindsKeys) this.#die(job, "expired");
      else job.isSetAside ||= job.isReady && this.#expired(job);
    }
  }

  #buryExpiredFollowUp(job) {
    const followUp = this.jobs.includes(job) && this.#twins(job).find((twin) => twin.isFollowUp);
    if (followUp && this.#expired(followUp)) this.#die(followUp, "expired");
  }

  #freeFollowUp(job) {
    const followUp = job.state === "processing" && this.#twins(job).find((twin) => twin.isFollowUp);
    return followUp && Object.assign(followUp, { isFollowUp: false });
  }

  /** A job that is purged has no `status`, and is never kept. */
  #remove(job, status) {
    this.#freeFollowUp(job);
    this.jobs = this.jobs.filter((other) => other !== job);
    const keptUntil = status && this.settings.history ? this.now + this.settings.history : undefined;
    this.ended = [...this.ended.slice(-5), { ...job, status, finishedAt: this.now, keptUntil }];
  }

  #noteFailure(job, at) {
    const [first, ...rest] = [...job.failures, { attempt: job.attempts, at }];
    job.failures = [first, ...rest.slice(-19)];
  }

  #die(job, lastError) {
    this.#freeFollowUp(job);
    Object.assign(job, { state: "dead", lastError, isFollowUp: false });
  }

  #backToPending(job, delay) {
    const followUp = this.#freeFollowUp(job);
    if (followUp && job.key && followUp.key === job.key) followUp.place = job.place;
    if (followUp) this.#remove(job, "superseded");
    Object.assign(job, {
      state: "pending",
      isReady: !(delay > 0),
      runAt: delay === undefined ? job.runAt : this.now + delay,
    });
  }

  /** Gives whether the claim was valid. */
  settle({ job, token }, method, delay) {
    const isValid =
      this.jobs.includes(job) && job.state === "processing" && job.token === token && job.deadline > this.now;
    if (!isValid) return false;
    if (method === "release" || method === "retry") this.#buryExpiredFollowUp(job);
    if (["fail", "retry", "last retry"].includes(method)) this.#noteFailure(job, this.now);
    if (method === "heartbeat") job.deadline = this.now + delay;
    else if (method === "ack") this.#remove(job, "done");
    else if (method === "fail" || method === "last retry") this.#die(job, "error");
    else if (method === "retry") this.#backToPending(Object.assign(job, { lastError: "error" }), delay);
    else this.#backToPending(Object.assign(job, { attempts: job.attempts - 1 }), delay);
    return true;
  }

  cancel(job) {
    const isLive = this.jobs.includes(job) && this.#live(job);
    if (isLive) this.#remove(job, "cancelled");
    return isLive;
  }

  purge(state) {
    const purged = this.jobs.filter((job) => job.state === state);
    for (const job of purged) this.#remove(job);
    return purged.length;
  }

  sweep() {
    const expired = this.jobs.filter((job) => this.#live(job) && this.#expired(job));
    for (const job of expired) this.#die(job, "expired");
    return expired.length;
  }

  redrive(chosen = this.jobs) {
    const [revived, back] = [[], ++this.#turns];
    for (const job of this.jobs) {
      if (this.#live(job) || !chosen.includes(job) || this.#twins(job).length > 0) continue;
      const place = this.settings.onDead === "block" ? job.place : back;
      revived.push(
        Object.assign(job, {
          state: "pending",
          attempts: 0,
          expiresAt: null,
          runAt: this.now,
          isReady: true,
          isSetAside: false,
          place,
        }),
      );
    }
    return revived;
  }

  /** A rate keeps its count while its window keeps its length. */
  configure(changes) {
    const kept = (rate, old) => rate && { ...rate, epoch: old?.per === rate.per ? old.epoch : ++this.#turns };
    this.settings = {
      ...changes,
      rate: kept(changes.rate, this.settings.rate),
      ratePerKey: kept(changes.ratePerKey, this.settings.ratePerKey),
    };
  }

  /** Gives the function that undoes whatever is done from now on. */
  checkpoint() {
    const [jobs, copies] = [[...this.jobs], this.jobs.map((job) => ({ isFollowUp: false, ...job }))];
    const { ended } = this;
    return () => {
      this.ended = ended;
      this.jobs = jobs.map((job, index) => Object.assign(job, copies[index]));
    };
  }
}
