// The benchmark's figures as Markdown.

import fs from "node:fs";
import path from "node:path";
import { gzipSync } from "node:zlib";

/** No row may be slower than this share of the release. */
const SHARE_OF_RELEASE = 0.95;
const MODULES = [
  { label: "the WASM with SQLite, gzipped", file: "quaystore_bg.wasm", mostKb: 650 },
  { label: "the WASM for Postgres, gzipped", file: "postgres_bg.wasm", mostKb: 250 },
];

function shown(figure, unit) {
  if (figure === undefined) return "";
  const rounded = Number(figure.toPrecision(3)).toLocaleString("en-US");
  return unit ? `${rounded} ${unit}` : rounded;
}

const line = (cells) => `| ${cells.join(" | ")} |`;
const verdict = (isMet) => (isMet ? "met" : "**missed**");

/** The cells for a ratio and its target. They are empty if one of the two figures was not measured. */
function comparison(ratio, wanted, against, unit) {
  if (Number.isNaN(ratio)) return ["", ""];
  const isMet = unit ? ratio <= wanted : ratio >= wanted;
  return [ratio.toFixed(2), `${Number(wanted.toFixed(2))} × ${against}: ${verdict(isMet)}`];
}

function withRelease(table, [, name, { unit, toRelease }], median) {
  const wanted = toRelease ?? (unit ? 1 / SHARE_OF_RELEASE : SHARE_OF_RELEASE);
  return comparison(median(table.subjects[0], name) / median("release", name), wanted, "release", unit);
}

function withTarget(table, [, name, { unit, target }], median) {
  if (!target) return ["", ""];
  const [wanted, subject, otherName = name] = target;
  const [otherLabel] = table.rows.find((row) => row[1] === otherName);
  const against = otherName === name ? subject : `${subject}'s "${otherLabel}"`;
  return comparison(median(table.subjects[0], name) / median(subject, otherName), wanted, against, unit);
}

/** `median(subject, name)` gives a figure, or undefined if that case was not run. */
export function printTable(table, rows, subjects, median) {
  const comparisons = subjects.includes("release") ? [withRelease, withTarget] : [withTarget];
  console.log(`\n${line([table.title, ...subjects, ...comparisons.flatMap(() => ["Ratio", "Target"])])}`);
  console.log(line(["---", ...subjects.map(() => "--:"), ...comparisons.flatMap(() => ["--:", "---"])]));
  for (const row of rows) {
    const [label, name, { unit }] = row;
    const figures = subjects.map((subject) => shown(median(subject, name), unit));
    console.log(line([label, ...figures, ...comparisons.flatMap((compare) => compare(table, row, median))]));
  }
}

/** Undefined if the package has no such module. */
function gzippedKb(folder, file) {
  const module = path.join(folder, "wasm/dist/generated", file);
  return fs.existsSync(module) ? gzipSync(fs.readFileSync(module)).length / 1000 : undefined;
}

/** Takes the folders of today's package and of the release's. */
export function printSizes(...packages) {
  console.log(`\n${line(["Size", "npm", "release", "Target"])}`);
  console.log(line(["---", "--:", "--:", "---"]));
  for (const { label, file, mostKb } of MODULES) {
    const [today, release] = packages.map((folder) => gzippedKb(folder, file));
    console.log(line([label, shown(today, "KB"), shown(release, "KB"), `${mostKb} KB: ${verdict(today <= mostKb)}`]));
  }
}
