import { z } from "zod";
import { point } from "../../arguments/common.js";
import { metricArguments } from "../../semantic/metrics/arguments.js";
import { quoteText } from "../../sql/quote.js";
import { csvText, footerLines } from "../output/text.js";
import { defineTool, READ_ONLY } from "../tool.js";
import type { Explanation } from "./explain.js";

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
    period: brief.describe("As in query-metrics"),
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
  async handle(args, context) {
    const { explain } = await import("./explain.js");
    return context.wiki.withCautions(await explain(context, args));
  },
  text: explanationText,
  rows: ({ drivers }) => drivers.length + 1,
});

function explanationText(result: Explanation): string {
  const { drivers, rest, unit, fields, snapshots, snapshots_before, notices } = result;
  const isRatio = drivers.some(({ mix }) => mix !== undefined);
  const figures = (["before", "after", "change", "mix", "rate"] as const).slice(0, isRatio ? 5 : 3);
  const row = (label: string, of: Partial<Record<(typeof figures)[number], number | null>>) => [
    label,
    ...figures.map((figure) => of[figure] ?? null),
  ];
  const condition = ([field, value]: [string, unknown]) =>
    value === null
      ? `${field} IS NULL`
      : `${field} = ${typeof value === "string" ? quoteText(value) : JSON.stringify(value)}`;
  const rows = [
    row("(all)", result),
    ...drivers.map((driver) => row(Object.entries(driver.segment).map(condition).join(" AND "), driver)),
    ...(rest ? [row("(the rest)", rest)] : []),
  ];
  const facts = [
    ...(unit ? [`unit: ${unit}`] : []),
    `searched: ${fields.join(", ")}`,
    `snapshots: ${snapshots.join(", ")}`,
    ...(snapshots_before ? [`snapshots_before: ${snapshots_before.join(", ")}`] : []),
  ];
  return [csvText(["segment", ...figures], rows), ...footerLines([...facts, ...notices])].join("\n");
}
