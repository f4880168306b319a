import { z } from "zod";
import { cursor, pattern } from "../../arguments/common.js";
import { footerLines, meaning, oneLine, pageFacts } from "../output/text.js";
import { defineTool, READ_ONLY } from "../tool.js";
import type { MetricList } from "./metric-list.js";

export const listMetrics = defineTool({
  name: "list-metrics",
  title: "List metrics",
  description: "List the business's defined metrics, and the dimensions that query-metrics can group each by.",
  input: z.object({ pattern, cursor }),
  annotations: READ_ONLY,
  async handle(args, { model, limits }) {
    const { listMetrics: list } = await import("./metric-list.js");
    return list(model, args, limits.maxResultBytes);
  },
  text: (page) => [...metricLines(page), ...footerLines(pageFacts(page))].join("\n"),
  found: ({ metrics }) => metrics.length,
});

/** Metrics of one dataset share their dimensions, which are then written once. */
function metricLines({ metrics }: MetricList): string[] {
  if (!metrics.length) return ["No metrics. Use describe and run-sql."];
  const byDimensions = new Map<string, string[]>();
  for (const { name, description, dimensions, status, unit, format, owner } of metrics) {
    const key = oneLine(dimensions.join(", "));
    const labels = [status, unit, format && `format ${format}`, owner && `owner: ${owner}`].filter(Boolean).join("; ");
    const line = oneLine(`${name}${labels && ` (${labels})`}${meaning({ description })}`);
    byDimensions.set(key, [...(byDimensions.get(key) ?? []), line]);
  }
  return [...byDimensions].flatMap(([dimensions, lines]) => [
    ...lines,
    `  dimensions of the above: ${dimensions || "none"}`,
  ]);
}
