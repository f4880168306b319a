import { z } from "zod";
import { cursor, pattern } from "../../arguments/common.js";
import { footerLines, oneLine, pageFacts } from "../output/text.js";
import { defineTool, READ_ONLY } from "../tool.js";

export const listTables = defineTool({
  name: "list-tables",
  title: "List tables",
  description: "List the tables that you may see, with what each holds.",
  input: z.object({ pattern, cursor }),
  annotations: READ_ONLY,
  async handle(args, context) {
    const { listTables: list } = await import("./table-list.js");
    return list(context, args, context.limits.maxResultBytes);
  },
  text(page) {
    const lines = page.tables.map(({ name, description }) => oneLine(description ? `${name}: ${description}` : name));
    return [...(lines.length ? lines : ["No tables."]), ...footerLines(pageFacts(page))].join("\n");
  },
  found: ({ tables }) => tables.length,
});
