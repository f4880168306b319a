import { GetDatabaseCommand, GetDatabasesCommand, GetTableCommand, GetTablesCommand } from "@aws-sdk/client-glue";
import { z } from "zod";
import type { GlueCatalogConfig } from "../../config/config.js";
import type { Stores } from "../../storage/stores.js";
import type { Catalog } from "../catalog.js";
import type { MetadataCache } from "../metadata-cache.js";
import { type Metastore, type MetastoreTable, metastoreCatalog } from "../metastore.js";
import { type Client, glueClient } from "./client.js";

const database = z.object({ Name: z.string() }).transform(({ Name }) => Name);
const table = z
  .object({
    Name: z.string(),
    DatabaseName: z.string().default(""),
    TableType: z.string().optional(),
    Parameters: z.record(z.string(), z.string().optional()).default({}),
    StorageDescriptor: z
      .object({
        Location: z.string().optional(),
        SerdeInfo: z.object({ Parameters: z.object({ path: z.string().optional() }).optional() }).optional(),
      })
      .optional(),
  })
  .transform(
    (entry): MetastoreTable => ({
      database: entry.DatabaseName,
      name: entry.Name,
      type: entry.TableType,
      parameters: entry.Parameters,
      location: entry.StorageDescriptor?.Location,
      path: entry.StorageDescriptor?.SerdeInfo?.Parameters?.path,
    }),
  );

const NextToken = z.string().optional();
const DATABASES = z.object({ DatabaseList: z.array(database), NextToken });
const TABLES = z.object({ TableList: z.array(table), NextToken });
const DATABASE = z.object({ Database: database });
const TABLE = z.object({ Table: table });

/** Glue's largest. */
const MaxResults = 100;

/** The AWS Glue Data Catalog, through its own API. */
export async function glueCatalog(config: GlueCatalogConfig, stores: Stores, cache: MetadataCache): Promise<Catalog> {
  return metastoreCatalog(glueMetastore(await glueClient(config), config.properties["glue.id"]), config, stores, cache);
}

function glueMetastore({ send, unavailable }: Client, CatalogId: string | undefined): Metastore {
  /** Undefined when what is listed does not exist. A page may be empty and still have a next one. */
  async function pages<Page extends { NextToken?: string }>(fetch: (token?: string) => Promise<Page | undefined>) {
    const all: Page[] = [];
    const tokens = new Set<string>();
    for (let token: string | undefined; ; tokens.add(token)) {
      const page = await fetch(token);
      if (!page) return undefined;
      all.push(page);
      token = page.NextToken;
      if (!token) return all;
      if (tokens.has(token)) throw unavailable("sent the same page of a listing twice");
    }
  }

  return {
    async databases(signal) {
      const all = await pages((NextToken) => {
        const command = new GetDatabasesCommand({ CatalogId, MaxResults, NextToken });
        return send(DATABASES, signal, (sdk, options) => sdk.send(command, options));
      });
      if (!all) throw unavailable("has no such catalog. Check glue.id");
      return all.flatMap((page) => page.DatabaseList);
    },

    async database(Name, signal) {
      const command = new GetDatabaseCommand({ CatalogId, Name });
      return (await send(DATABASE, signal, (sdk, options) => sdk.send(command, options)))?.Database;
    },

    async tables(DatabaseName, signal) {
      const all = await pages((NextToken) => {
        const command = new GetTablesCommand({ CatalogId, DatabaseName, MaxResults, NextToken });
        return send(TABLES, signal, (sdk, options) => sdk.send(command, options));
      });
      return all?.flatMap((page) => page.TableList) ?? [];
    },

    async table(DatabaseName, Name, signal) {
      const command = new GetTableCommand({ CatalogId, DatabaseName, Name });
      return (await send(TABLE, signal, (sdk, options) => sdk.send(command, options)))?.Table;
    },
  };
}
