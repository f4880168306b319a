import { z } from "zod";
import { asOf, point, snapshots, sql } from "../../arguments/common.js";
import { EXPORT_FORMATS } from "../../engine/engine.js";
import { footerLines } from "../output/text.js";
import { defineTool, READ_ONLY } from "../tool.js";
import type { Export } from "./export.js";

const FOR_PROGRAMS = "Download it with the same Authorization header as this call.";
const FOR_PEOPLE =
  "The user can open this link in a browser and sign in. A program sends this call's Authorization header.";

export const exportResult = defineTool({
  name: "export",
  title: "Export to a file",
  description:
    "Write a query's whole result to a file, for data too large to read here. Gives its path or an expiring URL, " +
    "never the rows.",
  input: z.object({
    sql,
    format: z.enum(EXPORT_FORMATS),
    as_of: asOf,
    since: point.describe("Read the query's one table as its net changes since this point"),
    snapshots,
  }),
  annotations: READ_ONLY,
  async handle({ as_of, ...request }, context) {
    const { exports, wiki, limits } = context;
    const { exportRows } = await import("./export.js");
    return wiki.withCautions(await exportRows(context, exports, { ...request, asOf: as_of }, limits.maxResultBytes));
  },
  text: exportText,
  rows: (result) => result.rows,
});

function exportText(result: Export): string {
  const { rows, bytes, expires_at, columns, snapshots, range, notices } = result;
  const facts = [
    `${rows} ${rows === 1 ? "row" : "rows"}, ${bytes} bytes, kept until ${expires_at}`,
    ...("url" in result ? [result.opens_in_browser ? FOR_PEOPLE : FOR_PROGRAMS] : []),
    `columns: ${columns.map(({ name, type }) => `${name} ${type}`).join(", ")}`,
    ...(snapshots.length ? [`snapshots: ${snapshots.join(", ")}`] : []),
    ...(range ? [`range: since ${range.since}, as_of ${range.as_of}`] : []),
    ...notices,
  ];
  return ["url" in result ? result.url : result.path, ...footerLines(facts)].join("\n");
}
