import type { Json } from "../../engine/engine.js";
import { LakehouseError } from "../../errors.js";
import type { QueryResult } from "../../query/result.js";
import { invalid } from "../../semantic/metrics/model-errors.js";
import { type Formula, isCount } from "../../semantic/metrics/resolve/formula.js";
import { sqlName } from "../../semantic/metrics/sql-text.js";
import type { Template } from "../../semantic/metrics/template.js";
import type { Cube, Part, Sides } from "./cube.js";
import { type Decomposition, restated } from "./decompose.js";

/** The most that leave the engine. With more, each field keeps apart only its values that moved most. */
export const MAX_CELLS = 40_000;

export interface CubeReading {
  readonly cube: Cube;
  readonly fields: readonly {
    /** By code, less one, as text. */
    readonly values: readonly (string | null)[];
    /** Most rows have a value that the other side lacks, as with a month's number or a batch's id. */
    readonly marksSide: boolean;
  }[];
  readonly isCondensed: boolean;
  readonly result: QueryResult;
}

/** Runs queries as the caller, for the periods or snapshots in question. */
export interface Comparison {
  /** The SQL of these formulas by these fields, each with its `_before`. */
  sqlOf(formulas: ReadonlyMap<string, Formula>, by: readonly string[]): Promise<string>;
  run(sql: string): Promise<QueryResult>;
}

const double = (value: Template): Template => ["CAST(", ...value, " AS DOUBLE)"];
const logarithm = (value: Template): Template => ["ln(nullif(abs(", ...double(value), "), 0))"];
const squared = (value: Template): Template => [...value, " * ", ...value];

/** Groups the facts by all the fields in one scan. Everything else is worked out from those cells. */
export async function readCube(
  metric: Decomposition,
  by: readonly string[],
  comparison: Comparison,
): Promise<CubeReading> {
  const formulas = new Map<string, Formula>();
  const column = (formula: Formula): number => formulas.set(`part_${formulas.size}`, formula).size - 1;
  const layout = metric.parts.map((part) => {
    const total = column([part]);
    if (isCount(part.aggregate)) return { total, count: total, squares: total };
    const count = column([restated(part, "count", (value) => ["nullif(", ...double(value), ", 0)"])]);
    const squares = column([restated(part, "sum", (value) => squared(double(value)))]);
    const logs = [logarithm, (value: Template) => squared(logarithm(value))].map((wrap) =>
      column([restated(part, "sum", wrap)]),
    );
    return { total, count, squares, logs };
  });
  const result = await comparison.run(cubeSql(await comparison.sqlOf(formulas, by), by, formulas.size, layout));
  const [packed, cellCount, values, facts] = result.rows[0] ?? [];
  if (result.truncated)
    throw new LakehouseError("LIMIT_EXCEEDED", "The fields' values are too long to search. Name other fields in by.");

  const numbers = packed ? Float64Array.from(String(packed).split(",").map(Number)) : new Float64Array();
  if (!numbers.every(Number.isFinite))
    throw invalid("Some of the metric's values are NaN or infinite. Leave them out with where.");
  const width = by.length + 2 * formulas.size;
  const size = numbers.length / width;
  const columnAt = (offset: number) => new Float64Array(size).map((_, cell) => numbers[cell * width + offset] ?? 0);
  const sides = (index = 0): Sides => [columnAt(by.length + 2 * index), columnAt(by.length + 2 * index + 1)];
  const parts = layout.map(({ total, count, squares, logs }): Part => {
    const values = logs && {
      count: sides(count),
      squares: sides(squares),
      logs: sides(logs[0]),
      logSquares: sides(logs[1]),
    };
    return { total: sides(total), values };
  });
  const rowsIn = (list?: Json) => (Array.isArray(list) ? list.filter((row) => Array.isArray(row)) : []);
  const fields = by.map((_, field) => {
    const [, distinct = 0, oneSided = 0] = rowsIn(facts).find(([index]) => index === field) ?? [];
    return {
      codes: Int32Array.from(columnAt(field)),
      distinct: Number(distinct),
      marksSide: Number(oneSided) > 0.75,
      values: rowsIn(values).flatMap(([index, text]) =>
        Number(index) === field ? [typeof text === "string" ? text : null] : [],
      ),
    };
  });
  const cube = { size, fields, parts, numerator: metric.numerator, denominator: metric.denominator };
  return { cube, fields, isCondensed: Number(cellCount) > MAX_CELLS, result };
}

