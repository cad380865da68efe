// The rows of the benchmark. A target is [least ratio, subject, case]: by default, the same case of that subject.
// For a row whose unit is not a rate, lower is better, and the ratio is the most allowed.
//
// The first subject is today's code. It and the release run in every row, and `only` chooses among the others.
// `toRelease` replaces the usual target against the release, and `isNew` marks a row that the release cannot run.
// A row that `isSlow` takes minutes to set up, and runs in the first round only.

const NEW_WAIT = { unit: "ms", only: [], isNew: true };
const NEW_RATE = { only: [], isNew: true };
const PEERS_IN_BULK = ["graphile-worker", "pg-boss"];

/** The rows of a worker's drain with one feature on. `plain` is the case with none. */
const featureRows = (subject, plain) => [
  ["worker drain with history", "drain-history", { ...NEW_RATE, target: [0.6, subject, plain] }],
  ["worker drain, fair, 10 keys", "drain-fair-10", { ...NEW_RATE, target: [0.4, subject, plain] }],
  ["worker drain, fair, 100,000 keys", "drain-fair-100k", { ...NEW_RATE, target: [0.7, subject, "drain-fair-10"] }],
];

/** The rows that compare workflows with themselves. Making the waiting runs warms the process, so both have some. */
const WORKFLOW_SCALE_ROWS = [
  ["steps beside 1,000 waiting runs", "beside-1k", NEW_RATE],
  [
    "steps beside 1,000,000 waiting runs",
    "beside-1m",
    { ...NEW_RATE, isSlow: true, target: [0.8, "npm", "beside-1k"] },
  ],
  ["each of 1,000 children", "children-1k", NEW_WAIT],
  ["each of 10,000 children", "children-10k", { ...NEW_WAIT, target: [1.3, "npm", "children-1k"] }],
];

const DASHBOARD_ROWS = [
  ["the overview and a first page of search, 50,000 jobs", "look-50k", NEW_WAIT],
  ["the same with 5,000,000 jobs", "look-5m", { ...NEW_WAIT, isSlow: true, target: [2, "npm", "look-50k"] }],
  ["worker drain of 200,000", "drain-unwatched", NEW_RATE],
  ["that drain while a dashboard is open", "drain-watched", { ...NEW_RATE, target: [0.95, "npm", "drain-unwatched"] }],
];

