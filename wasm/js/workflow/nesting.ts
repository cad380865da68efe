// Telling whether code runs inside the body of a step.

/** One step's body. */
interface Body {
  pass: object;
  call: number;
}

interface AsyncStorage {
  run<T>(store: Body, body: () => T): T;
  getStore(): Body | undefined;
}

interface WithBuiltins {
  process?: { getBuiltinModule?(name: string): { AsyncLocalStorage: new () => AsyncStorage } | undefined };
}

/** It is made when it is first needed, since on older runtimes it slows every promise. */
let storage: AsyncStorage | null | undefined;
/** The body that is on the stack. */
let current: Body | undefined;

function asyncStorage(): AsyncStorage | null {
  if (storage === undefined) {
    const hooks = (globalThis as WithBuiltins).process?.getBuiltinModule?.("node:async_hooks");
    storage = hooks ? new hooks.AsyncLocalStorage() : null;
  }
  return storage;
}

/** Whether a body is known as such after its first `await` too. */
export function followsAwaits(): boolean {
  return asyncStorage() !== null;
}

/** Calls the body of a step. */
export function asBodyOf<T>(pass: object, call: number, body: () => T): T {
  const outer = current;
  current = { pass, call };
  try {
    const followed = asyncStorage();
    return followed ? followed.run(current, body) : body();
  } finally {
    current = outer;
  }
}

/** The step of `pass` whose body is running this code, if there is one. */
export function enclosingStep(pass: object): number | undefined {
  const body = current ?? asyncStorage()?.getStore();
  return body?.pass === pass ? body.call : undefined;
}
