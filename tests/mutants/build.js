// Builds the tests once, on a copy of the core that holds every mutant behind a switch. cargo-mutants lists the
// mutants; left to itself it would build each apart, which takes hours.

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { repository } from "../js/support/files.js";
import { run } from "../js/support/processes.js";
import { sqlBreaks } from "./sql.js";

export const copy = path.join(repository, "target/mutants/source");
/** The names of the mutants that did not compile. Finding them again would have the whole copy built again. */
const REFUSED = path.join(repository, "target/mutants/refused.json");
const PACKAGES = ["-p", "quaystore-core", "-p", "quaystore", "-p", "quaystore-tests", "--all-features"];
/** Where the SQL is broken: after its fragments are put in, and before its placeholders are resolved. */
const EXPANDS = {
  file: "core/src/sql/expand.rs",
  text: "Ok(expanded)",
  instead: "Ok(crate::switch::broken(expanded))",
};

/** A constant has no body to copy, and an `impl` result must have one type. */
const canBeSwitched = (mutant) => mutant.function && !/\bimpl /.test(mutant.function.return_type);

/** Each gets a number, and a `site` that it shares with the others of its function. */
function listed() {
  const all = JSON.parse(run(["cargo", "mutants", "--list", "--json", "-p", "quaystore-core"], { cwd: repository }));
  return all.map((mutant, number) => ({
    ...mutant,
    number,
    site: `${mutant.file} ${mutant.function?.span.start.line}`,
  }));
}

/** A function up to the brace that opens its body. Its comments and the patterns of its parameters have braces too. */
function headOf(source) {
  let depth = 0;
  for (const { 0: token, index } of source.matchAll(/\/\/.*|[(){]/g)) {
    if (token === "(") depth++;
    if (token === ")") depth--;
    if (token === "{" && depth === 0) return source.slice(0, index + 1);
  }
  throw new Error(`this function has no body: ${source}`);
}

/** Puts a mutated copy of each function's body before the real one, and notes the lines that each copy is on. */
function switched(source, mutants) {
  const characters = [...source];
  const lineStarts = [0, ...characters.flatMap((character, index) => (character === "\n" ? [index + 1] : []))];
  const at = ({ line, column }) => lineStarts[line - 1] + column - 1;
  const text = (from, to) => characters.slice(from, to).join("");
  let [out, done] = ["", 0];
  for (const [, alike] of Map.groupBy(mutants, (mutant) => at(mutant.function.span.start))) {
    const { start, end } = alike[0].function.span;
    const body = at(start) + [...headOf(text(at(start), at(end)))].length;
    out += text(done, body);
    for (const mutant of alike) {
      const mutated = text(body, at(mutant.span.start)) + mutant.replacement + text(at(mutant.span.end), at(end) - 1);
      const first = out.split("\n").length + 1;
      out += `\nif crate::switch::is_on(${mutant.number}) { return { ${mutated.replace(/^\s*,/m, "")} }; }\n`;
      mutant.lines = [first, out.split("\n").length - 1];
    }
    done = body;
  }
  return out + text(done);
}

function write(mutants, breaks) {
  const files = run(["git", "ls-files", "--cached", "--others", "--exclude-standard"], { cwd: repository }).split("\n");
  for (const file of files.filter((file) => fs.existsSync(path.join(repository, file)))) {
    let content = fs.readFileSync(path.join(repository, file));
    const own = mutants.filter((mutant) => mutant.file === file);
    if (own.length > 0) content = switched(String(content), own);
    if (file === EXPANDS.file) content = String(content).replaceAll(EXPANDS.text, EXPANDS.instead);
    if (file === "core/src/lib.rs") content += "mod switch;\n";
    put(file, content, fs.statSync(path.join(repository, file)).mode);
  }
  const packages = "tests/js/node_modules";
  if (!fs.existsSync(path.join(copy, packages)))
    fs.symlinkSync(path.join(repository, packages), path.join(copy, packages));
  const table = breaks.map(
    ({ number, text, instead }) => `(${number}, ${JSON.stringify(text)}, ${JSON.stringify(instead)})`,
  );
  const switchSource = fs.readFileSync(path.join(import.meta.dirname, "switch.rs"), "utf8");
  put("core/src/switch.rs", `${switchSource}const SQL_BREAKS: &[(usize, &str, &str)] = &[${table}];\n`);
}

/** Leaves a file that is the same alone, so that cargo does too. */
function put(file, content, mode) {
  const target = path.join(copy, file);
  if (fs.existsSync(target) && fs.readFileSync(target).equals(Buffer.from(content))) return;
  fs.mkdirSync(path.dirname(target), { recursive: true });
  fs.writeFileSync(target, content, { mode });
}

function cargo(...args) {
  const { stdout, status } = spawnSync("cargo", [...args, "--message-format=json"], { cwd: copy, maxBuffer: 1 << 30 });
  return {
    passed: status === 0,
    messages: String(stdout)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  };
}

/** Gives the mutants that compile, those that cannot be switched, and the test programs. */
export function build(resumes) {
  const all = listed();
  const breaks = sqlBreaks.map(([name, text, instead], index) => ({
    name: `SQL: ${name}`,
    text,
    instead,
    number: all.length + index,
    // One break may remove the text that another replaces.
    site: "SQL",
  }));
  const refused = resumes && fs.existsSync(REFUSED) ? JSON.parse(fs.readFileSync(REFUSED, "utf8")) : [];
  let mutants = all.filter((mutant) => canBeSwitched(mutant) && !refused.includes(mutant.name));
  for (;;) {
    write(mutants, breaks);
    const { passed, messages } = cargo("check", "-p", "quaystore-core");
    if (passed) break;
    const errors = messages.filter(({ message }) => message?.level === "error").flatMap(({ message }) => message.spans);
    const places = errors
      .filter((span) => span.is_primary)
      .map(function outermost(span) {
        return span.expansion ? outermost(span.expansion.span) : span;
      });
    const isAt = ({ file, lines: [first, last] }) =>
      places.some((place) => place.file_name === file && place.line_start >= first && place.line_start <= last);
    if (!mutants.some(isAt)) throw new Error(`the copy does not compile at ${JSON.stringify(places[0])}`);
    refused.push(...mutants.filter(isAt).map(({ name }) => name));
    mutants = mutants.filter((mutant) => !isAt(mutant));
  }
  fs.writeFileSync(REFUSED, JSON.stringify(refused));
  const { passed, messages } = cargo("test", "--no-run", ...PACKAGES);
  if (!passed) throw new Error(`the tests do not compile in ${copy}`);
  const programs = messages.filter(({ executable, profile }) => executable && profile.test);
  console.log(`${all.length} listed, ${mutants.length} compile; ${breaks.length} breaks of the SQL`);
  return { mutants: [...mutants, ...breaks], untried: all.filter((mutant) => !canBeSwitched(mutant)), programs };
}
