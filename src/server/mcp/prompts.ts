import { type McpServer, ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";

interface Prompt {
  readonly name: string;
  readonly title: string;
  readonly description: string;
  readonly argument: { readonly name: string; readonly description: string; readonly required: boolean };
  text(argument: string | undefined): string;
}

/** They hold nothing from the lake, so every caller gets the same ones and none needs an audit record. */
export const PROMPTS: readonly Prompt[] = [
  {
    name: "explore",
    title: "Explore the lake",
    description: "A tour of the lake, or of one table, ending with questions worth asking",
    argument: { name: "table", description: "Leave it out for the whole lake", required: false },
    text: (table) =>
      table
        ? `Give me a tour of the table ${table}. Call describe and profile on it, and time-travel for its recent history. ` +
          "Tell me what one row is, what period it covers, how it joins to others, which metrics use it and what " +
          "to beware of. End with three questions that it can answer."
        : "Give me a tour of this lake. Call get-wiki with no topic, list-tables and list-metrics, then describe the " +
          "few tables that matter most. Tell me what the data covers, how fresh it is, how the tables relate and " +
          "what to beware of. End with five questions that it can answer.",
  },
  {
    name: "answer",
    title: "Answer a question",
    description: "Answers a business question by the agreed definitions, and shows its working",
    argument: { name: "question", description: "In your own words", required: true },
    text: (question) =>
      `Answer this from the lake: ${question}\n\n` +
      "First search for its terms. If a metric fits, use query-metrics, or explain-change for why it changed; if a verified query fits, start from it; " +
      "otherwise describe the tables and use run-sql. Check the spelling of any text that you filter on with " +
      "profile. Give the answer, then the definition, period and snapshots that you used, and every notice. " +
      "If the data cannot answer it, say so.",
  },
];

export function servePrompts({ server }: McpServer): void {
  server.setRequestHandler("prompts/list", () => ({
    prompts: PROMPTS.map(({ name, title, description, argument }) => ({
      name,
      title,
      description,
      arguments: [argument],
    })),
  }));
  server.setRequestHandler("prompts/get", ({ params }) => {
    const prompt = PROMPTS.find(({ name }) => name === params.name);
    if (!prompt) throw invalid(`NOT_FOUND: The prompts are ${PROMPTS.map(({ name }) => name).join(" and ")}.`);
    const { name, required } = prompt.argument;
    const value = params.arguments?.[name]?.trim();
    if (required && !value) throw invalid(`INVALID_ARGUMENT: "${name}" is required.`);
    return {
      description: prompt.description,
      messages: [{ role: "user", content: { type: "text", text: prompt.text(value) } }],
    };
  });
}

function invalid(message: string): ProtocolError {
  return new ProtocolError(ProtocolErrorCode.InvalidParams, message);
}
