import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";

export interface Case {
  readonly id: string;
  readonly model: string;
  readonly metrics?: string[];
  readonly group_bys?: string[];
  readonly group_by_objs?: { name: string; grain?: string; date_part?: string }[];
  readonly order_bys?: string[];
  readonly where_filter?: string;
  readonly time_constraint?: [string, string];
  readonly limit?: number;
  readonly check_order?: boolean;
  readonly check_query: string;
}

interface Snapshot {
  table_name: string;
  column_definitions: { name: string; type: string }[];
  rows: (string | null)[][];
}

const TYPES: Record<string, string> = { STRING: "VARCHAR", TIME: "TIMESTAMP", FLOAT: "DOUBLE", INT: "BIGINT" };

function documents(folder: string) {
  return readdirSync(folder).flatMap((file) =>
    parseAllDocuments(readFileSync(join(folder, file), "utf8"), { uniqueKeys: false }).map((each) => ({
      file,
      value: each.toJS(),
    })),
  );
}

/** The cases that ask for a metric of the simple model, the only one whose data is in the corpus. */
export function casesIn(suite: string): Case[] {
  return documents(join(suite, "cases"))
    .filter(({ value }) => value?.integration_test)
    .map(({ file, value: { integration_test: test } }): Case => ({ ...test, id: `${file.slice(6, -5)}/${test.name}` }))
    .filter(({ model, metrics }) => model === "SIMPLE_MODEL" && metrics?.length);
}

/** The tables, in the schema `mf`. The time spines are views, which only the check queries read. */
export function setupSql(suite: string): string {
  const literal = (value: string | null) => (value === null ? "NULL" : `'${String(value).replaceAll("'", "''")}'`);
  const tables = documents(join(suite, "tables")).flatMap(({ value }) => {
    const { table_name, column_definitions, rows }: Snapshot = value.table_snapshot;
    return [
      `CREATE TABLE mf.${table_name} (${column_definitions.map(({ name, type }) => `"${name}" ${TYPES[type] ?? type}`)})`,
      `INSERT INTO mf.${table_name} VALUES ${rows.map((row) => `(${row.map(literal)})`)}`,
    ];
  });
  const spine = (name: string, column: string, step: string) =>
    `CREATE VIEW mf.${name} AS SELECT range AS ${column} FROM range(TIMESTAMP '2019-01-01', TIMESTAMP '2022-01-01', INTERVAL 1 ${step})`;
  return [
    "CREATE SCHEMA mf",
    ...tables,
    spine("mf_time_spine", "ds", "DAY"),
    spine("mf_time_spine_hour", "ts", "HOUR"),
  ].join(";");
}

/** Fills in the suite's Jinja calls as MetricFlow does for DuckDB. `field` gives the SQL for a dimension. */
export function rendered(template: string, field: (name: string, grain?: string) => string = String): string {
  const calls: Record<string, (...args: string[]) => string> = {
    source_schema: () => "mf",
    mf_time_spine_source: () => "mf.mf_time_spine",
    double_data_type_name: () => "DOUBLE",
    cast_to_ts: (time) => `CAST('${time}' AS TIMESTAMP)`,
    render_date_trunc: (value, grain) => `date_trunc('${grain}', ${value})`,
    render_date_sub: (table, column, count, grain) => `${table}.${column} - INTERVAL ${count} ${grain}`,
    render_time_constraint: (value, from, to = "9999-01-01") =>
      `CAST(${value} AS TIMESTAMP) >= TIMESTAMP '${from}' AND CAST(${value} AS TIMESTAMP) < TIMESTAMP '${to}' + INTERVAL 1 DAY`,
    render_percentile_expr: (value, fraction, discrete) =>
      `percentile_${discrete === "True" ? "disc" : "cont"}(${fraction}) WITHIN GROUP (ORDER BY ${value})`,
    render_dimension_template: field,
    render_time_dimension_template: field,
  };
  return template.replace(/\{\{\s*(\w+)(.*?)\}\}/gs, (_, name: string, rest: string) => {
    const args = [...rest.replace(/\w+=/g, "").matchAll(/"(.*?)"|'(.*?)'|(?:TimeGranularity\.)?([\w.]+)/g)].map(
      ([, a, b, c]) => a ?? b ?? c ?? "",
    );
    const call = calls[name];
    if (!call) throw new Error(`The suite calls ${name}, which is not filled in here.`);
    return call(...args);
  });
}
