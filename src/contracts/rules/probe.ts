import type { Field } from "../../iceberg/types.js";
import type { TableName } from "../../query/session.js";
import { withSqlNames } from "../../sql/column-types.js";
import { quoteName } from "../../sql/quote.js";
import { type Check, type ColumnPath, pathName } from "../contract.js";
import { anyValue, type Column, columnSql, findColumn } from "./column.js";
import { hasType, INSTANTS, typeName } from "./column-type.js";
import { fillPlaceholders } from "./placeholders.js";
import { breaks } from "./value-sql.js";

/** How a check is settled for one schema. */
export type Probe =
  | { readonly kind: "settled"; readonly outcome: "passed" | "failed" | "not-run"; readonly detail?: string }
  /** One of the aggregates of the scan that the table's rules share. */
  | { readonly kind: "aggregate"; readonly sql: string }
  | { readonly kind: "query"; readonly sql: string }
  | { readonly kind: "reference"; readonly table: readonly string[]; sql(target: TableName): string }
  /** Freshness, where there is no column to go by. */
  | { readonly kind: "commit-time" };

export const ROW_COUNT = "count(*)";

const IN_A_LIST: Probe = { kind: "settled", outcome: "not-run", detail: "it is about values inside a list or map" };

export const tableSql = ({ parts }: TableName): string => parts.map(quoteName).join(".");

/** `today` is the table's current fields, whose names the contract uses. */
export function probeFor(check: Check, table: TableName, fields: readonly Field[], today: readonly Field[]): Probe {
  const withColumns = (paths: readonly ColumnPath[], probe: (columns: Column[]) => Probe): Probe => {
    const columns = paths.map((path) => findColumn(path, fields, today));
    const missing = paths[columns.indexOf(undefined)];
    if (missing) return { kind: "settled", outcome: "failed", detail: `there is no column ${pathName(missing)}` };
    return probe(columns.filter((column) => column !== undefined));
  };
  const withColumn = (path: ColumnPath, probe: (column: Column) => Probe): Probe =>
    withColumns([path], ([column]) => (column ? probe(column) : IN_A_LIST));
  const withValues = (paths: readonly ColumnPath[], probe: (values: string[]) => Probe): Probe =>
    withColumns(paths, (columns) => {
      const values = columns.flatMap((column) => columnSql(column) ?? []);
      return values.length === columns.length ? probe(values) : IN_A_LIST;
    });

  switch (check.kind) {
    case "not-run":
      return { kind: "settled", outcome: "not-run", detail: check.why };
    case "present":
      return withColumn(check.column, () => ({ kind: "settled", outcome: "passed" }));
    case "type":
      return withColumn(check.column, ({ field: { type } }) => {
        const fits = hasType(type, check.logical, check.physical);
        if (fits === undefined)
          return { kind: "settled", outcome: "not-run", detail: "it exists, but that type is unknown" };
        return fits
          ? { kind: "settled", outcome: "passed" }
          : { kind: "settled", outcome: "failed", detail: `it is ${typeName(type)}` };
      });
    case "rows":
      return { kind: "aggregate", sql: ROW_COUNT };
    case "values":
      return withColumn(check.column, (column) => {
        const broken = anyValue(column, (value) => breaks(check.test, value, column.field.type));
        return { kind: "aggregate", sql: `count(*) FILTER (WHERE ${broken})` };
      });
    case "duplicates":
      return withValues(check.columns, (values) => ({ kind: "aggregate", sql: repeats(values) }));
    case "duplicate-rows": {
      const values = withSqlNames(fields).map(({ name }) => quoteName(name));
      return { kind: "aggregate", sql: `count(*) - count(DISTINCT row(${values.join(", ")}))` };
    }
    case "key":
      return withValues(check.columns, (values) => ({ kind: "aggregate", sql: `count(*) - ${distinct(values)}` }));
    case "reference":
      return withValues(check.columns, (values) => ({
        kind: "reference",
        table: check.table,
        sql: (target) => orphans(table, values, target, check.to),
      }));
    case "sql": {
      const filled = (column: readonly string[]): Probe => ({
        kind: "query",
        sql: fillPlaceholders(check.query, table.parts, column),
      });
      if (!check.column) return filled([]);
      return withColumn(check.column, ({ parents, field }) => filled([...parents, field].map(({ name }) => name)));
    }
    case "freshness":
      if (!check.column || (check.ifPresent && !findColumn(check.column, fields, today)))
        return { kind: "commit-time" };
      return withColumn(check.column, newest);
  }
}

function newest(column: Column): Probe {
  const [value, { kind }] = [columnSql(column), column.field.type];
  if (!value) return IN_A_LIST;
  const of = (time: string): Probe => ({ kind: "aggregate", sql: `epoch_ms(CAST(${time} AS TIMESTAMPTZ))` });
  // A date lasts until its end.
  if (kind === "date") return of(`max(${value}) + 1`);
  if (INSTANTS.includes(kind)) return of(`max(${value})`);
  if (kind !== "string") return { kind: "commit-time" };
  const dayAfter = `CASE WHEN length(${value}) = 10 THEN INTERVAL 1 DAY ELSE INTERVAL 0 DAY END`;
  return of(`max(TRY_CAST(${value} AS TIMESTAMPTZ) + ${dayAfter})`);
}

const complete = (values: readonly string[]): string => values.map((value) => `${value} IS NOT NULL`).join(" AND ");

function distinct(values: readonly string[]): string {
  if (values.length === 1) return `count(DISTINCT ${values[0]})`;
  return `count(DISTINCT (${values.join(", ")})) FILTER (WHERE ${complete(values)})`;
}

/** How many rows repeat an earlier one. As in SQL, a key with a NULL in it equals no other. */
export function repeats(values: readonly string[]): string {
  return `count(*) FILTER (WHERE ${complete(values)}) - ${distinct(values)}`;
}

function orphans(table: TableName, values: readonly string[], target: TableName, to: readonly ColumnPath[]): string {
  const own = values.map((value) => `child.${value}`);
  const matches = to.map((path, index) => `parent.${path.map(quoteName).join(".")} = ${own[index]}`);
  const join = `${tableSql(table)} AS child ANTI JOIN ${tableSql(target)} AS parent ON ${matches.join(" AND ")}`;
  return `SELECT count(*) FROM ${join} WHERE ${complete(own)}`;
}
