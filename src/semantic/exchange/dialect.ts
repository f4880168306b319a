import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { didYouMean, nearest } from "../../suggest.js";
import { readTextFile } from "../../text-files/text-file.js";
import { isRecord } from "../../text-files/validation.js";
import { invalid } from "../metrics/model-errors.js";
import { type ImportContext, LeftOut } from "./conversion.js";
import type { YamlItem } from "./documents.js";

// A model's SQL is in the dialect of its warehouse, and is run here by DuckDB. The names are those of dbt's adapters.

/** In these, 7 / 2 is 3. */
const TRUNCATING = ["athena", "fabric", "postgres", "presto", "redshift", "sqlite", "sqlserver", "synapse", "trino"];
const DIALECTS = [...TRUNCATING, "bigquery", "clickhouse", "databricks", "duckdb", "mysql", "snowflake", "spark"];

const SQL_KEYS = ["expr", "filter", "sql", "where_sql_template"];
/** A `/`, or a quote or comment that may hold one. */
const SLASH = /'[^']*'|"[^"]*"|--.*|\/\*[\s\S]*?\*\/|\/+/g;
const FRACTION = String.raw`(?:\b\d+\.\d*|::\s*(?:double|float|real|numeric|decimal)\w*|\bas\s+(?:double|float|real|numeric|decimal)[\w ]*\))`;
const OPERAND = String.raw`[\w.{}]+`;
const FRACTION_BEFORE = new RegExp(String.raw`${FRACTION}\s*(?:\*\s*${OPERAND}\s*)*$`, "i");
const FRACTION_AFTER = new RegExp(String.raw`^\s*(?:nullif\(\s*)?(?:${OPERAND})?${FRACTION}`, "i");

/** The one that is `given`, or else the one that dbt recorded in the manifest.json beside a semantic manifest. */
export function dialectOf(path: string, given: string | undefined): string | undefined {
  if (given !== undefined) {
    if (DIALECTS.includes(given.toLowerCase())) return given.toLowerCase();
    const advice = didYouMean(nearest(given, DIALECTS)) || ` The dialects are ${DIALECTS.toSorted().join(", ")}.`;
    throw invalid(`There is no dialect "${given}".${advice}`);
  }
  const folders = basename(path) === "semantic_manifest.json" ? [dirname(path)] : [path, join(path, "target")];
  const manifest = folders.map((folder) => join(folder, "manifest.json")).find(existsSync);
  const [, recorded] = (manifest && /"adapter_type":\s*"(\w+)"/.exec(readTextFile(manifest))) || [];
  return DIALECTS.find((each) => each === recorded);
}

/** Writes DuckDB's `//` for each `/` that may be of two integers. It too keeps the fraction of any other numbers. */
function withIntegerDivision(sql: string): string {
  return sql.replace(SLASH, (token, at: number) => {
    const [before, after] = [sql.slice(Math.max(0, at - 200), at), sql.slice(at + 1, at + 200)];
    return token !== "/" || FRACTION_BEFORE.test(before) || FRACTION_AFTER.test(after) ? token : "//";
  });
}

/** Changes all the SQL under `item` in place, to divide as its dialect does. With no dialect, it lists what may differ. */
export function translateDivisions(item: YamlItem, context: ImportContext, owner = ""): void {
  const { dialect, warnings } = context;
  const { value } = item;
  if (!isRecord(value) || (dialect && !TRUNCATING.includes(dialect))) return;
  const name = item.name || owner;
  for (const [key, written] of Object.entries(value)) {
    if (key === "dialects" && !dialect) continue;
    const translated = item.list(key).map((child) => {
      if (typeof child.value !== "string" || !SQL_KEYS.includes(key)) translateDivisions(child, context, name);
      else if (dialect) return withIntegerDivision(child.value);
      else if (withIntegerDivision(child.value) !== child.value)
        warnings.differs(
          "SQL of",
          { name, place: child.place },
          "Here 7 / 2 is 3.5, and in Postgres, Redshift, Trino or SQL Server it is 3. Give --dialect for your warehouse's number.",
        );
      return child.value;
    });
    if (dialect && SQL_KEYS.includes(key))
      Object.assign(value, { [key]: Array.isArray(written) ? translated : translated[0] });
  }
}

/** For a formula over aggregates. Postgres sums `integer` to an integer and `bigint` to a decimal, which divide differently. */
export function requireKnownDivision(formula: string, { dialect }: ImportContext): void {
  if (dialect === "postgres" && formula.match(SLASH)?.includes("//"))
    throw new LeftOut(
      "In Postgres its division may or may not drop the fraction. Write a * 1.0 / b, or a ratio metric.",
    );
}
