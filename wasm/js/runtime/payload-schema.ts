// Checking payloads with a Standard Schema, which Zod, Valibot and others implement.

import { describe, invalid, QuaystoreError } from "./errors.js";

interface Issue {
  readonly message: string;
  readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined;
}

type Verdict<Output> = { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** As much of a Standard Schema as a queue uses. `Input` is what is enqueued, and `Output` what a handler gets. */
export interface PayloadSchema<Input = unknown, Output = Input> {
  /** The standard's entry point. */
  readonly "~standard": {
    readonly validate: (value: unknown) => Verdict<Output> | Promise<Verdict<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

/** How many of a payload's faults a message names. */
const MOST_ISSUES = 5;

/** @internal */
export function optionalSchema(schema: unknown): PayloadSchema | undefined {
  if (schema === undefined || schema === null) return undefined;
  // Valibot says so in advance. Others show it only when they meet a payload.
  if ((schema as { async?: unknown }).async === true) throw invalid("payloadSchema must be synchronous");
  if (typeof (schema as Partial<PayloadSchema>)["~standard"]?.validate === "function") return schema as PayloadSchema;
  throw invalid("payloadSchema must be a Standard Schema, such as one of Zod or Valibot");
}

/** Gives the schema's output for a payload that has been read from JSON. @internal */
export function outputOf(schema: PayloadSchema, payload: unknown): unknown {
  let verdict: Verdict<unknown> | Promise<Verdict<unknown>>;
  try {
    verdict = schema["~standard"].validate(payload);
  } catch (cause) {
    throw new QuaystoreError("Codec", `payloadSchema threw: ${describe(cause)}`, { cause });
  }
  if ("then" in verdict) {
    verdict.then(undefined, () => {});
    // Zod gives a promise for a schema that throws, too.
    throw invalid("payloadSchema gave a promise; it must be synchronous, and must not throw");
  }
  if (!verdict.issues) return verdict.value;

  const named = verdict.issues.slice(0, MOST_ISSUES).map((issue) => `${pathOf(issue)}: ${issue.message}`);
  if (verdict.issues.length > MOST_ISSUES) named.push(`and ${verdict.issues.length - MOST_ISSUES} more`);
  throw new QuaystoreError("Codec", `the payload, as JSON, does not fit payloadSchema: ${named.join("; ")}`);
}

/** As it would be written in code, such as `payload.items[2].count`. */
function pathOf({ path = [] }: Issue): string {
  let written = "payload";
  for (const segment of path) {
    const key = typeof segment === "object" ? segment.key : segment;
    const isName = typeof key === "string" && /^[A-Za-z_$][\w$]*$/.test(key);
    written += isName ? `.${key}` : `[${JSON.stringify(key)}]`;
  }
  return written;
}
