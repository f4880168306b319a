import { z } from "zod";
import type { HiveCatalogConfig } from "../../config/config.js";
import type { Stores } from "../../storage/stores.js";
import type { Catalog } from "../catalog.js";
import type { MetadataCache } from "../metadata-cache.js";
import { type Metastore, type MetastoreTable, metastoreCatalog } from "../metastore.js";
import { type Client, hiveClient, type Method, UnknownMethod } from "./client.js";

// Methods and field ids are those of Hive's hive_metastore.thrift.

const names = z.array(z.string());
const stringMap = z.array(z.tuple([z.string(), z.string()])).default([]);
const storageDescriptor = z.object({ 2: z.string().optional(), 7: z.object({ 3: stringMap }).optional() });
const table = z
  .object({
    1: z.string(),
    2: z.string(),
    7: storageDescriptor.optional(),
    9: stringMap,
    12: z.string().optional(),
  })
  .transform(
    ({ 1: name, 2: database, 7: storage, 9: parameters, 12: type }): MetastoreTable => ({
      database,
      name,
      type,
      parameters: Object.fromEntries(parameters),
      location: storage?.[2],
      path: storage?.[7]?.[3].find(([key]) => key === "path")?.[1],
    }),
  );
const firstField = <T>(field: z.ZodType<T>) => z.object({ 1: field }).transform((struct) => struct[1]);
const method = <T>(name: string, result: z.ZodType<T>, missing?: Method<T>["missing"]) => ({ name, result, missing });

const GET_ALL_DATABASES = method("get_all_databases", names);
const GET_ALL_TABLES = method("get_all_tables", names);
const GET_DATABASE = method<string | undefined>("get_database", firstField(z.string()), { id: 1, result: undefined });
const NO_TABLE = { id: 2, result: undefined };
const GET_TABLE_REQ = method<MetastoreTable | undefined>("get_table_req", firstField(table), NO_TABLE);
const GET_TABLE = method<MetastoreTable | undefined>("get_table", table, NO_TABLE);
const GET_TABLES_REQ = method("get_table_objects_by_name_req", firstField(z.array(table)), { id: 3, result: [] });
const GET_TABLES = method("get_table_objects_by_name", z.array(table), { id: 3, result: [] });

/** INSERT_ONLY_TABLES. Without it, Hive 3 and 4 fail a whole batch that holds such a table. */
const CAPABILITIES = { 1: [2] };
/** Each table comes with all its columns, so a whole database could be too much for one reply. */
const BATCH_SIZE = 100;

export function hiveCatalog(config: HiveCatalogConfig, stores: Stores, cache: MetadataCache): Catalog {
  return metastoreCatalog(hiveMetastore(hiveClient(config)), config, stores, cache);
}

function hiveMetastore(client: Client): Metastore {
  return {
    databases: (signal) => client(signal, (invoke) => invoke(GET_ALL_DATABASES, {})),

    database: async (name, signal) =>
      namesCatalog(name) ? undefined : client(signal, (invoke) => invoke(GET_DATABASE, { 1: name })),

    async tables(database, signal) {
      if (namesCatalog(database)) return [];
      return client(signal, async (invoke) => {
        // Only its parameters tell a table's format, and a filter cannot name Spark's, whose key has dots.
        const all = await invoke(GET_ALL_TABLES, { 1: database });
        const batches: MetastoreTable[][] = [];
        for (let start = 0; start < all.length; start += BATCH_SIZE) {
          const wanted = { 1: database, 2: all.slice(start, start + BATCH_SIZE) };
          const asking = invoke(GET_TABLES_REQ, { 1: { ...wanted, 3: CAPABILITIES } });
          batches.push(await asking.catch(beforeHive23(() => invoke(GET_TABLES, wanted))));
        }
        return batches.flat();
      });
    },

    async table(database, name, signal) {
      if (namesCatalog(database)) return undefined;
      const wanted = { 1: database, 2: name };
      return client(signal, (invoke) =>
        invoke(GET_TABLE_REQ, { 1: { ...wanted, 3: CAPABILITIES } }).catch(
          beforeHive23(() => invoke(GET_TABLE, wanted)),
        ),
      );
    },
  };
}

/** Since Hive 3, `@other#sales` is a database in another of the metastore's catalogs. */
const namesCatalog = (database: string): boolean => database.startsWith("@");

/** Hive 2.3 added the `_req` methods, and Hive 4 dropped the ones that they replace. */
function beforeHive23<T>(olderCall: () => Promise<T>): (error: unknown) => Promise<T> {
  return (error) => (error instanceof UnknownMethod ? olderCall() : Promise.reject(error));
}
