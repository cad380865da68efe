// Connection strings, libpq's variables and its files mean to both languages what they mean to psql.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { test } from "node:test";
import { freshFolder, inTests } from "../support/files.js";
import { actorAt, languages, ownServer, postgresTool, query } from "../support/postgres.js";
import { run, runtimes } from "../support/processes.js";

const PASSWORD = "pw-not-for-logs";
const WHERE_AM_I = `SELECT concat_ws(' ', current_user, current_database(), coalesce(version, 'plain'),
  nullif(current_setting('work_mem'), '4MB')) FROM pg_stat_ssl WHERE pid = pg_backend_pid()`.replace("\n", "");
// The usual one, whatever the server's version: before 14, psql takes no notice of HOME.
const psql = path.join(process.env.QUAYSTORE_TOOLS, "postgres/psql");

/** A home folder with these files in it, which only their owner may read. */
function homeWith(files) {
  const home = freshFolder();
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(home, name)), { recursive: true });
    fs.writeFileSync(path.join(home, name), content, { mode: 0o600 });
  }
  return home;
}

async function outcome(language, location, options) {
  const [child, opened] = await actorAt(language, location, options);
  const answer = opened === '"ok"' ? JSON.parse(await child.ask(`query ${WHERE_AM_I}`))[0][0] : opened;
  await child.kill();
  return answer;
}

/**
 * `expected` is the session that is reached, or a pattern for the refusal. psql must reach the same session or refuse
 * too, unless the row is `ours`.
 */
async function check(location, variables, expected, { files = {}, ours = false } = {}) {
  const home = homeWith(files);
  // `make mutants` steers the core by the last two.
  const { PATH, MUTANTS_ON, MUTANTS_REACHED } = process.env;
  const options = { cwd: home, env: { PATH, MUTANTS_ON, MUTANTS_REACHED, HOME: home, ...variables } };
  const row = `${location} with ${JSON.stringify(variables)}`;
  const outcomes = await Promise.all(Object.keys(languages).map((language) => outcome(language, location, options)));
  for (const got of outcomes) {
    assert.doesNotMatch(got, /not-for-logs/);
    if (typeof expected === "string") assert.equal(got, expected, row);
    else assert.match(got, expected, row);
  }
  if (ours) return;
  const { stdout, stderr } = spawnSync(psql, ["-XAtw", "-d", location, "-c", WHERE_AM_I], options);
  assert.equal(String(stdout).trim(), typeof expected === "string" ? expected : "", `psql: ${row}: ${stderr}`);
}

