import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { join, relative } from "node:path";
import { afterAll } from "vitest";

/** Answers in the store's place, or gives false to let the request through. */
export type Fault = (request: IncomingMessage, response: ServerResponse) => unknown;

const servers: Server[] = [];

afterAll(() => {
  for (const server of servers) server.close().closeAllConnections();
});

export const KEYS = {
  "s3.access-key-id": "KEY0ID",
  "s3.secret-access-key": "secret-key-0",
  "s3.session-token": "session-token-0",
};

/** Just enough of S3 to go wrong on demand, over a folder as the bucket `lake`. Real stores are tested in interop/. */
export async function faultyS3(folder: string) {
  const server = createServer((request, response) => {
    s3.requests.push(request);
    if (!s3.fault || s3.fault(request, response) === false) serve(folder, request, response);
  });
  servers.push(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = server.address();
  const port = typeof address === "object" ? address?.port : 0;
  const s3 = {
    properties: { "s3.endpoint": `http://127.0.0.1:${port}`, ...KEYS },
    requests: [] as IncomingMessage[],
    // Widened, so that a test can assign to it.
    fault: undefined as Fault | undefined,
    stop: () => once(server.close(), "close"),
    restart: () => once(server.listen(port, "127.0.0.1"), "listening"),
  };
  return s3;
}

/** An error as S3 words it, which echoes the request. */
export function s3Error(status: number, code: string, headers: Record<string, string> = {}): Fault {
  return (request, response) =>
    response
      .writeHead(status, { "content-type": "application/xml", ...headers })
      .end(`<Error><Code>${code}</Code><Message>${JSON.stringify(request.headers)}</Message></Error>`);
}

export function keyIdOf(request: IncomingMessage): string | undefined {
  return /Credential=([^/]+)/.exec(request.headers.authorization ?? "")?.[1];
}

function serve(folder: string, request: IncomingMessage, response: ServerResponse): unknown {
  const url = new URL(request.url ?? "", "http://127.0.0.1");
  response.setHeader("connection", "close");
  if (url.searchParams.has("list-type")) return response.end(listing(folder, url.searchParams));
  const path = join(folder, decodeURIComponent(url.pathname.replace("/lake/", "")));
  if (!existsSync(path)) return s3Error(404, "NoSuchKey")(request, response);
  const all = readFileSync(path);
  const [ranged, from = 0, to = all.length - 1] = /(\d+)-(\d+)/.exec(request.headers.range ?? "") ?? [];
  const body = all.subarray(Number(from), Number(to) + 1);
  if (ranged) response.setHeader("content-range", `bytes ${from}-${Number(from) + body.length - 1}/${all.length}`);
  const etag = `"${createHash("md5").update(all).digest("hex")}"`;
  return response.writeHead(ranged ? 206 : 200, { etag, "content-length": body.length }).end(body);
}

function listing(folder: string, query: URLSearchParams): string {
  const prefix = query.get("prefix") ?? "";
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .filter((key) => key.startsWith(prefix) && key > (query.get("start-after") ?? ""))
    .map((key) => {
      const end = query.has("delimiter") ? key.indexOf("/", prefix.length) + 1 : 0;
      if (end) return `<CommonPrefixes><Prefix>${key.slice(0, end)}</Prefix></CommonPrefixes>`;
      return `<Contents><Key>${key}</Key></Contents>`;
    });
  return `<ListBucketResult><IsTruncated>false</IsTruncated>${[...new Set(entries)].join("")}</ListBucketResult>`;
}
