/// <reference lib="esnext.disposable" preserve="true" />

// What `quaystore/postgres` exports. The types are those of the main entry.

export { connect, type PostgresOptions } from "./api/connect-postgres.js";
export { fromDrizzle, fromKnex, fromKysely, fromPrisma } from "./ports/postgres/drivers/orms.js";
export { ManualClock } from "./runtime/clock.js";
export { PermanentError, QuaystoreError } from "./runtime/errors.js";
export type * from "./types.js";
export { StepError } from "./workflow/step-error.js";
