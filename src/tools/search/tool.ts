import { z } from "zod";
import { defineTool, READ_ONLY } from "../tool.js";

export const search = defineTool({
  name: "search",
  title: "Search the lake",
  description:
    "Find tables, columns, metrics, wiki pages and verified queries by keywords; synonyms and typos are forgiven. " +
    "It does not search rows.",
  input: z.object({ query: z.string().max(2000) }),
  annotations: READ_ONLY,
  async handle({ query }, context) {
    const { search: find } = await import("./search.js");
    return find(context, query, context.limits.maxResultBytes);
  },
  // ChatGPT reads the text block as JSON.
  text: (results) => JSON.stringify(results),
  found: ({ results }) => results.length,
});
