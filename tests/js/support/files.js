import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

export const repository = fileURLToPath(new URL("../../..", import.meta.url));
export const inTests = (file) => path.join(repository, "tests/js", file);

export const rowsText = fs
  .readdirSync(path.join(repository, "tests/contract"))
  .filter((name) => name.endsWith(".rows"))
  .map((name) => fs.readFileSync(path.join(repository, "tests/contract", name), "utf8"))
  .join("\n");

const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "quay-")));
process.on("exit", () => fs.rmSync(scratch, { recursive: true, force: true }));

export const freshFolder = () => fs.mkdtempSync(path.join(scratch, "t"));
export const freshFile = () => path.join(freshFolder(), "app.db");
