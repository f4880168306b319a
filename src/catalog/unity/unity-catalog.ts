import type { Call } from "../../caller.js";
import type { RestCatalogConfig } from "../../config/config.js";
import { hasCode, LakehouseError } from "../../errors.js";
import type { Stores } from "../../storage/stores.js";
import type { Catalog } from "../catalog.js";
import { HTTP_LIMITS } from "../rest/http.js";
import { Renewable } from "../rest/renewable.js";
import { type RestCatalog, restCatalog } from "../rest/rest-catalog.js";
import { loadDeltaTable } from "./delta-tables.js";
import { type Edition, editionOf, OPEN_SOURCE, restConfigOf, unityIdentity } from "./edition.js";
import { type TableInfo, tablesApi } from "./tables.js";

/** A proxy may have answered in the server's place, so what it said must not hold for ever. */
const EDITION_GOOD_FOR_MS = 60_000;

/**
 * One catalog of Unity Catalog, whose namespaces are its schemas. Tables are read through its Iceberg REST endpoint, and
 * Unity's own API gives the Delta tables that the endpoint leaves out.
 */
export function unityCatalog(config: RestCatalogConfig, stores: Stores, limits = HTTP_LIMITS): Catalog {
  const peer = { label: `Catalog "${config.name}"`, limits };
  const editions = new Renewable(async (signal) => ({
    value: await editionOf(peer, config, signal),
    goodForMs: EDITION_GOOD_FOR_MS,
  }));
  const endpoints = new Map<Edition, RestCatalog>();

  async function connect(call: Call) {
    const edition = await editions.get(call.signal);
    const iceberg =
      endpoints.get(edition) ??
      restCatalog(restConfigOf(config, edition), stores, limits, (caller) =>
        unityIdentity(peer, config, edition, caller),
      );
    endpoints.set(edition, iceberg);
    return { edition, iceberg, tables: async () => tablesApi(await iceberg.apiFor(call), config, call.signal) };
  }

  return {
    name: config.name,

    async list(namespace, call) {
      const [schema, ...deeper] = namespace;
      if (deeper.length > 0) return "missing";
      const { edition, iceberg, tables } = await connect(call);
      // Databricks' Iceberg endpoint lists every format already.
      if (schema === undefined || edition !== OPEN_SOURCE) return iceberg.list(namespace, call);
      return (await tables()).list(schema);
    },

    async load([schema, ...deeper], name, call) {
      if (schema === undefined || deeper.length > 0) return undefined;
      const { iceberg, tables } = await connect(call);
      let refusal: unknown;
      try {
        const table = await iceberg.load([schema], name, call);
        if (table) return table;
      } catch (error) {
        if (!hasCode(error, "UNSUPPORTED")) throw error;
        refusal = error;
      }
      const info = await (await tables()).get(schema, name);
      // What the endpoint refuses for its restrictions must not be read another way.
      const isPlain = !refusal || (hasCode(refusal, "UNSUPPORTED") && refusal.reason === "not-iceberg");
      if (isPlain && info?.data_source_format === "DELTA" && !info.table_type?.endsWith("VIEW")) {
        return loadDeltaTable(info, await iceberg.apiFor(call), config, stores, call);
      }
      refusal = formatRefusal(info) ?? refusal;
      if (refusal) throw refusal;
      return undefined;
    },

    async mayHaveTable([schema, ...deeper], name, call) {
      if (schema === undefined || deeper.length > 0) return false;
      const { iceberg, tables } = await connect(call);
      return (await iceberg.mayHaveTable?.([schema], name, call)) || !!(await (await tables()).get(schema, name));
    },
  };
}

/** Undefined for a table in a format that can be read. */
function formatRefusal(info: TableInfo | undefined): LakehouseError | undefined {
  if (!info) return undefined;
  const { table_type: type, data_source_format: format } = info;
  if (format === "ICEBERG") return undefined;
  const refuse = (message: string) => new LakehouseError("UNSUPPORTED", message, { reason: "not-iceberg" });
  if (type?.endsWith("VIEW"))
    return refuse("It is a Unity Catalog view, which cannot be read. Query the tables behind it.");
  if (format === "DELTA") return undefined;
  return refuse(`Its format is ${format ?? "not stated"}, and only Iceberg and Delta tables can be read.`);
}
