import type { IncomingMessage, ServerResponse } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { log } from "../../log.js";
import { Refusal } from "../auth/refusal.js";
import { applyCors } from "./cors.js";
import type { Gate } from "./gate.js";
import type { RefusalAudit } from "./refusal-audit.js";
import type { CallerRoute, HttpRoute } from "./route.js";
import { metadataUrl } from "./routes/resource-metadata.js";
import type { HttpSettings } from "./settings.js";

const MAX_BODY_BYTES = 1024 * 1024;

export interface RouterParts {
  readonly routes: readonly HttpRoute[];
  readonly gate: Gate;
  readonly refusals: RefusalAudit;
  readonly settings: HttpSettings;
}

/** Takes each request to its route, through the gate unless the route is open. It never rejects. */
export function router({ routes, gate, refusals, settings }: RouterParts) {
  /** These come from a person, who is refused in a sentence and not in JSON. */
  const signingIn = new WeakSet<IncomingMessage>();

  function failure(error: unknown, route: HttpRoute, incoming: IncomingMessage): Response {
    if (error instanceof Refusal) {
      refusals.record(error, { route: route.path, address: incoming.socket?.remoteAddress });
      const { message, status } = error;
      return signingIn.has(incoming) ? new Response(message, { status }) : refusalResponse(error, settings);
    }
    log().error({ route: route.path, err: error }, "A request failed unexpectedly");
    return problem(500, "server_error", "This is a bug in the server. Its log has the details.");
  }

  async function serveCaller(route: CallerRoute, incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const { authorization, accept } = incoming.headers;
    if (route.signIn && authorization === undefined && accept?.includes("text/html")) {
      signingIn.add(incoming);
      await route.signIn(incoming, outgoing);
      if (outgoing.headersSent) return;
    }
    const caller = await gate.admit(incoming.headers);
    async function fetch(request: Request): Promise<Response> {
      try {
        // Only now, since the rules may have changed while the body was arriving.
        await gate.checkRules(caller, incoming.headers);
        return await route.handle(request, { caller, charge: (requests) => gate.charge(caller, requests) });
      } catch (error) {
        return failure(error, route, incoming);
      }
    }
    // A body that falls short then ends the connection, where the client would otherwise wait for the rest.
    outgoing.strictContentLength = true;
    await toNodeHandler({ fetch }, { maxRequestBodySize: MAX_BODY_BYTES })(incoming, outgoing);
  }

  return async (incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> => {
    outgoing.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff");
    if (applyCors(incoming, outgoing, settings.allowedOrigins)) return;
    const [path = ""] = (incoming.url ?? "").split("?", 1);
    const route = routes.find((each) => (each.path.endsWith("/") ? path.startsWith(each.path) : path === each.path));
    if (!route) return send(outgoing, problem(404, "not_found", `The MCP endpoint is ${settings.resource}.`));
    if (!route.methods.includes(incoming.method ?? "")) {
      outgoing.setHeader("allow", route.methods.join(", "));
      return send(outgoing, problem(405, "method_not_allowed", "The Allow header lists the methods of this path."));
    }
    try {
      await (route.open ? send(outgoing, await route.handle()) : serveCaller(route, incoming, outgoing));
    } catch (error) {
      // A body that falls short because its client has left is no failure of ours.
      if (outgoing.headersSent && outgoing.destroyed) return;
      await send(outgoing, failure(error, route, incoming));
    }
  };
}

function problem(status: number, error: string, description: string): Response {
  return Response.json({ error, error_description: description }, { status });
}

/** For a small reply that does not depend on the request's body. */
async function send(outgoing: ServerResponse, response: Response): Promise<void> {
  const body = await response.text();
  if (outgoing.headersSent) outgoing.destroy();
  else outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(body);
}

/** An OAuth error, with the headers that tell a client what to do next. */
function refusalResponse(refusal: Refusal, settings: HttpSettings): Response {
  const { kind, status, message, detail } = refusal;
  const headers = new Headers();
  if (status === 401 || kind === "insufficient_scope") headers.set("www-authenticate", challenge(refusal, settings));
  if (detail.retryAfterMs) headers.set("retry-after", String(Math.ceil(detail.retryAfterMs / 1000)));
  return Response.json({ error: kind, error_description: message }, { status, headers });
}

function challenge({ kind, message }: Refusal, { oidc, resource }: HttpSettings): string {
  const parameters = {
    realm: "lakehouse-mcp",
    // RFC 6750 gives no error code to a request that carried no token.
    ...(kind !== "missing_token" && { error: kind, error_description: message }),
    ...(oidc && { scope: oidc.scopes.join(" "), resource_metadata: metadataUrl(resource).href }),
  };
  const given = Object.entries(parameters).filter(([, value]) => value);
  return `Bearer ${given.map(([name, value]) => `${name}="${value}"`).join(", ")}`;
}
