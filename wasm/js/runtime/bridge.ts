// The names by which the dashboard's entry and the command reach into a store, which is in another bundle.
// The types are those of `core/src/dashboard/`.

/** The store's method that gives its `Bridge`. */
export const BRIDGE: unique symbol = Symbol.for("quaystore.dashboard");

/**
 * The option of `open` with which the command visits a file. Nothing is created or migrated, and whoever wants the file
 * meanwhile waits for it.
 */
export const VISITING: unique symbol = Symbol.for("quaystore.visiting");

export interface Mount {
  basePath?: string | undefined;
  readOnly?: boolean | undefined;
  guard?: { token: string; hosts: string[] } | undefined;
}

export interface Refusal {
  status: number;
  message: string;
}

export interface Rules {
  headers: [string, string][];
  mostBodyBytes: number;
  hidden: string;
  unauthorized: Refusal;
  tooLarge: Refusal;
}

export type Route =
  | { type: "page" }
  | { type: "read"; name: string; args: string }
  | { type: "write"; name: string }
  | { type: "refused"; refusal: Refusal };

export interface Text {
  field: "payload" | "meta" | "progress" | "result" | "error" | "stack" | "key";
  queue: string;
  outbox: boolean;
  workflow: boolean;
  text: string;
  isJson: boolean;
}

export interface Policy {
  isWrite: boolean;
  isReadOnly: boolean;
  isRedacting: boolean;
}

export interface Bridge {
  /** It throws if the options are wrong. */
  rules(mount: Mount): Rules;
  route(mount: Mount, head: Record<string, string | null>): Route;
  failure(code: string, message: string): Refusal;
  ask(name: string, args: string, policy: Policy): Promise<{ texts: Text[] }>;
}
