import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { DuckDBConnection } from "@duckdb/node-api";
import { connect, writeConfig } from "../../test/support/client.js";
import { bareDuckDb } from "../../test/support/lake.js";
import { temporaryFolder } from "../../test/support/warehouse.js";
import { runWriter } from "../writer.js";

/** The same tables in a bare DuckDB, which runs a suite's own SQL, and in Iceberg, as PyIceberg writes them. */
export async function twinLake(setup: string): Promise<{ reference: DuckDBConnection; warehouse: string }> {
  const folder = temporaryFolder();
  const [file, warehouse] = [join(folder, "tables.duckdb"), join(folder, "warehouse")];
  mkdirSync(warehouse);
  const reference = await bareDuckDb(
    `${setup}; ATTACH '${file}' AS copy; COPY FROM DATABASE memory TO copy; DETACH copy`,
  );
  await runWriter("semantic_tables.py", [file, warehouse]);
  return { reference, warehouse };
}

/** A config for a warehouse with one model file. */
export function configWith(warehouse: string, model: string): string {
  const models = temporaryFolder();
  writeFileSync(join(models, "model.yaml"), model);
  return writeConfig({
    catalogs: { lake: { type: "folder", warehouse } },
    "semantic-models": models,
    limits: { "default-rows": 10_000, "max-result-size": "2MB" },
  });
}

export const serve = (warehouse: string, model: string) => connect(["--config", configWith(warehouse, model)]);

/** Rows as text that is equal across types: a date and its midnight, or 2 and "2.00". Numbers keep nine digits. */
export function comparable(rows: readonly (readonly unknown[])[]): string[] {
  const cell = (value: unknown): string => {
    const text = String(value).replace(/ 00:00:00$/, "");
    return /^-?\d+\.\d+$/.test(text) ? String(Number(Number(text).toPrecision(9))) : text;
  };
  return rows.map((row) => row.map(cell).join(" | "));
}
