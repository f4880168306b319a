import { z } from "zod";
import { point } from "../../arguments/common.js";
import { metricArguments } from "../../semantic/metrics/arguments.js";
import { csvText, footerLines } from "../output/text.js";
import { defineTool, READ_ONLY } from "../tool.js";
import type { Explanation } from "./explain.js";
import { explanationTable } from "./table.js";

const name = z.string().trim().min(1).max(500);
const brief = z.string().trim().max(100).optional();

export const explainChange = defineTool({
  name: "explain-change",
  title: "Explain a change",
  description:
    "Find why a metric changed between two periods or snapshots: the few segments, of one to three fields, that moved " +
    "unlike the rest, tested against noise. Use it before slicing by hand.",
  input: z.object({
    metric: name,
    period: brief.describe("As in query-metrics, e.g. 2026-05 or FY2026-Q2"),
    from: brief,
    to: brief,
    compare: brief.describe("Default: previous period"),
    compare_as_of: point.describe("In place of compare: an earlier as_of"),
    by: z.array(name).max(12).optional().describe("Fields to search; default: the metric's own"),
    where: metricArguments.shape.where.unwrap().optional(),
    as_of: point,
    snapshots: metricArguments.shape.snapshots.unwrap().optional(),
  }),
  annotations: READ_ONLY,
  app: true,
  async handle(args, context) {
    const { explain } = await import("./explain.js");
    return context.wiki.withCautions(await explain(context, args));
  },
  text: explanationText,
  rows: ({ drivers }) => drivers.length + 1,
});

function explanationText(result: Explanation): string {
  const { unit, fields, snapshots, snapshots_before, notices } = result;
  const { columns, rows } = explanationTable(result);
  const facts = [
    ...(unit ? [`unit: ${unit}`] : []),
    `searched: ${fields.join(", ")}`,
    `snapshots: ${snapshots.join(", ")}`,
    ...(snapshots_before ? [`snapshots_before: ${snapshots_before.join(", ")}`] : []),
  ];
  const header = columns.map(({ name }) => name);
  return [csvText(header, rows), ...footerLines([...facts, ...notices])].join("\n");
}
