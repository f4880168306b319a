import { once } from "node:events";
import { createServer, type RequestListener, type ServerOptions, type ServerResponse } from "node:http";
import { LakehouseError, messageOf } from "../../errors.js";
import { log } from "../../log.js";
import { type Address, originOf } from "./address.js";

const LIMITS: ServerOptions = {
  // These two bound how long a request may take to arrive. How long its answer may take is limits.timeout.
  headersTimeout: 10_000,
  requestTimeout: 30_000,
  connectionsCheckingInterval: 1000,
  // Longer than the 60 s for which most proxies keep an idle connection, or they would reuse one as we close it.
  keepAliveTimeout: 75_000,
  // A token that lists many groups outgrows Node's 16 KiB.
  maxHeaderSize: 64 * 1024,
};

export interface Listener {
  /** With the port that was bound. */
  readonly address: Address;
  /** Takes no more connections, and gives the requests under way up to `graceMs` to be answered. */
  drain(graceMs: number): Promise<void>;
}

export async function listen(
  wanted: Address,
  handlerFor: (bound: Address) => RequestListener,
  limits = LIMITS,
): Promise<Listener> {
  const server = createServer(limits).listen(wanted);
  await once(server, "listening").catch((cause) => {
    throw new LakehouseError("UNAVAILABLE", `Cannot listen on ${originOf(wanted)}: ${messageOf(cause)}`, { cause });
  });
  const bound = server.address();
  const address = { ...wanted, port: typeof bound === "object" && bound ? bound.port : wanted.port };
  const handle = handlerFor(address);

  const underWay = new Set<ServerResponse>();
  function releaseConnections(): void {
    if (server.listening) return;
    // A connection that has sent nothing yet does not count as idle, but must not hold up the stop.
    if (underWay.size === 0) server.closeAllConnections();
    else server.closeIdleConnections();
  }

  server.on("error", (err) => log().error({ err }, "A connection could not be accepted"));
  server.on("request", (request, response) => {
    underWay.add(response);
    response.once("close", () => {
      underWay.delete(response);
      releaseConnections();
    });
    if (server.listening) handle(request, response);
    else response.writeHead(503, { connection: "close", "retry-after": "1" }).end();
  });

  return {
    address,
    async drain(graceMs) {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const response of underWay) if (!response.headersSent) response.setHeader("connection", "close");
      releaseConnections();
      const cutOff = setTimeout(() => server.closeAllConnections(), graceMs);
      await closed;
      clearTimeout(cutOff);
    },
  };
}
