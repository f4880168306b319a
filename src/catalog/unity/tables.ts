import { z } from "zod";
import type { RestCatalogConfig } from "../../config/config.js";
import type { Listing } from "../catalog.js";
import type { Api } from "../rest/api.js";
import { unavailable } from "../rest/http.js";
import { bodyOf, orElse } from "../rest/replies.js";

const MAX_PAGES = 10_000;

const text = z.string().nullish();
const tableInfo = z.object({
  name: text,
  schema_name: text,
  table_id: text,
  table_type: text,
  data_source_format: text,
  storage_location: text,
  row_filter: z.unknown().optional(),
  columns: z.array(z.object({ mask: z.unknown().optional() })).nullish(),
});
const page = z.object({
  tables: orElse(z.array(z.object({ name: z.string() })), []),
  next_page_token: z.string().nullish(),
});

export type TableInfo = z.infer<typeof tableInfo>;

/** Unity's own Tables API, which knows tables of every format. It is asked as the same identity as `api`. */
export function tablesApi(api: Api, { uri, warehouse = "" }: RestCatalogConfig, signal: AbortSignal) {
  const { connection } = api;
  const get = (rest: string) =>
    connection.get(new URL(`${uri}/api/2.1/unity-catalog/tables${rest}`), connection.identity.headers, signal);

  return {
    async list(schema: string): Promise<Listing | "missing" | "forbidden"> {
      if (!api.canAddress([schema]) || schema.includes(".")) return "missing";
      const query = new URLSearchParams({ catalog_name: warehouse, schema_name: schema });
      const names = new Set<string>();
      const tokens = new Set<string>();
      for (;;) {
        const reply = await get(`?${query}&omit_columns=true&omit_properties=true`);
        if (reply.status === 403) return "forbidden";
        if (reply.status === 404) return "missing";
        if (reply.status !== 200) throw connection.unexpected(reply);
        const { tables, next_page_token: token } = bodyOf(connection.peer, reply, page);
        for (const { name } of tables) names.add(name);
        // A page may be empty and still not the last, since grants are applied after paging.
        if (!token) return { namespaces: [], tables: [...names].sort() };
        if (tokens.has(token) || tokens.size >= MAX_PAGES) {
          throw unavailable(connection.peer, "sent a listing whose pages never end");
        }
        tokens.add(token);
        query.set("page_token", token);
      }
    },

    /** Undefined both for no such table and for one that Unity keeps from this identity. */
    async get(schema: string, table: string): Promise<TableInfo | undefined> {
      if (!api.canAddress([schema], table)) return undefined;
      const reply = await get(`/${encodeURIComponent(`${warehouse}.${schema}.${table}`)}`);
      if (reply.status === 200) {
        const info = bodyOf(connection.peer, reply, tableInfo);
        // Policies go by name, so a table must not be reachable under a spelling that Unity merely forgives.
        const found = `${info.schema_name ?? schema}/${info.name ?? table}`;
        return found.toLowerCase() === `${schema}/${table}`.toLowerCase() ? info : undefined;
      }
      if ([400, 403, 404].includes(reply.status)) return undefined;
      throw connection.unexpected(reply);
    },
  };
}
