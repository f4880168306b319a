import { z } from "zod";
import { asOf, table } from "../../arguments/common.js";
import { defineTool, READ_ONLY } from "../tool.js";
import { descriptionText } from "./text.js";

export const describe = defineTool({
  name: "describe",
  title: "Describe a table",
  description:
    "All that is needed to query a table correctly: its columns and their meaning, partitioning, freshness, " +
    "joins, metrics, verified queries and wiki pages.",
  input: z.object({ table, as_of: asOf }),
  annotations: READ_ONLY,
  async handle({ table, as_of }, context) {
    const { describeTable } = await import("./description.js");
    return describeTable(context, { table, asOf: as_of }, context.limits.maxResultBytes);
  },
  text: descriptionText,
});
