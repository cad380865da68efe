// What every released format stored still opens whole, on the bundled SQLite and on the runtime's.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import * as api from "quaystore";
import { playRow } from "../contract/player.js";
import { parseRows } from "../contract/rows.js";
import { freshFile, repository } from "../support/files.js";

for (const shared of [false, true]) {
  test(`every format opens whole${shared ? ", shared" : ""}`, async () => {
    const formats = fs.globSync(path.join(repository, "tests/formats/*/sqlite.db"));
    assert.notDeepEqual(formats, []);
    for (const stored of formats) {
      const file = freshFile();
      fs.copyFileSync(stored, file);
      const rows = parseRows(fs.readFileSync(path.join(stored, "../read.rows"), "utf8"));
      const steps = rows.flatMap((row) => row.steps);
      await playRow({ api, open: (options) => api.open(file, { ...options, shared }) }, { steps });
    }
  });
}
