import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { inTests, repository } from "./files.js";

/** How to run a script on each runtime. */
export const runtimes = {
  node20: ["node20"],
  node24: ["node24", "--no-warnings"],
  deno: [inTests("node_modules/deno/deno"), "run", "--allow-all", "--no-lock"],
  bun: [inTests("node_modules/.bin/bun")],
};

export const thisRuntime =
  ["bun", "deno"].find((name) => process.versions[name]) ?? `node${process.versions.node.split(".")[0]}`;

export const rustActor = path.join(repository, "target/debug/actor");

const running = new Set();
process.on("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

/** A child process that speaks in lines. */
export class Child {
  constructor([program, ...args], options) {
    this.process = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"], ...options });
    this.process.stdin.on("error", () => {});
    this.lines = createInterface({ input: this.process.stdout })[Symbol.asyncIterator]();
    running.add(this.process);
    this.ended = once(this.process, "close").finally(() => running.delete(this.process));
  }

  async hear() {
    const { value, done } = await this.lines.next();
    if (done) throw new Error("the process ended");
    return value;
  }

  ask(line) {
    this.process.stdin.write(`${line}\n`);
    return this.hear();
  }

  kill() {
    this.process.kill("SIGKILL");
    return this.ended;
  }

  /** Closes its input, and gives its exit code. */
  async finish() {
    this.process.stdin.end();
    return (await this.ended)[0];
  }
}

/** The JavaScript twin of the Rust actor. */
export function actor(runtime, file, flags = []) {
  return new Child([...runtimes[runtime], ...flags, inTests("actors/actor.js"), file]);
}

/** Runs a command to its end, and gives what it printed. */
export function run([program, ...args], options) {
  return execFileSync(program, args, {
    encoding: "utf8",
    stdio: "pipe",
    timeout: 900_000,
    maxBuffer: 1 << 28,
    ...options,
  }).trim();
}
