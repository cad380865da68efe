import { recogniseCopies } from "../runtime/copies.js";

/**
 * The final error of a step or a child. It is made from the journal, on the first pass too, so it has the message of
 * what was thrown but not its class or fields.
 */
export class StepError extends Error {
  override readonly name = "StepError";
  /** The name of the call. */
  readonly step: string;

  constructor(step: string, message: string) {
    super(message);
    this.step = step;
  }
}

recogniseCopies(StepError, "StepError");
