import { CLIENT_INFO_META_KEY, type McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { isRecord } from "../../text-files/validation.js";

/** The 2026 protocol names the client in each request. The 2025 one does so once, which HTTP without sessions forgets. */
export function clientName(server: McpServer["server"], { mcpReq, http }: ServerContext): string | undefined {
  const envelope: Readonly<Record<string, unknown>> = mcpReq.envelope ?? {};
  const named = envelope[CLIENT_INFO_META_KEY] ?? server.getClientVersion();
  return (isRecord(named) ? String(named.name) : undefined) ?? http?.req?.headers.get("user-agent") ?? undefined;
}
