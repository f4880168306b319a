import { createMcpHandler, isInitializeRequest } from "@modelcontextprotocol/server";
import type { Lakehouse } from "../../../lakehouse/lakehouse.js";
import { log } from "../../../log.js";
import { showsApps } from "../../mcp/app.js";
import { createServer } from "../../mcp/server.js";
import type { HttpRoute } from "../route.js";
import { MCP_PATH } from "../settings.js";

/**
 * In the 2025 protocol a client states its capabilities once, and then repeats the session id that it is given. So the id
 * itself says that the client shows apps. It names no state and grants nothing.
 */
const SESSION_HEADER = "mcp-session-id";
const SHOWS_APPS = "shows-apps";

/** Streamable HTTP in both eras of the protocol. Nothing outlives a request, so any replica can serve the next one. */
export function mcpRoute(lakehouse: Lakehouse): HttpRoute {
  return {
    path: MCP_PATH,
    // The SDK answers GET and DELETE with 405, but a client that starts with one must first learn how to sign in.
    methods: ["POST", "GET", "DELETE"],
    async handle(request, { caller, charge }) {
      // What is not JSON is left for the SDK to refuse in the protocol's words.
      const parsedBody: unknown = await request
        .clone()
        .json()
        .catch(() => undefined);
      if (Array.isArray(parsedBody) && parsedBody.length > 1) charge(parsedBody.length - 1);

      const saidItShowsApps = request.headers.get(SESSION_HEADER) === SHOWS_APPS;
      const handler = createMcpHandler(() => createServer(lakehouse, caller, saidItShowsApps), {
        // We announce no changes, and an idle stream would outlive its token and hold up a stop.
        maxSubscriptions: 0,
        // Only the name: the SDK's messages quote headers and bodies.
        onerror: ({ name }) => log().debug({ error: name }, "A message could not be handled"),
      });
      const response = await handler.fetch(request, { parsedBody });
      if (isInitializeRequest(parsedBody) && showsApps(parsedBody.params.capabilities)) {
        response.headers.set(SESSION_HEADER, SHOWS_APPS);
      }
      return response;
    },
  };
}
