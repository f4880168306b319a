import { z } from "zod";
import { point, snapshots, sql } from "../../arguments/common.js";
import { resultText } from "../output/text.js";
import { defineTool, Illustrated, READ_ONLY } from "../tool.js";
import { CHART_TYPES } from "./plot.js";

const column = z.string().min(1).max(2000);

export const chart = defineTool({
  name: "chart",
  title: "Draw a chart",
  description:
    "Draw a query as a PNG, and give its rows. x, y (numeric) and color (series) name result columns. Aggregate in " +
    "SQL to one row per x and color, except for scatter. Bars keep the query's order. A heatmap is x by y, with " +
    "color numeric.",
  input: z.object({
    sql,
    type: z.enum(CHART_TYPES),
    x: column,
    y: column,
    color: column.optional(),
    stack: z.boolean().optional().describe("For bar and area, if y adds up"),
    title: z.string().max(2000).optional(),
    as_of: point,
    snapshots,
  }),
  annotations: READ_ONLY,
  app: true,
  async handle({ as_of, ...request }, context) {
    const { chartOf } = await import("./chart.js");
    const { result, png, whole } = await chartOf(context, { ...request, asOf: as_of });
    return new Illustrated(result, png, whole);
  },
  text: resultText,
});
