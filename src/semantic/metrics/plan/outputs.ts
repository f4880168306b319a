import type { Session } from "../../../query/session.js";
import { sameName } from "../../model/model.js";
import { ifRuns } from "../model-errors.js";
import { type Formula, isCount, type Measure, measuresOf } from "../resolve/formula.js";
import { indented, select, sqlName } from "../sql-text.js";
import { type AggregateCall, namesIn, render, type Template } from "../template.js";
import type { AggregationPlanner, PointInTime } from "./planner.js";

/** A column of the result, as SQL over the columns of the measures. */
export interface OutputColumn {
  readonly name: string;
  readonly sql: string;
  /** If it holds sums, which are NULL over no rows: the same SQL with 0 for each NULL sum, and a test that all are NULL. */
  readonly zeroed?: { readonly sql: string; readonly when: string };
}

export async function metricValue(
  asked: string,
  formula: Formula,
  point: PointInTime,
  planner: AggregationPlanner,
): Promise<OutputColumn> {
  const columnFor = (measure: Measure) => planner.columnFor(measure, point, asked, formula);
  const rowCount = (measure: Measure) => columnFor({ ...measure, aggregate: ROW_COUNT, references: new Map() });
  const measureSql = async (measure: Measure, column: string): Promise<string> => {
    if (!isCount(measure.aggregate)) return column;
    // After the merge, a group that only another aggregation has would show a NULL count.
    if (!measure.dbt) return `coalesce(${column}, 0)`;
    // MetricFlow counts by summing ones, and a sum over no rows is NULL.
    if (planner.dimensions.length || !measure.aggregate.plain) return column;
    return `CASE WHEN ${await rowCount(measure)} > 0 THEN ${column} END`;
  };
  let [sql, zeroed] = ["", ""];
  const empty = new Set<string>();
  for (const part of formula) {
    const text = typeof part === "string" ? part : await measureSql(part, await columnFor(part));
    const adds =
      typeof part !== "string" &&
      !part.whole &&
      (SUMS.includes(part.aggregate.name) || (part.dbt && isCount(part.aggregate)));
    if (adds) empty.add(`${text} IS NULL`);
    sql += text;
    zeroed += adds ? `coalesce(${text}, 0)` : text;
  }
  const measures = measuresOf(formula);
  const isDense = measures.some(({ everyPeriod }) => everyPeriod) && planner.dimensions.every(({ grain }) => grain);
  if (planner.dimensions.length && measures[0]?.needsRows && /\b(coalesce|ifnull|case)\b/i.test(sql) && !isDense) {
    const counts = new Set<string>();
    for (const measure of measures) counts.add(await rowCount(measure));
    sql = `CASE WHEN coalesce(${[...counts].join(", ")}) IS NOT NULL THEN ${sql} END`;
  }
  const pastEnd = await planner.pastEndColumn(formula, point);
  const untilEnd = (value: string) => (pastEnd ? `CASE WHEN ${pastEnd} IS NOT TRUE THEN ${value} END` : value);
  // 0 has no logarithm.
  if (/\b(ln|log\d*)\(/.test(sql)) empty.clear();
  return {
    name: asked + point.suffix,
    sql: untilEnd(sql),
    zeroed: empty.size ? { sql: untilEnd(zeroed), when: [...empty].join(" AND ") } : undefined,
  };
}

const ROW_COUNT: AggregateCall = {
  kind: "aggregate",
  name: "count_star",
  parts: ["count(*)"],
  plain: true,
  filtered: false,
};
const SUMS = ["sum", "fsum", "sumkahan", "kahan_sum"];

/** Where a metric has a value at only one point, its sums count as 0 at the other. A ratio or an average then has a NULL change. */
export function changeOf(now: OutputColumn, before: OutputColumn): OutputColumn {
  const change = `${now.sql} - ${before.sql}`;
  const sql =
    now.zeroed && before.zeroed
      ? `coalesce(${change}, ${now.sql} - ${before.zeroed.sql}, ${now.zeroed.sql} - ${before.sql})`
      : change;
  return { name: `${now.name}_change`, sql };
}

/** The final SELECT. Where a NULL sum leaves `having` unknown it is taken as 0, so `revenue < 100` keeps a group with no sales. */
export function resultSql(
  groups: readonly string[],
  values: readonly OutputColumn[],
  from: string,
  tests: readonly Template[],
  outputs: readonly string[],
): string[] {
  const having = tests.flatMap((test, index) => (index ? [" AND ", ...test] : test));
  const columns = values.map(({ name, sql }) => (sql === sqlName(name) ? sql : `${sql} AS ${sqlName(name)}`));
  if (!having.length) return [select([...groups, ...columns]), `FROM ${from}`];
  const tested = namesIn(having).map(({ path }) => path.join("."));
  const sums = values.filter(({ name, zeroed }) => zeroed && tested.some((each) => sameName(each, name)));
  const orZero = (name: string) => sqlName(sums.some((each) => sameName(each.name, name)) ? `${name} or 0` : name);
  for (const { name, sql, zeroed } of sums)
    columns.push(`CASE WHEN ${zeroed?.when} THEN coalesce(${sql}, ${zeroed?.sql}) ELSE ${sql} END AS ${orZero(name)}`);
  const [plain, lenient] = [sqlName, orZero].map((column) => render(having, ({ path }) => column(path.join("."))));
  return [
    select(outputs.map(sqlName)),
    "FROM (",
    ...indented([select([...groups, ...columns]), `FROM ${from}`]),
    ")",
    `${hasWindow(having) ? "QUALIFY" : "WHERE"} ${sums.length ? `coalesce(${plain}, ${lenient})` : plain}`,
  ];
}

export const hasWindow = (template: Template): boolean =>
  / OVER \(/.test(render(template, () => "?").replace(/'[^']*'/g, ""));

/** Whether `having` keeps a group with no facts. It is found by running the final SELECT on such a group's `row`. */
export async function keepsEmptyGroup(
  result: (from: string) => string[],
  row: readonly string[],
  session: Session,
): Promise<boolean> {
  const sql = result(`(${select(row)})`).join("\n");

  // A NULL has no type, which some functions need. If the trial fails, the group is assumed to be kept.
  return (await ifRuns(session.aside().query({ sql })))?.rows.length !== 0;
}
