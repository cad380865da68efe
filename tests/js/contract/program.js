// A workflow whose input is its program, as tests/contract/README.md describes it. `player/program.rs` is its twin.

/** `w` is the workflow, of which children are runs too. Each body that runs adds its call's name to `ran`. */
export function interpreter(api, w, ran, replacement) {
  function attemptOf({ step, transaction, fails = 0, permanent }, attempt) {
    ran.push(step ?? transaction);
    if (permanent) throw new api.PermanentError("permanent");
    if (attempt <= fails) throw new Error(`attempt ${attempt}`);
  }

  async function one(run, call) {
    const options = { maxAttempts: call.maxAttempts };
    if ("step" in call) {
      const body = async ({ attempt, idempotencyKey }) => {
        if (call.nests) await all(run, call.nests);
        attemptOf(call, attempt);
        return call.givesKey ? idempotencyKey : call.gives;
      };
      return run.step(call.step, body, options);
    }
    if ("transaction" in call) {
      const body = (tx) => {
        const inserted = tx.run(`INSERT INTO orders VALUES (${call.inserts})`);
        const end = () => attemptOf(call, ran.filter((name) => name === call.transaction).length + 1) ?? call.inserts;
        return inserted instanceof Promise ? inserted.then(end) : end();
      };
      return run.transaction(call.transaction, body, options);
    }
    if ("sleep" in call) return run.sleep(call.sleep, call.ms ?? new Date(call.until));
    if ("wait" in call) return run.waitFor(call.wait, call.for, { timeout: call.timeout });
    if ("child" in call) return run.child(call.child, w, call.input);
    if ("children" in call) return run.children(call.children, w, call.inputs);
    if ("together" in call) return Promise.all(call.together.map((program) => all(run, program)));
    if ("catch" in call) return all(run, call.catch).catch(({ step, message }) => ({ caught: step, message }));
    if ("version" in call) return run.version;
    throw new Error(call.throw);
  }

  async function all(run, program) {
    const values = [];
    for (const call of program) values.push(await one(run, call));
    return values;
  }

  return (run) => all(run, replacement ?? run.input);
}
