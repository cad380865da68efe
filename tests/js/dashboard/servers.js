// The same dashboards on each kind of server. `tests/rust/src/bin/dashboard.rs` has Rust's.

import { once } from "node:events";
import http from "node:http";
import path from "node:path";
import { createAdaptorServer } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { open } from "quaystore";
import { dashboard, forNode } from "quaystore/dashboard";
import { connect } from "quaystore/postgres";
import { freshFile, repository } from "../support/files.js";
import { freshDatabase } from "../support/postgres.js";
import { Child } from "../support/processes.js";

function authorize(request) {
  if (request.headers.get("cookie") === "user=throws") throw new Error("the session store is down");
  return request.headers.get("cookie") === "user=admin";
}

function authorizeOrRedirect(request) {
  return authorize(request) || new Response(null, { status: 303, headers: { location: "/sign-in" } });
}

const showContext = (_, { queue, outbox, workflow }) => [queue, outbox, workflow];

function redact(value, context) {
  if (value?.throws) throw new Error("s3cret");
  if (typeof value === "string") return value.replaceAll("s3cret", context.field === "key" ? "(key)" : "***");
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, redact(field, context)]));
}

function handlers(store) {
  const mounts = {
    "/jobs": {},
    "/redirecting": { authorize: authorizeOrRedirect },
    "/explaining": { authorize: () => new Response("ask an admin", { status: 403 }) },
    "/contexts": { redact: showContext },
    "/read-only": { readOnly: true },
    "/redacted": { redact },
  };
  return Object.entries(mounts).map(([basePath, options]) => [
    basePath,
    dashboard(store, { basePath, authorize, ...options }),
  ]);
}

export async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, stop: () => server.close().closeAllConnections() };
}

export const servers = {
  "node:http"(store) {
    const all = handlers(store);
    const serve = (request, response) =>
      forNode((all.find(([base]) => request.url.startsWith(base)) ?? all[0])[1])(request, response);
    return listening(http.createServer(serve));
  },

  /** With the parser that most applications have in front of everything. */
  Express(store) {
    const app = express().use(express.json({ limit: "9mb", strict: false }));
    for (const [base, handle] of handlers(store)) app.use(base, forNode(handle));
    return listening(http.createServer(app));
  },

  Hono(store) {
    const app = new Hono();
    for (const [base, handle] of handlers(store)) app.all(`${base}/*`, (c) => handle(c.req.raw));
    return listening(createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }));
  },

  async axum(_store, location) {
    const child = new Child([path.join(repository, "target/debug/dashboard"), location]);
    return { url: await child.hear(), stop: () => child.kill() };
  },
};

/** A new database, and a store on it that other processes can work beside. */
export async function freshStore(engine, options) {
  const location = engine === "Postgres" ? await freshDatabase() : freshFile();
  const store = await (engine === "Postgres"
    ? connect(location, options)
    : open(location, { shared: true, ...options }));
  return { store, location };
}

/** The kinds of server and the engines that the tests of requests run against. */
export const SETUPS = [
  ["node:http", "SQLite"],
  ["Express", "Postgres"],
  ["Hono", "SQLite"],
  ["axum", "SQLite"],
  ["axum", "Postgres"],
];

/** A new store, a server with its dashboards, and a client of the one at `/jobs`. */
export async function serveFreshStore(kind, engine) {
  const { store, location } = await freshStore(engine);
  const server = await servers[kind](store, location);
  return { store, server, api: clientOf(`${server.url}/jobs`) };
}

/** Serves `/admin/queues` from `target`, under that server's own host name, as nginx does by default. */
export function proxyTo(target) {
  const { host, pathname } = new URL(target);
  const pass = (request, response) => {
    const headers = { ...request.headers, host, "x-forwarded-host": request.headers.host };
    const url = `http://${host}${request.url.replace("/admin/queues", pathname)}`;
    const onward = http.request(url, { method: request.method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(onward.on("error", () => response.writeHead(502).end()));
  };
  return listening(http.createServer(pass));
}

/** `fetch` would not let a test set `Host`. Gives `{ status, headers, text }`. */
export async function request(url, { method = "GET", headers, body } = {}) {
  const sent = http.request(url, { method, headers: { cookie: "user=admin", ...headers }, agent: false });
  // A server may answer and hang up before it has had all of a body.
  const [response] = await once(sent.end(body), "response");
  sent.on("error", () => {});
  return {
    status: response.statusCode,
    headers: response.headers,
    text: Buffer.concat(await response.toArray()).toString(),
  };
}

/** The requests that the page makes of the dashboard at `url`. `read` and `write` give the reply, with its texts in place. */
export function clientOf(url) {
  const at = (parameters) => `${url}${url.includes("?") ? "&" : "?"}${new URLSearchParams(parameters)}`;
  const get = (read, args = {}, headers = {}) => request(at({ read, args: JSON.stringify(args) }), { headers });
  const post = (write, args, headers) =>
    request(at({ write }), {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: JSON.stringify(args),
    });
  const reply = ({ status, text }) => {
    if (status !== 200) throw new Error(`${status} ${text}`);
    const { reply, texts } = JSON.parse(text);
    return JSON.parse(JSON.stringify(reply), (_, value) =>
      typeof value?.text === "number" ? texts[value.text].text : value,
    );
  };
  return { get, post, read: (...args) => get(...args).then(reply), write: (...args) => post(...args).then(reply) };
}
