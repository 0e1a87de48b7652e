// Answers with the request's method, target, body and trailer.
import { createServer } from "node:http";

createServer((request, response) => {
  const parts = [];
  request.on("data", (part) => parts.push(part));
  request.on("end", () => {
    const text = `${request.method} ${request.url} ${Buffer.concat(parts).toString("latin1")} ${request.trailers.sum}`;
    switch (request.headers["x-reply"]) {
      case "empty":
        return response.writeHead(204).end();
      case "drop":
        return request.socket.end();
      case "hints":
        response.writeEarlyHints({ link: "</a>; rel=preload" });
        break;
      case "trailers":
        response.write("");
        response.addTrailers({ Sum: "7" });
        break;
      case "close":
        response.removeHeader("Transfer-Encoding");
        response.setHeader("Connection", "close").write("");
    }
    response.end(text, "latin1");
  });
}).listen(Number(process.argv[2]), "127.0.0.1");
