import type { z } from "zod";
import { type InputSchema, portableSchema } from "../arguments/input-schema.js";
import { parseArguments } from "../arguments/parse.js";
import type { CallContext } from "../lakehouse/lakehouse.js";
import type { QueryResult } from "../query/result.js";
import type { AppView } from "./app/view.js";
import { fitCautions } from "./output/size.js";

export interface Annotations {
  readonly readOnlyHint: boolean;
  readonly destructiveHint: boolean;
  readonly idempotentHint: boolean;
  readonly openWorldHint: boolean;
}

export const READ_ONLY: Annotations = {
  readOnlyHint: true,
  destructiveHint: false,
  idempotentHint: true,
  openWorldHint: false,
};

interface ToolListing {
  readonly name: string;
  readonly title: string;
  readonly description: string;
  readonly annotations: Annotations;
  /** A client that has MCP Apps shows the result in ours. */
  readonly app?: true;
}

/** An output with a picture, which travels beside the structured result. */
export class Illustrated<Output> {
  constructor(
    readonly output: Output,
    readonly png: Uint8Array,
    /** With every row that the picture shows, for the audit record and the app. */
    readonly whole: QueryResult,
  ) {}
}

export interface ToolDefinition<Input extends z.ZodObject, Output extends object> extends ToolListing {
  readonly input: Input;
  /** Imports the tool's logic on first use, so that the server can list its tools without loading any of it. */
  handle(args: z.output<Input>, context: CallContext): Promise<Output | Illustrated<Output>>;
  /** Must stand alone, notices included: a client may show the model only this, or only the structured result. */
  text(output: Output, args: z.output<Input>): string;
  /** How many rows of table data left the server, for the audit record. */
  rows?(output: Output): number | undefined;
  /** How many things a search found, for the audit record. */
  found?(output: Output): number;
}

export interface Answer {
  readonly data: object;
  readonly text: string;
  readonly rows?: number;
  readonly png?: Uint8Array;
  readonly view?: AppView;
}

/** A tool without the types of its input and output, so that all tools fit one list. */
export interface Tool extends ToolListing {
  readonly inputSchema: InputSchema;
  /** Only for `callTool`, which adds the deadline and the audit record. */
  answer(args: unknown, context: CallContext, forApp?: boolean): Promise<Answer>;
}

export function defineTool<Input extends z.ZodObject, Output extends object>(
  definition: ToolDefinition<Input, Output>,
): Tool {
  const { input, handle, text, rows, found, ...listing } = definition;
  const inputSchema = portableSchema(input);
  return {
    ...listing,
    inputSchema,
    async answer(args, context, forApp) {
      const parsed = parseArguments(args, input, inputSchema);
      const handled = await handle(parsed, context);
      const { output, png, whole } = handled instanceof Illustrated ? handled : { output: handled };
      const data = hasNotices(output) ? fitCautions(output, context.wiki, context.limits.maxResultBytes) : output;
      const view = forApp && listing.app && (await (await import("./app/view-of.js")).viewOf(context, whole, png));
      context.session.trail.found = found?.(data);
      return { data, text: text(data, parsed), rows: whole?.rows.length ?? rows?.(data), png, ...(view && { view }) };
    },
  };
}

function hasNotices(output: object): output is { readonly notices: readonly string[] } {
  return "notices" in output && Array.isArray(output.notices);
}
