import type { GlueCatalogConfig, HiveCatalogConfig } from "../config/config.js";
import { hasCode, LakehouseError } from "../errors.js";
import { log } from "../log.js";
import type { Stores } from "../storage/stores.js";
import type { Catalog } from "./catalog.js";
import { loadNamedDelta } from "./delta-folder.js";
import type { MetadataCache } from "./metadata-cache.js";
import { loadFrom } from "./metadata-location.js";

/** A table or view of any format, under the names that the metastore answered with. */
export interface MetastoreTable {
  readonly database: string;
  readonly name: string;
  /** Hive's table type, such as `EXTERNAL_TABLE` or `VIRTUAL_VIEW`. */
  readonly type?: string | null;
  readonly parameters: Readonly<Record<string, string | null | undefined>>;
  readonly location?: string;
  /** The SerDe's parameter `path`. */
  readonly path?: string;
}

/**
 * Hive's model, which Glue shares: one level of databases, with tables of every format in them. A name may be answered
 * under another spelling. What does not exist is undefined, and what the server's identity may not see is DENIED.
 */
export interface Metastore {
  databases(signal: AbortSignal): Promise<readonly string[]>;
  /** The name as it is stored. */
  database(name: string, signal: AbortSignal): Promise<string | undefined>;
  /** None for a database that does not exist. */
  tables(database: string, signal: AbortSignal): Promise<readonly MetastoreTable[]>;
  table(database: string, name: string, signal: AbortSignal): Promise<MetastoreTable | undefined>;
}

/** The Iceberg and Delta tables of a metastore. Every caller has the rights of the server's own identity. */
export function metastoreCatalog(
  metastore: Metastore,
  config: HiveCatalogConfig | GlueCatalogConfig,
  stores: Stores,
  cache: MetadataCache,
): Catalog {
  /** A table in a database that Glue links to may come with the other database's name, so a mismatch settles nothing. */
  const storedName = async (database: string, table: MetastoreTable | undefined, signal: AbortSignal) =>
    table?.database === database ? database : metastore.database(database, signal);

  async function tablesIn(database: string, signal: AbortSignal) {
    const tables = await metastore.tables(database, signal);
    if ((await storedName(database, tables[0], signal)) !== database) return "missing";
    const names = new Set(tables.filter(formatOf).map(({ name }) => name));
    return { namespaces: [], tables: [...names].sort() };
  }

  /** The table of that name in any letter case. A metastore forgives more than that, such as spaces around a name. */
  async function find([database = "", ...deeper]: readonly string[], name: string, signal: AbortSignal) {
    if (deeper.length || !isName(database) || !isName(name)) return undefined;
    const table = await metastore.table(database, name, signal);
    if (table?.name.toLowerCase() !== name.toLowerCase()) return undefined;
    const stored = await storedName(database, table, signal);
    return stored?.toLowerCase() === database.toLowerCase() ? { ...table, database: stored } : undefined;
  }

  const ifDenied =
    <T>(answer: T) =>
    (err: unknown): T => {
      if (!hasCode(err, "DENIED")) throw err;
      log().warn({ err, catalog: config.name }, "The catalog refused a request");
      return answer;
    };

  return {
    name: config.name,

    async list([database, ...deeper], { signal }) {
      if (database === undefined) {
        return { namespaces: [...new Set(await metastore.databases(signal))].sort(), tables: [] };
      }
      if (deeper.length || !isName(database)) return "missing";
      return tablesIn(database, signal).catch(ifDenied("forbidden" as const));
    },

    async load(namespace, name, call) {
      const table = await find(namespace, name, call.signal).catch(ifDenied(undefined));
      if (!table) return undefined;
      if (!formatOf(table)) throw otherFormat(table);
      // A policy must meet a table under one spelling. The caller finds that one in the listing.
      if (table.database !== namespace[0] || table.name !== name) return undefined;
      if (formatOf(table) === "delta") {
        // Spark may put a placeholder where Hive would look, and the real folder in `path`.
        const folder = table.path || table.parameters.path || table.location?.replace(/-__PLACEHOLDER__$/, "") || "";
        return loadNamedDelta(folder, config, stores.forLocation(folder, config.properties), call);
      }
      const location = table.parameters.metadata_location;
      if (location) return loadFrom(location, config, stores, cache, call);
      throw new LakehouseError("UNAVAILABLE", `Catalog "${config.name}" names no metadata file for this table.`);
    },

    mayHaveTable: (namespace, name, { signal }) => find(namespace, name, signal).then(Boolean, ifDenied(true)),
  };
}

/** Neither metastore holds any other name, and each answers one with an error, not with "no such table". */
const isName = (name: string): boolean => /^[^\p{Cc}\p{Cs}]{1,255}$/u.test(name) && name.trim() !== "";

const isView = ({ type, parameters }: MetastoreTable): boolean => /view/i.test(`${type} ${parameters.table_type}`);

/** A materialized view that is stored as an Iceberg table may be stale, so it counts as a view. */
function formatOf(table: MetastoreTable): string | undefined {
  const { table_type, "spark.sql.sources.provider": provider } = table.parameters;
  if (isView(table)) return undefined;
  if (table_type?.toLowerCase() === "iceberg") return "iceberg";
  return [table_type, provider].some((mark) => mark?.toLowerCase() === "delta") ? "delta" : undefined;
}

function otherFormat(table: MetastoreTable): LakehouseError {
  if (isView(table))
    return new LakehouseError("UNSUPPORTED", "This is a view, which cannot be read. Query its tables.");
  const { table_type, "spark.sql.sources.provider": provider } = table.parameters;
  const marks = `${table_type} ${provider}`.toLowerCase();
  const format = ["Hudi", "Paimon"].find((name) => marks.includes(name.toLowerCase())) ?? "Hive";
  return new LakehouseError(
    "UNSUPPORTED",
    `This table is in the ${format} format, and only Iceberg and Delta tables can be read from this catalog.`,
  );
}
