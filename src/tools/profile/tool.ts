import { z } from "zod";
import { asOf, table } from "../../arguments/common.js";
import { footerLines, oneLine } from "../output/text.js";
import { defineTool, READ_ONLY } from "../tool.js";
import type { ColumnProfile, Profile, ValueCount } from "./profile.js";

export const profile = defineTool({
  name: "profile",
  title: "Profile columns",
  description:
    "Nulls, distinct count, range and commonest values of a table's columns. Use like to find how a value is " +
    "spelled before you filter on it.",
  input: z.object({
    table,
    columns: z.array(z.string().min(1).max(500)).max(200).optional().describe("Names, or struct.member"),
    like: z.string().trim().max(200).optional().describe("Plain text; case, accents and typos are forgiven"),
    as_of: asOf,
  }),
  annotations: READ_ONLY,
  async handle({ table, columns, like, as_of }, { session, wiki, limits }) {
    const { profileTable } = await import("./profile.js");
    const request = { table, columns: columns ?? [], like: like || undefined, asOf: as_of };
    return wiki.withCautions(await profileTable(session, request, limits.maxResultBytes));
  },
  text: profileText,
  rows: ({ columns }) => columns.reduce((sum, column) => sum + ((column.matches ?? column.top_values)?.length ?? 0), 0),
});

function profileText({ table, row_count, columns, snapshots, notices }: Profile): string {
  const lines = [`${table}: ${row_count ?? "uncounted"} rows`, ...columns.flatMap(columnLines)].map(oneLine);
  return [...lines, ...footerLines([`snapshots: ${snapshots.join(", ")}`, ...notices])].join("\n");
}

/** Values are written as JSON, so that stray spaces show and no value can pass for a line of ours. */
function columnLines({ name, type, top_values, matches, sampled, ...facts }: ColumnProfile): string[] {
  const mark = (figure: string) => (sampled?.figures.includes(figure) ? ` (sampled: ${sampled.rows} rows)` : "");
  const counted = (values: readonly ValueCount[]) =>
    values.map(({ value, count }) => `${JSON.stringify(value)} (${count})`).join(", ") || "none";
  const listed = Object.entries(facts).map(([label, value]) => `${label} ${JSON.stringify(value)}${mark(label)}`);
  return [
    `- ${name} ${type}: ${listed.join(", ")}`,
    ...(top_values ? [`  commonest${mark("top_values")}: ${counted(top_values)}`] : []),
    ...(matches ? [`  matches${mark("matches")}: ${counted(matches)}`] : []),
  ];
}
