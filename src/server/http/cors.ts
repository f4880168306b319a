import type { IncomingMessage, ServerResponse } from "node:http";

/** What a client in a page must read to sign in, to wait, to name a download, and to get all of the app. */
const EXPOSED_HEADERS = "www-authenticate, retry-after, content-disposition, mcp-session-id";
const PREFLIGHT_GOOD_FOR_SECONDS = "600";

/**
 * Lets pages of the allowed origins read our replies, refusals included. Cookies are never allowed, so a page can act
 * only with a token of its own. True when the request was a preflight, which is then answered.
 */
export function applyCors(
  { method, headers }: IncomingMessage,
  outgoing: ServerResponse,
  allowedOrigins: readonly string[],
): boolean {
  if (allowedOrigins.length > 0) outgoing.setHeader("vary", "origin");
  if (headers.origin === undefined || !allowedOrigins.includes(headers.origin)) return false;
  outgoing
    .setHeader("access-control-allow-origin", headers.origin)
    .setHeader("access-control-expose-headers", EXPOSED_HEADERS);
  if (method !== "OPTIONS" || !headers["access-control-request-method"]) return false;
  outgoing
    .writeHead(204, {
      "access-control-allow-methods": "GET, HEAD, POST, DELETE",
      // No fixed list would do: MCP names headers after a tool's arguments, and `*` does not cover Authorization.
      "access-control-allow-headers": headers["access-control-request-headers"] ?? "",
      "access-control-max-age": PREFLIGHT_GOOD_FOR_SECONDS,
    })
    .end();
  return true;
}
