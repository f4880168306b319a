import { dirname } from "node:path";
import type { SqlCatalogConfig } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { Stores } from "../../storage/stores.js";
import type { Catalog } from "../catalog.js";
import type { MetadataCache } from "../metadata-cache.js";
import { loadFrom } from "../metadata-location.js";
import { type Database, DatabaseFault } from "./database.js";

const CATALOG_NAMES =
  "SELECT catalog_name FROM iceberg_tables UNION SELECT catalog_name FROM iceberg_namespace_properties";
/** A namespace exists by having properties, or tables, or a namespace below it. */
const NAMESPACES = `SELECT table_namespace AS namespace FROM iceberg_tables WHERE catalog_name = $1
  UNION SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1`;
/** `*`, because only the V1 schema has `iceberg_type`. */
const TABLES = "SELECT * FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2";
const TABLE = "SELECT * FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3";

/** PyIceberg's SQL catalog and Java's JDBC catalog, which share their tables. Every caller has the database user's rights. */
export async function sqlCatalog(config: SqlCatalogConfig, stores: Stores, cache: MetadataCache): Promise<Catalog> {
  const { name } = config;
  const database = await connect(config.database);
  const databaseFolder = config.database.kind === "sqlite" ? dirname(config.database.path) : undefined;

  function unavailable(why: string, cause: unknown): LakehouseError {
    return new LakehouseError("UNAVAILABLE", `The database of catalog "${name}" ${why}.`, { cause });
  }

  const query: Database["query"] = (...request) =>
    database.query(...request).catch((error: unknown) => {
      throw error instanceof DatabaseFault ? unavailable(error.message, error.cause) : error;
    });

  /** Which of the database's catalogs is meant. Its writers choose that name, often without a thought. */
  async function storedName(signal: AbortSignal): Promise<string> {
    const all = (await query(CATALOG_NAMES, [], signal)).map((row) => String(row.catalog_name));
    if (all.length === 0 || all.includes(name)) return name;
    const alike = all.filter((stored) => stored.toLowerCase() === name.toLowerCase());
    const [only, other] = alike.length > 0 ? alike : all;
    if (only !== undefined && other === undefined) return only;
    throw unavailable(
      "holds several catalogs, and none has exactly this name. In lakehouse.yaml, give the catalog the name of the one to read, as the catalog_name column of iceberg_tables has it",
      new Error(`catalog names: ${all.sort().join(", ")}`),
    );
  }

  return {
    name,

    async list(namespace, { signal }) {
      if (!namespace.every(isLevel)) return "missing";
      const catalog = await storedName(signal);
      const stored = (await query(NAMESPACES, [catalog], signal)).map((row) => String(row.namespace).split("."));
      const within = stored.filter((levels) => namespace.every((level, depth) => levels[depth] === level));
      if (within.length === 0 && namespace.length > 0) return "missing";
      const children = new Set(within.flatMap((levels) => levels[namespace.length] || []));
      const tables = await query(TABLES, [catalog, namespace.join(".")], signal);
      const namesOf = (rows: typeof tables) => rows.map((row) => String(row.table_name)).sort();
      const views = namesOf(tables.filter((row) => row.iceberg_type === "VIEW"));
      return { namespaces: [...children].sort(), tables: namesOf(tables), ...(views.length > 0 && { views }) };
    },

    async load(namespace, table, call) {
      if (!namespace.every(isLevel) || !isStorable(table)) return undefined;
      const dotted = namespace.join(".");
      const rows = await query(TABLE, [await storedName(call.signal), dotted, table], call.signal);
      // The database's collation may forgive letter case, and a policy must meet a table under one spelling.
      const row = rows.find((found) => found.table_namespace === dotted && found.table_name === table);
      if (!row) return undefined;
      if (typeof row.metadata_location !== "string")
        throw unavailable("names no metadata file for this table", undefined);
      return loadFrom(
        row.metadata_location,
        { ...config, databaseFolder },
        stores,
        cache,
        call,
        row.iceberg_type === "VIEW",
      );
    },
  };
}

async function connect(database: SqlCatalogConfig["database"]): Promise<Database> {
  if (database.kind === "sqlite") return (await import("./sqlite.js")).sqliteDatabase(database.path);
  return (await import("./postgres.js")).postgresDatabase(database.uri);
}

/** Levels are stored joined by dots, so `"a.b"` would be a second name for `a.b`, which its policies do not know. */
const isLevel = (level: string): boolean => isStorable(level) && !level.includes(".");
const isStorable = (name: string): boolean => name !== "" && !/[\0\p{Cs}]/u.test(name);
