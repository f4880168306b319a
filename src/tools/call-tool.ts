import { LakehouseError } from "../errors.js";
import type { Lakehouse } from "../lakehouse/lakehouse.js";
import { type CallClient, runCall } from "../lakehouse/run-call.js";
import type { Answer, Tool } from "./tool.js";

export interface ToolRequest extends CallClient {
  readonly arguments: unknown;
  /** The client shows MCP Apps. */
  readonly forApp?: boolean;
}

export type ToolReply = ({ readonly ok: true } & Answer) | { readonly ok: false; readonly text: string };

/** The one way in to a tool. A failure is a reply too, since the model must read it. */
export async function callTool(
  lakehouse: Lakehouse,
  tool: Pick<Tool, "name" | "answer">,
  request: ToolRequest,
): Promise<ToolReply> {
  try {
    const answer = await runCall(
      lakehouse,
      { ...request, tool: tool.name },
      (context) => tool.answer(request.arguments, context, request.forApp),
      ({ rows }) => rows,
    );
    return { ok: true, ...answer };
  } catch (error) {
    if (!(error instanceof LakehouseError)) throw error;
    return { ok: false, text: `${error.code}: ${error.message}` };
  }
}
