import { writeFileSync } from "node:fs";
import { messageOf } from "../errors.js";
import { didYouMean, nearest } from "../suggest.js";
import { callTool } from "../tools/call-tool.js";
import { chart } from "../tools/chart/tool.js";
import type { Answer, Tool } from "../tools/tool.js";
import { TOOLS } from "../tools/tools.js";
import { type LakeFlags, withLake } from "./lake.js";
import { fail, print } from "./output.js";

export async function call(
  flags: LakeFlags,
  name: string,
  json: string,
  options: { json?: boolean; output?: string },
): Promise<void> {
  const tool = toolNamed(name);
  if (options.output !== undefined && tool !== chart)
    throw new Error("--output saves a picture, so it is only for chart.");
  await printCall(flags, tool, parseJson(json), (answer) => {
    if (answer.png && options.output !== undefined) writeFileSync(options.output, answer.png);
    else if (answer.png) print("Add --output FILE.png to save the picture.", process.stderr);
    return options.json ? asJson(answer) : asText(answer);
  });
}

export const asJson = ({ data }: Answer) => JSON.stringify(data);
export const asText = ({ text }: Answer) => text;

/** Goes through the same wrapper as a call over MCP, so it has the same limits and leaves the same audit record. */
export async function printCall(
  flags: LakeFlags,
  tool: Tool,
  args: unknown,
  format: (answer: Answer) => string,
): Promise<void> {
  await withLake(flags, async ({ lakehouse, caller, stop }) => {
    const reply = await callTool(lakehouse, tool, { caller, client: "cli", arguments: args, signal: stop });
    if (reply.ok) print(format(reply));
    else fail(reply.text);
  });
}

function toolNamed(name: string): Tool {
  const tool = TOOLS.find((candidate) => candidate.name === name);
  if (tool) return tool;
  const names = TOOLS.map((candidate) => candidate.name);
  throw new Error(
    `There is no tool "${name}".${didYouMean(nearest(name, names, 1))} The tools are: ${names.join(", ")}.`,
  );
}

function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw new Error(`The arguments must be a JSON object, such as '{"table": "orders"}': ${messageOf(error)}`);
  }
}
