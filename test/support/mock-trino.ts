import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import { onTestFinished } from "vitest";

export interface MockRequest {
  readonly method: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** A page of the protocol, with `data` as JSON text so that it can hold any number; or a fault. */
export type MockReply =
  | { readonly data?: string; readonly more?: boolean | string; readonly error?: object }
  | { readonly status: number; readonly headers?: Record<string, string>; readonly body?: string }
  | "hang"
  | "drop";

/** A coordinator on loopback that gives these replies in turn, and then the last one again. */
export async function mockTrino(...replies: MockReply[]) {
  const requests: MockRequest[] = [];
  const server = createServer(async (request, response) => {
    const { method = "", headers } = request;
    requests.push({ method, headers, body: Buffer.concat(await request.toArray()).toString() });
    if (method === "DELETE") return response.writeHead(204).end();
    const reply = (replies.length > 1 ? replies.shift() : replies[0]) ?? {};
    if (reply === "hang") return;
    if (reply === "drop") return request.socket.destroy();
    if ("status" in reply) return response.writeHead(reply.status, reply.headers).end(reply.body);
    const nextUri = reply.more === true ? `http://${headers.host}/v1/statement/${requests.length}` : reply.more;
    const stats = { state: "RUNNING", completedSplits: 1, totalSplits: 4 };
    const rest = JSON.stringify({ id: "q_1", nextUri, stats, error: reply.error });
    return response.end(`{"data":${reply.data ?? "null"},${rest.slice(1)}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(stop);
  const address = server.address();
  const uri = `http://127.0.0.1:${typeof address === "object" ? address?.port : 0}`;
  return { uri, requests, stop, methods: () => requests.map(({ method }) => method) };
}
