// The command's subcommands, arguments and flags, read from its help.

import { run } from "../../support/processes.js";

/** The lines under a heading, such as "Commands:". */
function section(help, heading) {
  return new RegExp(`^${heading}:\n((?:  .*\n?)*)`, "m").exec(help)?.[1] ?? "";
}

/** Splits the help into an entry for each argument and flag: its own line, and the lines that describe it. */
function entriesOf(help) {
  return help.match(/^ {2,6}[-<[].*(?:\n {8,}[^- ].*)*/gm) ?? [];
}

function* promisesOfEntry(entry) {
  const [, short, long, value] = /^ +(?:(-\w),? ?)?(--[\w-]+)? ?([<[]\S+)?/.exec(entry);
  const name = long ?? short ?? value;
  const takes = value && (long || short) ? " with a value" : "";
  yield `${name}${takes}`;
  if (short && long) yield `${short} for ${long}`;

  const text = entry.replace(/\s+/g, " ");
  for (const [, setting] of text.matchAll(/\[((?:default|env): [^\]]*)\]/g)) yield `${name}, ${setting}`;
  const choices = /\[possible values: ([^\]]*)\]/.exec(text)?.[1].split(", ") ?? [];
  for (const choice of choices) yield `${name} ${choice}`;
}

/** Gives a line for each thing that a script may rely on, such as "quaystore migrate --engine sqlite". */
export function commandApi(program, words = []) {
  const help = run([program, ...words, "-h"]);
  const command = ["quaystore", ...words].join(" ");
  const own = entriesOf(help).flatMap((entry) => [...promisesOfEntry(entry)]);
  const subcommands = section(help, "Commands").match(/(?<=^ {2})(?!help )[\w-]+/gm) ?? [];
  return [
    command,
    ...own.map((promise) => `${command} ${promise}`),
    ...subcommands.flatMap((name) => commandApi(program, [...words, name])),
  ];
}
