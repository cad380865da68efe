// `build.js <folder>`: writes the dashboard as one page, `page.html`, and the policy that admits it, `policy.txt`.

import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const here = path.dirname(fileURLToPath(import.meta.url));

const { outputFiles } = buildSync({
  absWorkingDir: here,
  entryPoints: ["src/main.tsx"],
  outdir: "unwritten",
  write: false,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox121", "safari17.5"],
});
const [script, styles] = [".js", ".css"].map((ending) => outputFiles.find((file) => file.path.endsWith(ending)).text);
const icon = fs.readFileSync(path.join(here, "../demo/public/icon.svg"), "base64");
const licence = (name) => fs.readFileSync(path.join(here, "../node_modules", name, "LICENSE"), "utf8");

const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<!-- Built from www/dashboard. It includes Preact and uPlot, under these licences.

${licence("preact")}
${licence("uplot")}-->
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>quaystore</title>
<link rel="icon" href="data:image/svg+xml;base64,${icon}">
<style>${styles}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="module">${script}</script>
`;

const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
const policy = [
  "default-src 'none'",
  `script-src ${hash(script)}`,
  `style-src ${hash(styles)}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'self'",
];

fs.writeFileSync(path.join(process.argv[2], "page.html"), page);
fs.writeFileSync(path.join(process.argv[2], "policy.txt"), `${policy.join("; ")}\n`);
