import { z } from "zod";
import type { Call } from "../../caller.js";
import { LakehouseError } from "../../errors.js";
import type { Stores } from "../../storage/stores.js";
import type { Table } from "../../table/table.js";
import type { Api } from "./api.js";
import { deltaTableAt } from "./delta-table.js";
import { bodyOf, properties } from "./replies.js";
import { routeTo, type TableIdentifier } from "./table-loader.js";

const result = z.object({ table: z.object({ format: z.string(), "base-location": z.string().nullish(), properties }) });

/** One of Polaris's generic tables, which are those of any format but Iceberg. */
export async function loadGenericTable(
  api: Api,
  name: TableIdentifier,
  stores: Stores,
  call: Call,
): Promise<Table | undefined> {
  const found = await genericTable(api, name, call.signal);
  if (typeof found === "string") return undefined;
  if (found.format.toLowerCase() !== "delta") {
    const text = "It is a generic table in a format that cannot be read. Only Iceberg and Delta tables can.";
    throw new LakehouseError("UNSUPPORTED", text, { cause: found.format, reason: "not-iceberg" });
  }
  // Loading takes only the right to see its properties, so it says nothing of who may read its rows.
  if (api.config.identity !== "shared" || api.config.accessDelegation === "remote-signing") {
    const text =
      "The catalog vends no keys for a generic table, so it can be read only with the server's own, under identity: shared.";
    throw new LakehouseError("DENIED", text);
  }
  // Polaris's first Spark client kept the location among the properties.
  return deltaTableAt(
    found["base-location"] ?? found.properties.location ?? found.properties.path ?? "",
    api,
    stores,
    call,
  );
}

export async function genericTable(api: Api, name: TableIdentifier, signal: AbortSignal) {
  if (!api.offersGenericTables) return "missing";
  const reply = await api.get(routeTo(api, name, "generic-tables"), {}, signal);
  if (reply.status === 200) return bodyOf(api.connection.peer, reply, result).table;
  if (reply.status === 403) return "forbidden";
  if ([400, 404, 406].includes(reply.status)) return "missing";
  throw api.connection.unexpected(reply);
}
