import type { Json } from "../../../engine/engine.js";
import type { QueryResult } from "../../../query/result.js";
import { CHART_TYPES } from "../../chart/plot.js";
import type { PlotRequest } from "../../chart/plot-of.js";
import { isNumeric, isTemporal } from "../../chart/values.js";
import type { Driver, Explanation } from "../../explain-change/explain.js";
import { explanationTable } from "../../explain-change/table.js";
import { type Column, exactText } from "./cells.js";
import type { Arguments } from "./host.js";

/** Any of the four tools' results, as a table. */
export interface Answer extends Omit<QueryResult, "scan"> {
  readonly title?: string;
  /** Figures to show above the table. */
  readonly headline?: readonly (readonly [Column, Json])[];
  readonly totals?: readonly Json[];
  readonly sql?: string;
  readonly scan?: QueryResult["scan"];
  readonly snapshots_before?: readonly string[];
}

const textOf = (value: unknown) => (typeof value === "string" ? value : undefined);

/** From 10% to 12% is not a change of 2%. */
function asChange(column: Column): Column {
  if (/^(%|percent)$/i.test(column.unit ?? "")) return { ...column, unit: "percentage points" };
  return column.unit ? column : { ...column, format: column.format?.replace(/(?<=[0#])%/g, '%" pts"') };
}

const labelOf = (segment: Driver["segment"]) =>
  Object.entries(segment)
    .map(([field, value]) => `${field}: ${exactText(value)}`)
    .join(",\n");

export function answerOf(result: Answer | Explanation, args: Arguments): Answer {
  if (!("drivers" in result)) {
    const isChange = (name: string) => result.columns.some((each) => `${each.name}_change` === name);
    const columns = result.columns.map((column) => (isChange(column.name) ? asChange(column) : column));
    return { sql: textOf(args.sql), ...result, columns };
  }
  const { unit, format } = result;
  const table = explanationTable(result, labelOf);
  const columns = table.columns.map((column): Column => {
    if (column.name === "segment") return column;
    const figure = { ...column, format, unit };
    return ["before", "after"].includes(column.name) ? figure : asChange(figure);
  });
  const [whole = [], ...rows] = table.rows;
  return {
    ...result,
    title: `Change in ${textOf(args.metric) ?? "the metric"}`,
    headline: columns.map((column, index) => [column, whole[index] ?? null] as const).slice(1, 4),
    columns,
    rows,
    truncated: false,
  };
}

/** What `chart` was asked for. Undefined for the other tools. */
export function requestedChart(args: Arguments): PlotRequest | undefined {
  const type = CHART_TYPES.find((each) => each === textOf(args.type)?.toLowerCase());
  const [x, y, color, title] = [args.x, args.y, args.color || undefined, args.title].map(textOf);
  return type && x && y ? { type, x, y, color, title, stack: String(args.stack) === "true" } : undefined;
}

/** A chart for each measure of a result that has one or two groups. */
export function suggestedCharts({ columns, rows, headline }: Answer, args: Arguments): PlotRequest[] {
  if (rows.length < 2) return [];
  // The changes of segments' own ratios do not add up, so bars of them would mislead.
  if (headline) return columns.some(({ name }) => name === "mix") ? [] : [{ type: "bar", x: "segment", y: "change" }];
  const isGroup = ({ name, type }: Column, index: number) =>
    Array.isArray(args.by) ? index < args.by.length : !isNumeric(type) || /(^|_)(id|year)$/i.test(name);
  const groups = columns.filter(isGroup).sort((a, b) => Number(isTemporal(b.type)) - Number(isTemporal(a.type)));
  const [x, color, more] = groups;
  if (!x || more) return [];
  const measures = columns.filter((column) => isNumeric(column.type) && !groups.includes(column));
  return measures.map(({ name }) => ({
    type: isTemporal(x.type) ? "line" : "bar",
    x: x.name,
    y: name,
    color: color?.name,
  }));
}
