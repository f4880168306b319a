import { readFile } from "node:fs/promises";
import type { ReadResourceResult } from "@modelcontextprotocol/server";
import { isRecord } from "../../text-files/validation.js";

export const APP_URI = "ui://lakehouse/result.html";
const APP_MEDIA_TYPE = "text/html;profile=mcp-app";
const EXTENSION = "io.modelcontextprotocol/ui";

/** Whether a client's capabilities say that it shows MCP Apps. */
export function showsApps(capabilities: unknown): boolean {
  return isRecord(capabilities) && isRecord(capabilities.extensions) && EXTENSION in capabilities.extensions;
}

/** The same page for every caller. It names no domain, so a host lets it reach none. */
export async function readApp(): Promise<ReadResourceResult> {
  const text = await readFile(new URL("../../tools/app/result.html", import.meta.url), "utf8");
  return { contents: [{ uri: APP_URI, mimeType: APP_MEDIA_TYPE, text, _meta: { ui: { prefersBorder: true } } }] };
}