export const tables = [
  {
    title: "Native SQLite",
    subjects: ["quaystore", "release", "honker", "alkstore", "bare"],
    rows: [
      ["enqueue, one per commit", "enqueue", { target: [1.3, "honker"] }],
      ["enqueue from 32 tasks, one per call", "enqueue-32", { target: [4, "honker"] }],
      ["enqueue, 1,000 per commit", "enqueue-batch", { target: [6, "honker"] }],
      ["claim and ack singly, 10,000 waiting", "claim", { target: [6, "honker"] }],
      ["claim and ack by 128, 50,000 waiting", "claim-128", { target: [0.45, "bare"] }],
      ["claim and ack by 128, 500,000 waiting", "claim-128-large", { only: [] }],
      ["worker drain, empty handler", "drain", { only: ["honker"], target: [2.5, "honker"] }],
      [
        "the same, with stored options and controls on another queue",
        "drain-configured",
        { only: [], target: [0.95, "quaystore", "drain"] },
      ],
      ...featureRows("quaystore", "drain"),
      ["making a queue fair, 1,000,000 waiting", "make-fair", NEW_WAIT],
      ["worker drain, 500,000 waiting", "drain-large", { only: [] }],
      ["singly, behind 100,000 delayed jobs", "behind-100k", { only: ["honker"], target: [0.8, "quaystore", "claim"] }],
      ["singly, behind 1,000,000 delayed jobs", "behind-1m", { only: [], target: [0.8, "quaystore", "claim"] }],
      ["singly under a per-key limit, 10 jobs held back", "held-10", { only: [] }],
      ["the same, 100,000 of one key held back", "held-100k", { only: [], target: [0.8, "quaystore", "held-10"] }],
      ["the same, 100,000 keys held back", "keys-100k", { only: [], target: [0.8, "quaystore", "held-10"] }],
      ["worker drain, concurrency 256", "drain-256", { only: [] }],
      [
        "the same under a per-key limit, 100,000 held back",
        "drain-limited",
        { only: [], target: [0.5, "quaystore", "drain-256"] },
      ],
      ["longest wait of another writer, 100,000 fall due, expire and are deleted", "wait-100k", NEW_WAIT],
      ["the same with 1,000,000", "wait-1m", { ...NEW_WAIT, target: [1, "quaystore", "wait-100k"] }],
      ["publish, one per commit", "publish", { only: ["honker"] }],
      ["replay", "replay", { only: ["honker"] }],
      ["wake within one store, median", "wake", { unit: "ms", only: ["alkstore"], target: [0.25, "alkstore"] }],
      [
        "wake from another connection, median",
        "wake-other",
        { unit: "ms", only: ["alkstore"], target: [1, "alkstore"] },
      ],
      ["from enqueue to handler, median", "wake-worker", { unit: "ms", only: [] }],
      ["CPU while listening", "idle", { unit: "%", only: ["alkstore"], target: [1, "alkstore"] }],
      ["peak memory, draining 100,000", "memory-100k", { unit: "MB", only: [] }],
      ["peak memory, draining 1,000,000", "memory-1m", { unit: "MB", only: [] }],
    ],
  },
  {
    title: "Postgres",
    subjects: ["quaystore", "release", "alkstore", "graphile-worker", "pg-boss", "bare"],
    rows: [
      ["enqueue, one per commit", "enqueue", { target: [1.8, "alkstore"] }],
      ["enqueue from 64 tasks", "enqueue-64", { only: ["alkstore", "bare"], target: [1.5, "bare"] }],
      ["enqueue, 1,000 per commit", "enqueue-batch", { target: [2.5, "graphile-worker"] }],
      ["claim and ack singly", "claim", { only: ["alkstore", "bare"], target: [2.5, "alkstore"] }],
      ["drain in batches", "drain", { target: [1.8, "graphile-worker"] }],
      ...featureRows("quaystore", "drain"),
      ["singly under a per-key limit, 10 jobs held back", "held-10", { only: [] }],
      ["the same, 100,000 of one key held back", "held-100k", { only: [], target: [0.8, "quaystore", "held-10"] }],
      ["the same, 100,000 keys held back", "keys-100k", { only: [], target: [0.8, "quaystore", "held-10"] }],
      ["longest wait of another writer, 100,000 fall due, expire and are deleted", "wait-100k", NEW_WAIT],
      ["the same with 1,000,000", "wait-1m", { ...NEW_WAIT, target: [1, "quaystore", "wait-100k"] }],
      ["a claim behind 3,000 blocked keys", "blocked-3k", NEW_WAIT],
      ["the same behind 30,000", "blocked-30k", { ...NEW_WAIT, target: [12, "quaystore", "blocked-3k"] }],
      ["wake, median", "wake-other", { unit: "ms", only: ["alkstore"], target: [1, "alkstore"] }],
    ],
  },
  {
    title: "The npm package",
    subjects: ["npm", "release", "plainjob", "chromium", "workerd"],
    rows: [
      ["enqueue, one per commit", "enqueue", { target: [1, "plainjob"] }],
      ["enqueue, 1,000 per commit", "enqueue-batch", { target: [1.1, "plainjob"] }],
      ["worker drain, empty handler", "drain", { target: [8, "plainjob"] }],
      ...featureRows("npm", "drain"),
      ["worker drain, concurrency 256", "drain-256", { only: [] }],
      [
        "the same under a per-key limit, 100,000 held back",
        "drain-limited",
        { only: [], target: [0.5, "npm", "drain-256"] },
      ],
      ["from import to first enqueue", "start", { unit: "ms", only: [], toRelease: 1.1 }],
    ],
  },
  {
    title: "The npm package on Postgres",
    subjects: ["npm-pg", "bullmq", "graphile-worker", "pg-boss", "bare-pg"],
    rows: [
      ["enqueue, one per commit", "enqueue", { target: [1.2, "bullmq"] }],
      ["enqueue, 32 at once", "enqueue-32", { only: ["bare-pg"], target: [1.5, "bare-pg"] }],
      ["enqueue, 1,000 per commit", "enqueue-batch", { only: PEERS_IN_BULK, target: [1.8, "graphile-worker"] }],
      ["worker drain, empty handler", "drain", { only: PEERS_IN_BULK, target: [1.1, "graphile-worker"] }],
      ...featureRows("npm-pg", "drain"),
    ],
  },
  {
    title: "Workflows on SQLite",
    program: "workflows.js",
    subjects: ["npm", "quaystore", "openworkflow", "bare-steps"],
    rows: [
      ["steps, 32 runs at once", "steps", { target: [7, "openworkflow"] }],
      ...WORKFLOW_SCALE_ROWS,
      ["peak memory, 100,000 waiting runs", "memory-100k", { isSlow: true, unit: "MB", only: [] }],
      ["peak memory, 1,000,000 waiting runs", "memory-1m", { isSlow: true, unit: "MB", only: [] }],
    ],
  },
  {
    title: "Workflows on Postgres",
    program: "workflows.js",
    subjects: ["npm", "quaystore", "openworkflow", "dbos", "bare-steps"],
    rows: [
      ["steps, 32 runs at once", "steps", { target: [4, "openworkflow"] }],
      ["steps, one run at a time", "steps-1", { only: ["quaystore", "dbos", "bare-steps"], target: [2.5, "dbos"] }],
      ...WORKFLOW_SCALE_ROWS,
    ],
  },
  { title: "The dashboard on SQLite", program: "dashboard.js", subjects: ["npm"], rows: DASHBOARD_ROWS },
  { title: "The dashboard on Postgres", program: "dashboard.js", subjects: ["npm"], rows: DASHBOARD_ROWS },
];
