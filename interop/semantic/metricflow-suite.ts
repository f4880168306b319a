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

/** The corpus has no time spine. This one has the suite's custom grain, as periods of six days. */
export const PROJECT_CONFIGURATION = `project_configuration:
  time_spines:
    - node_relation: { schema_name: mf, alias: mf_time_spine }
      primary_column: { name: ds, time_granularity: day }
      custom_granularities: [{ name: alien_day }]`;

/** The tables and the time spines, in the schema `mf`. */
export function setupSql(suite: string): string {
  const literal = (value: string | null) => (value === null ? "NULL" : `'${String(value).replaceAll("'", "''")}'`);
  const tables = documents(join(suite, "tables")).flatMap(({ value }) => {
    const { table_name, column_definitions, rows }: Snapshot = value.table_snapshot;
    return [
      `CREATE TABLE mf.${table_name} (${column_definitions.map(({ name, type }) => `"${name}" ${TYPES[type] ?? type}`)})`,
      `INSERT INTO mf.${table_name} VALUES ${rows.map((row) => `(${row.map(literal)})`)}`,
    ];
  });
  const range = (step: string) => `range(TIMESTAMP '2019-01-01', TIMESTAMP '2022-01-01', INTERVAL 1 ${step})`;
  return [
    "CREATE SCHEMA mf",
    ...tables,
    `CREATE TABLE mf.mf_time_spine AS SELECT range AS ds, time_bucket(INTERVAL 6 DAY, range, TIMESTAMP '2020-01-01') AS alien_day
     FROM ${range("DAY")}`,
    `CREATE VIEW mf.mf_time_spine_hour AS SELECT range AS ts FROM ${range("HOUR")}`,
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
    render_extract: (value, part) => `${part === "DOW" ? "isodow" : part === "DOY" ? "dayofyear" : part}(${value})`,
    generate_random_uuid: () => "uuid()",
    render_metric_template: (metric, entity) =>
      `per(${entity.endsWith("listing") ? "listings_latest" : "users_latest"}, ${metric})`,
    render_dimension_template: field,
    render_time_dimension_template: field,
  };
  return template.replace(/\{\{\s*(\w+)(.*?)\}\}/gs, (_, name: string, rest: string) => {
    const args = [
      ...rest.replace(/\w+=/g, "").matchAll(/"(.*?)"|'(.*?)'|(?:TimeGranularity\.|DatePart\.)?([\w.]+)/g),
    ].map(([, a, b, c]) => a ?? b ?? c ?? "");
    const call = calls[name];
    if (!call) throw new Error(`The suite calls ${name}, which is not filled in here.`);
    return call(...args);
  });
}
