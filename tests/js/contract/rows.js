// Reads the notation that tests/contract/README.md describes.

export const START = Date.parse("2027-01-15T08:00:00Z");

const TOKEN = /("(?:[^"\\]|\\.)*")(?:\*(\d+))?|@([\dT:-]+Z)|\bT\b([+-]\d+)?|([A-Za-z_][\w.]*)(:)?/g;
const STEP = /^(?:(\w+) = )?([\w.]+?)(\.within\(tx\))?\.(\w+)\((.*?)\)(?: -> (.*))?$/;

function value(text) {
  const json = text.replace(TOKEN, (_, string, times, instant, offset, word, colon) => {
    if (string) return times ? JSON.stringify(JSON.parse(string).repeat(times)) : string;
    if (instant) return Date.parse(instant);
    if (!word) return START + Number(offset ?? 0);
    if (colon) return `"${word}":`;
    if (word === "Infinity") return "1e999";
    return ["true", "false", "null"].includes(word) ? word : `{"$": "${word}"}`;
  });
  // A reviver is slow, and the simulator reads millions of values.
  if (!text.includes("nested")) return JSON.parse(json);
  return JSON.parse(json, (_, parsed) => {
    const depth = parsed?.nested ?? parsed?.nestedText;
    const nested = depth && "[".repeat(depth) + "]".repeat(depth);
    return depth ? (parsed.nested ? JSON.parse(nested) : nested) : parsed;
  });
}

function step(line) {
  const [, name, target, within, method, args, expected] = STEP.exec(line) ?? [];
  if (!method) throw new Error(`cannot read the step: ${line}`);
  const throws = /^throws (\w+)$/.exec(expected)?.[1];
  const expects = expected === undefined || throws ? {} : { expected: value(expected) };
  return { line, name, target, within: Boolean(within), method, args: value(`[${args}]`), throws, ...expects };
}

/** Gives the rows of a file's text. A transaction is one step, which holds its own. */
export function parseRows(text) {
  const rows = [];
  let block;
  for (const line of text.split("\n").map((line) => line.trim())) {
    const steps = block?.steps ?? rows.at(-1)?.steps;
    if (line.startsWith("## ")) rows.push({ name: line.slice(3), steps: [] });
    else if (line === "transaction") {
      block = { steps: [] };
      steps.push(block);
    } else if (line === "commit" || line === "rollback") {
      block.commits = line === "commit";
      block = undefined;
    } else if (line) steps.push(step(line));
  }
  return rows;
}
