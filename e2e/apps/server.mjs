import { createServer } from "node:http";
import { hostname } from "node:os";

// PID 1 ignores SIGTERM unless told otherwise; this is what a process manager would do.
process.on("SIGTERM", () => process.exit(0));

createServer((_request, response) => {
  setTimeout(() => response.setHeader("x-pod", hostname()).end("ok\n"), 20);
}).listen(8080);
