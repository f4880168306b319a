import {
  type CompleteRequestParams,
  type McpServer,
  ProtocolError,
  ProtocolErrorCode,
  ResourceNotFoundError,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Caller } from "../../caller.js";
import type { ErrorCode, LakehouseError } from "../../errors.js";
import type { Lakehouse } from "../../lakehouse/lakehouse.js";
import { type CallWork, runCall } from "../../lakehouse/run-call.js";
import { APP_URI, readApp } from "./app.js";
import { clientName } from "./client-name.js";
import { PROMPTS } from "./prompts.js";
import type { Completable } from "./resource-list.js";

const MARKDOWN = "text/markdown";
const CALLER_ERRORS: readonly ErrorCode[] = ["INVALID_ARGUMENT", "NOT_FOUND", "NOT_ALLOWED", "DENIED"];

const TEMPLATES = [
  {
    name: "table",
    title: "Table",
    uriTemplate: "lakehouse://table/{table}",
    description: "A table's columns, joins, metrics, verified queries and wiki pages",
    mimeType: MARKDOWN,
  },
  {
    name: "wiki",
    title: "Wiki page",
    uriTemplate: "lakehouse://wiki/{+page}",
    description: "A page of the wiki, by its path",
    mimeType: MARKDOWN,
  },
] as const;

/** Tables and wiki pages as resources, with completion of their names. The app is read here too, but not listed. */
export function serveResources({ server }: McpServer, lakehouse: Lakehouse, caller: Caller): void {
  const audited = <T>(context: ServerContext, args: Readonly<Record<string, unknown>>, work: CallWork<T>) =>
    runCall(
      lakehouse,
      {
        caller,
        client: clientName(server, context),
        signal: context.mcpReq.signal,
        tool: context.mcpReq.method,
        arguments: args,
      },
      work,
    ).catch((error) => {
      throw protocolError(error, args.uri);
    });

  server.setRequestHandler("resources/templates/list", () => ({ resourceTemplates: [...TEMPLATES] }));
  server.setRequestHandler("resources/list", ({ params }, request) =>
    audited(request, params?.cursor ? { cursor: params.cursor } : {}, async (context) => {
      const { listResources } = await import("./resource-list.js");
      return listResources(context, params?.cursor, context.limits.maxResultBytes);
    }),
  );
  server.setRequestHandler("resources/read", ({ params: { uri } }, request) =>
    audited(request, { uri }, async (context) => {
      if (uri === APP_URI) return readApp();
      const { readDocument } = await import("../../tools/fetch/document.js");
      const { text } = await readDocument(context, uri, context.limits.maxResultBytes);
      return { contents: [{ uri, mimeType: MARKDOWN, text }] };
    }),
  );
  server.setRequestHandler("completion/complete", ({ params }, request) =>
    audited(request, { ref: params.ref, argument: params.argument }, async (context) => {
      const kind = completable(params);
      const { completeName } = await import("./resource-list.js");
      return { completion: kind ? await completeName(context, kind, params.argument.value) : { values: [] } };
    }),
  );
}

function protocolError({ code, message }: LakehouseError, uri: unknown): ProtocolError {
  const text = `${code}: ${message}`;
  if (code === "NOT_FOUND" && typeof uri === "string") return new ResourceNotFoundError(uri, text);
  const { InvalidParams, InternalError } = ProtocolErrorCode;
  return new ProtocolError(CALLER_ERRORS.includes(code) ? InvalidParams : InternalError, text);
}

function completable({ ref, argument }: CompleteRequestParams): Completable | undefined {
  if (ref.type === "ref/resource") return TEMPLATES.find(({ uriTemplate }) => uriTemplate === ref.uri)?.name;
  const takesTable = PROMPTS.some((prompt) => prompt.name === ref.name && prompt.argument.name === "table");
  return takesTable && argument.name === "table" ? "table" : undefined;
}