test("connecting as psql does", async (t) => {
  const sockets = freshFolder();
  for (const folder of [sockets, path.dirname(sockets)]) fs.chmodSync(folder, 0o777);
  const { folder, url, port } = ownServer(t, "create", "fsync = off", `unix_socket_directories = '${sockets}'`);
  await query(url, `SET password_encryption = 'scram-sha-256'; ALTER ROLE postgres PASSWORD '${PASSWORD}'`);
  await query(url, "CREATE DATABASE other");
  await query(url, `SET password_encryption = 'md5'; CREATE ROLE old SUPERUSER LOGIN PASSWORD 'a:b\\c d''e'`);
  const [byName, bare] = [url.replace("127.0.0.1", "localhost"), url.replace(`:${PASSWORD}`, "")];
  const keywords = `host=127.0.0.1 port=${port} user=postgres password=${PASSWORD}`;
  const [root, stranger] = [`${folder}/root.crt`, `${folder}/stranger.crt`];
  const [TLS, PLAIN] = ["postgres postgres TLSv1.3", "postgres postgres plain"];
  const UNTRUSTED = /^Database: .*certificate/i;
  const restart = async (...settings) => {
    for (const setting of settings) await query(url, `ALTER SYSTEM SET ${setting}`);
    postgresTool("stop", folder);
    postgresTool("start", folder);
  };

  await t.test("TLS", async () => {
    await check(url, {}, TLS);
    await check(url, { PGSSLMODE: "disable" }, PLAIN);
    await check(url, { PGSSLMODE: "verify-full" }, UNTRUSTED);
    await check(url, { PGSSLMODE: "verify-full", PGSSLROOTCERT: root }, UNTRUSTED);
    await check(byName, { PGSSLMODE: "verify-full", PGSSLROOTCERT: root }, TLS);
    await check(`${url}?sslmode=verify-ca&sslrootcert=${root}`, {}, TLS);
    await check(`${url}?sslmode=require`, { PGSSLMODE: "verify-full" }, TLS);
    await check(`${url}?sslmode=require`, { PGSSLROOTCERT: stranger }, UNTRUSTED);
    const home = (file) => ({ files: { ".postgresql/root.crt": fs.readFileSync(file) } });
    await check(`${byName}?sslmode=verify-full`, {}, TLS, home(root));
    await check(`${url}?sslmode=require`, {}, UNTRUSTED, home(stranger));
    const fromWindows = `\ufeff${fs.readFileSync(root, "utf8").replaceAll("\n", "\r\n")}`;
    const files = { "bom.crt": fromWindows, "wide.crt": Buffer.from(fromWindows, "utf16le") };
    await check(`${byName}?sslmode=verify-full&sslrootcert=bom.crt`, {}, TLS, { files });
    await check(`${byName}?sslmode=verify-full&sslrootcert=wide.crt`, {}, /sslrootcert.*PEM file in UTF-8/, { files });
    await check(url, { PGSSLMAXPROTOCOLVERSION: "TLSv1.2" }, "postgres postgres TLSv1.2");
    await check(`${byName}?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=${root}`, {}, TLS);
    await check(`${url}?host=wrong.invalid&hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=${root}`, {}, UNTRUSTED);
    await check(`${url}?host=${sockets}`, { PGSSLMODE: "verify-full" }, PLAIN);
  });

  await t.test("what bears on security is honoured or refused by name", async () => {
    await check(`${url}?sslmode=require&channel_binding=require`, {}, TLS);
    await check(`${url}?sslmode=disable`, { PGCHANNELBINDING: "require" }, /channel.binding/);
    await check(
      `${keywords} user=old password='a:b\\\\c d\\'e' dbname=other channel_binding=require`,
      {},
      /channel.binding/,
    );
    await check(`${url}?require_auth=scram-sha-256`, {}, /require_auth is not supported/, { ours: true });
    await check(url, { PGGSSENCMODE: "require" }, /PGGSSENCMODE is not supported/);
    await check(url, { PGSSLMODE: "verify_full" }, /PGSSLMODE must be one of/);
  });

  await t.test("on the oldest pg, an IP address is not taken for localhost", () => {
    const cwd = freshFolder();
    fs.cpSync(inTests("node_modules/quaystore"), `${cwd}/node_modules/quaystore`, { recursive: true });
    fs.symlinkSync(inTests("node_modules/pg-oldest"), `${cwd}/node_modules/pg`);
    const program = `import { connect } from "quaystore/postgres";
      for (const url of process.argv.slice(1)) console.log(await connect(url).then(() => "connects", (error) => error.code));`;
    const urls = [byName, url].map((each) => `${each}?sslmode=verify-full&sslrootcert=${root}`);
    assert.equal(
      run([...runtimes.node24, "--input-type=module", "-e", program, ...urls], { cwd }),
      "connects\nDatabase",
    );
  });

  await t.test("passwords", async () => {
    await check(bare, {}, /password/);
    await check(bare, { PGPASSWORD: PASSWORD }, TLS);
    await check(url, { PGPASSWORD: "wrong" }, TLS);
    const lines = `# mine\r\nlocalhost:*:*:*:wrong\r\n*:${port}:other:old:a\\:b\\\\c d'e\r\n127.0.0.1:*:*:postgres:${PASSWORD}\r\n`;
    await check(bare, {}, TLS, { files: { ".pgpass": lines } });
    await check(`postgres://old@127.0.0.1:${port}/other?passfile=mine`, {}, "old other TLSv1.3", {
      files: { mine: lines },
    });
  });

  await t.test("which database", async () => {
    const elsewhere = { PGDATABASE: "other", PGOPTIONS: "-c work_mem=7MB" };
    await check(keywords, elsewhere, "postgres other TLSv1.3 7MB");
    await check(url.replace(/\/postgres$/, ""), elsewhere, TLS, { ours: true });
    await check(
      `dbname = other user='postgres'`,
      { PGHOSTADDR: "127.0.0.1", PGPORT: port, PGPASSWORD: PASSWORD },
      "postgres other TLSv1.3",
    );
    const services = `[first]\nhost=wrong.invalid\n\n[mine]\r\n${keywords.replaceAll(" ", "\r\n")}\r\nsslmode=disable\r\n`;
    await check("service=mine", {}, PLAIN, { files: { ".pg_service.conf": services } });
    await check(`${url}?target_session_attrs=primary`, {}, TLS, { ours: true });
    await check(`${url}?target_session_attrs=standby`, {}, /is not a standby/);
  });

  await t.test("a certificate that signs itself", async () => {
    await restart(`ssl_cert_file = '${folder}/self-signed.crt'`, `ssl_key_file = '${folder}/self-signed.key'`);
    const itself = { PGSSLMODE: "verify-full", PGSSLROOTCERT: `${folder}/self-signed.crt` };
    await check(byName, itself, TLS);
    await check(url, itself, UNTRUSTED);
    await check(byName, { ...itself, PGSSLROOTCERT: root }, UNTRUSTED);
  });

  await t.test("a server with no TLS", async () => {
    await restart("ssl = off");
    await check(url, { PGSSLROOTCERT: root }, PLAIN);
    await check(url, { PGSSLMODE: "require" }, /does not support (SSL|TLS)/);
  });
});
