import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as http2 from "node:http2";
import * as https from "node:https";
import { hostname } from "node:os";
import { parseArgs } from "node:util";

const { values: options } = parseArgs({
  options: {
    protocol: { type: "string", default: "http" },
    graceful: { type: "boolean" },
    "no-handler": { type: "boolean" },
  },
});

// The histogram brings the page to some kilobytes, as a real app's is.
const metrics = Array.from({ length: 100 }, (_, bound) => `work_seconds_bucket{le="${bound + 1}"} 0\n`).join("");
let isClosing = false;

function answer(request, response) {
  const url = new URL(request.url, "http://localhost");
  const body = { "/metrics": metrics, "/peer": request.socket.remoteAddress }[url.pathname] ?? "ok\n";
  response.setHeader("content-type", "text/plain");
  response.setHeader("x-pod", hostname());
  const end = () => {
    if (isClosing && options.protocol !== "h2c") response.setHeader("connection", "close");
    response.end(body);
  };
  setTimeout(end, Number(url.searchParams.get("ms") ?? 20));
}

const server = {
  http: () => http.createServer(answer),
  h2c: () => http2.createServer(answer),
  tls: () => https.createServer({ cert: readFileSync("/tls/cert"), key: readFileSync("/tls/key") }, answer),
}[options.protocol]();
const sessions = new Set();
server.on("session", (session) => sessions.add(session.on("close", () => sessions.delete(session))));
server.listen(8080);

function shutDown() {
  isClosing = true;
  server.close(() => process.exit(0));
  sessions.forEach((session) => session.close());
}

// PID 1 ignores SIGTERM unless told otherwise; exiting is what a process manager would do.
if (!options["no-handler"]) process.on("SIGTERM", options.graceful ? shutDown : () => process.exit(0));
