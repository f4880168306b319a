import { LRUCache } from "lru-cache";
import type { Call, Caller } from "../../caller.js";
import type { RestCatalogConfig } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { Stores } from "../../storage/stores.js";
import type { Table } from "../../table/table.js";
import { IcebergTable } from "../../table-formats/iceberg/table.js";
import type { Catalog } from "../catalog.js";
import { Api } from "./api.js";
import { Connection } from "./connection.js";
import { genericTable, loadGenericTable } from "./generic-tables.js";
import { HTTP_LIMITS } from "./http.js";
import { identityOf, signsRequests } from "./identity.js";
import { isCanonicalName, listNamespace } from "./listing.js";
import { Renewable } from "./renewable.js";
import type { Signer } from "./sigv4.js";
import { loadView, mayHaveTable, type TableIdentifier, TableLoader } from "./table-loader.js";
import { filesOf } from "./table-storage.js";

const MAX_IDENTITIES = 1000;
const CONFIG_GOOD_FOR_MS = 5 * 60_000;

export interface RestCatalog extends Catalog {
  apiFor(call: Call): Promise<Api>;
}

/**
 * An Iceberg REST catalog. Only tokens and the server's configuration are reused without asking the catalog again, so a
 * grant that is revoked there is gone here on the next call.
 */
export function restCatalog(
  config: RestCatalogConfig,
  stores: Stores,
  limits = HTTP_LIMITS,
  identify = (caller: Caller) => identityOf(config, caller),
): RestCatalog {
  const peer = { label: `Catalog "${config.name}"`, limits };
  const apis = new LRUCache<string, Renewable<Api>>({ max: MAX_IDENTITIES });
  const loader = new TableLoader(stores);

  let signer: Promise<Signer> | undefined;
  const sign: Signer = async (request, signal) => {
    signer ??= import("./sigv4.js").then(({ sigV4Signer }) => sigV4Signer(peer, config.properties));
    return (await signer)(request, signal);
  };

  function apiFor({ caller, signal }: Call): Promise<Api> {
    const identity = identify(caller);
    let api = apis.get(identity.key);
    if (!api) {
      const connection = new Connection(peer, identity, signsRequests(config) ? sign : undefined);
      api = new Renewable(async (until) => ({
        value: await Api.discover(connection, config, until),
        goodForMs: CONFIG_GOOD_FOR_MS,
      }));
      apis.set(identity.key, api);
    }
    return api.get(signal);
  }

  async function load(api: Api, name: TableIdentifier, call: Call): Promise<Table | undefined> {
    const { signal } = call;
    // Only a load with delegation checks the right to the data. Its refusal is final, whatever keys the server holds.
    const first = await loader.load(api, name, config.accessDelegation === "none" ? "metadata" : "data", signal);
    const refusal = "refused" in first && config.accessDelegation !== "none" ? first : undefined;
    const needsPlainLoad = refusal && refusal.refused !== "missing" && refusal.refused !== "not-iceberg";
    const reply = needsPlainLoad ? await loader.load(api, name, "metadata", signal) : first;
    if ("refused" in reply) {
      const generic = reply.refused === "missing" && (await loadGenericTable(api, name, stores, call));
      if (generic) return generic;
      const view = reply.refused === "forbidden" ? undefined : await loadView(api, name, signal);
      if (view || reply.refused !== "not-iceberg") return view;
      const text = "The catalog lists it, but not as an Iceberg table, so it cannot be read here.";
      throw new LakehouseError("UNSUPPORTED", text, { cause: reply.reason, reason: "not-iceberg" });
    }

    const { metadata } = reply;
    async function reload() {
      const again = await loader.load(api, name, "new-keys", signal);
      return "refused" in again || again.metadata.uuid !== metadata.uuid ? undefined : again;
    }
    const files = await filesOf({ api, name, reply, refusal, reload }, stores, call);
    return files instanceof Error
      ? new IcebergTable(metadata, undefined, undefined, files)
      : new IcebergTable(metadata, files);
  }

  return {
    name: config.name,
    apiFor,

    list: async (namespace, call) => listNamespace(await apiFor(call), namespace, call.signal),

    async load(namespace, table, call) {
      const api = await apiFor(call);
      if (namespace.length === 0 || !api.canAddress(namespace, table)) return undefined;
      if (!(await isCanonicalName(api, namespace, table, call.signal))) return undefined;
      return load(api, { namespace, table }, call);
    },

    async mayHaveTable(namespace, table, call) {
      const api = await apiFor(call);
      if (namespace.length === 0 || !api.canAddress(namespace, table)) return false;
      const name = { namespace, table };
      return (await mayHaveTable(api, name, call.signal)) || (await genericTable(api, name, call.signal)) !== "missing";
    },
  };
}
