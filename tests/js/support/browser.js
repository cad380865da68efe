import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { chromium } from "playwright-core";
import { run } from "./processes.js";

const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".wasm": "application/wasm",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

/** Serves a folder on loopback, with no special headers. */
export async function serve(folder) {
  const server = http.createServer((request, response) => {
    const file = path.join(folder, new URL(request.url, "http://host").pathname.replace(/\/$/, "/index.html"));
    fs.readFile(file, (error, bytes) =>
      response.writeHead(error ? 404 : 200, { "content-type": TYPES[path.extname(file)] ?? "" }).end(bytes),
    );
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

export const isFirefox = process.env.QUAYSTORE_BROWSER === "firefox";

/** Starts the browser on a profile folder, which keeps OPFS from one start to the next. */
export function launch(profile, options) {
  if (isFirefox) return launchFirefox(profile, options);
  return chromium.launchPersistentContext(profile, {
    executablePath: process.env.CHROMIUM ?? run(["sh", "-c", "command -v chromium"]),
    args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
    ...options,
  });
}

/** Playwright drives only a Firefox of its own making. What the tests do with a page is the same in Puppeteer. */
async function launchFirefox(profile, options) {
  const { launch } = await import("puppeteer-core");
  const executablePath = run(["sh", "-c", "command -v firefox-esr || command -v firefox"]);
  return launch({ browser: "firefox", executablePath, userDataDir: profile, protocolTimeout: 900_000, ...options });
}