/** One row: the cells as text, how many there were, the values that are kept apart, and facts about each field. */
function cubeSql(
  grouped: string,
  by: readonly string[],
  columnCount: number,
  layout: readonly Readonly<Record<"total" | "count" | "squares", number>>[],
): string {
  const columns = Array.from({ length: columnCount }, (_, at) => [`part_${at}_before`, `part_${at}`]).flat();
  const each = (sql: (field: number) => string, separator = ", ") => by.map((_, field) => sql(field)).join(separator);
  const sums = (names: readonly string[]) => [...new Set(names)].map((name) => `sum(${name}) AS ${name}`).join(", ");
  // A value's squared distance from the common trend, in standard errors.
  const distance = (total: number, squares: number) => {
    const growth = `(sum(part_${total}) OVER () / nullif(sum(part_${total}_before) OVER (), 0))`;
    const variance = `part_${squares} + pow(${growth}, 2) * part_${squares}_before`;
    return `coalesce(pow(part_${total} - ${growth} * part_${total}_before, 2) / nullif(${variance}, 0), 0)`;
  };
  const interest = layout.flatMap(({ total, count, squares }) => [distance(total, squares), distance(count, count)]);
  const rows = (side: string) => layout.map(({ count }) => `part_${count}${side}`).join(" + ");
  const needed = layout
    .flatMap(({ total, count, squares }) => [total, count, squares])
    .flatMap((at) => [`part_${at}_before`, `part_${at}`]);
  const alone = (own: string, other: string) =>
    `coalesce(sum(${own}) FILTER (${other} = 0) / nullif(sum(${own}), 0), 0)`;
  // However this many values fall among the fields, their combinations are no more than MAX_CELLS.
  const kept = Math.floor(by.length * (MAX_CELLS ** (1 / by.length) - 1));
  const codes = each((field) => `code_${field}`);
  return `WITH cells AS MATERIALIZED (
  SELECT ${each((field) => `CAST(${sqlName(by[field] ?? "")} AS VARCHAR) AS field_${field}`)},
    ${columns.map((name) => `coalesce(CAST(${name} AS DOUBLE), 0) AS ${name}`).join(", ")}
  FROM (${grouped})
), totals AS MATERIALIZED (
  SELECT field, value, ${interest.join(" + ")} AS interest, ${rows("_before")} AS was, ${rows("")} AS now
  FROM (
    SELECT field, value, ${sums(needed)}
    FROM (SELECT unnest([${each(String)}]) AS field, unnest([${each((field) => `field_${field}`)}]) AS value, * FROM cells)
    GROUP BY ALL
  )
), kept AS MATERIALIZED (
  SELECT field, value, row_number() OVER (PARTITION BY field ORDER BY value) AS code
  FROM (
    SELECT field, value, row_number() OVER (ORDER BY interest DESC, field, value) AS place
    FROM (FROM totals ORDER BY interest DESC, field, value LIMIT ${MAX_CELLS * by.length})
  )
  WHERE place <= ${kept} OR (SELECT count(*) FROM cells) <= ${MAX_CELLS}
), coded AS (
  SELECT ${each((field) => `coalesce(kept_${field}.code, 0) AS code_${field}`)}, ${sums(columns)}
  FROM cells ${each((at) => `LEFT JOIN (FROM kept WHERE field = ${at}) AS kept_${at} ON kept_${at}.value IS NOT DISTINCT FROM field_${at}`, " ")}
  GROUP BY ALL
)
FROM (SELECT string_agg(concat_ws(',', ${codes}, ${columns.join(", ")}), ',' ORDER BY ${codes}) FROM coded),
  (SELECT count(*) FROM cells),
  (SELECT list([CAST(field AS VARCHAR), value] ORDER BY code) FROM kept),
  (SELECT list(facts) FROM (SELECT [field, count(*), least(${alone("was", "now")}, ${alone("now", "was")})] AS facts FROM totals GROUP BY field))`;
}
