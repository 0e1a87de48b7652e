import { createServer } from "node:http";
import { hostname } from "node:os";

// The histogram brings the page to some kilobytes, as a real app's is.
const metrics = Array.from({ length: 100 }, (_, bound) => `work_seconds_bucket{le="${bound + 1}"} 0\n`).join("");

// PID 1 ignores SIGTERM unless told otherwise; this is what a process manager would do.
process.on("SIGTERM", () => process.exit(0));

createServer((request, response) => {
  const url = new URL(request.url, "http://localhost");
  const body = url.pathname === "/metrics" ? metrics : "ok\n";
  response.setHeader("content-type", "text/plain").setHeader("x-pod", hostname());
  setTimeout(() => response.end(body), Number(url.searchParams.get("ms") ?? 20));
}).listen(8080);
