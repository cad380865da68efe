/// <reference lib="esnext.disposable" preserve="true" />

export { type AttachOptions, attach, type OpenOptions, open } from "./api/open.js";
export { ManualClock } from "./runtime/clock.js";
export { PermanentError, QuaystoreError } from "./runtime/errors.js";
export type * from "./types.js";
export { StepError } from "./workflow/step-error.js";
