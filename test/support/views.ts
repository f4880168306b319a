import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "libsql";
import { temporaryFolder } from "./warehouse.js";

/** Its columns as `id int; name string`, its SQL, its dialect, and members of its version. */
export type View = readonly [columns: string | readonly object[], sql: string, dialect?: string, version?: object];

/** The config of a SQL catalog that holds only these views, by `namespace.name`. Their default is `lake.test`. */
export function viewCatalog(views: Record<string, View>) {
  const folder = temporaryFolder();
  mkdirSync(join(folder, "metadata"));
  const database = new Sqlite(join(folder, "catalog.db"));
  database.exec(`
    CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type);
    CREATE TABLE iceberg_namespace_properties (catalog_name, namespace, property_key, property_value); BEGIN`);
  for (const [name, [columns, sql, dialect = "spark", more]] of Object.entries(views)) {
    const named = (column: string, id: number) => ({ id, name: column.split(" ")[0], type: column.split(" ")[1] });
    const version = {
      "version-id": 1,
      "timestamp-ms": 1,
      "schema-id": 0,
      "default-catalog": "lake",
      "default-namespace": ["test"],
    };
    const metadata = {
      "view-uuid": randomUUID(),
      "format-version": 1,
      location: folder,
      "current-version-id": 1,
      properties: { comment: `About ${name}.`, "trino.run-as-owner": "root" },
      versions: [{ ...version, representations: [{ type: "sql", sql, dialect }], ...more }],
      schemas: [{ "schema-id": 0, fields: typeof columns === "string" ? columns.split("; ").map(named) : columns }],
    };
    const path = join(folder, "metadata", `${randomUUID()}.metadata.json`);
    writeFileSync(path, JSON.stringify(metadata));
    database.prepare("INSERT INTO iceberg_tables VALUES ('views', ?, ?, ?, 'VIEW')").run(...name.split("."), path);
  }
  database.exec("COMMIT");
  database.close();
  return { type: "sql", uri: `sqlite:///${join(folder, "catalog.db")}` };
}
