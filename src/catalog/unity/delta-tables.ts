import { z } from "zod";
import type { Call } from "../../caller.js";
import type { RestCatalogConfig } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { VendedCredentials } from "../../storage/provider.js";
import type { Stores } from "../../storage/stores.js";
import type { Table } from "../../table/table.js";
import type { Api } from "../rest/api.js";
import { deltaTableAt } from "../rest/delta-table.js";
import { bodyOf, properties } from "../rest/replies.js";
import type { TableInfo } from "./tables.js";

const temporaryCredentials = z.object({
  aws_temp_credentials: properties,
  r2_temp_credentials: properties,
  azure_user_delegation_sas: properties,
  gcp_oauth_token: properties,
  expiration_time: z.unknown().optional(),
});

/** A Delta table of Unity's, read with the keys that Unity gives this identity for it. */
export async function loadDeltaTable(
  info: TableInfo,
  api: Api,
  { uri, accessDelegation }: RestCatalogConfig,
  stores: Stores,
  call: Call,
): Promise<Table> {
  if (info.row_filter || info.columns?.some(({ mask }) => mask)) {
    const text = "Unity Catalog puts a row filter or column masks on it, which only Databricks can apply.";
    throw new LakehouseError("UNSUPPORTED", text);
  }

  async function vend(): Promise<VendedCredentials> {
    const { connection } = api;
    const url = new URL(`${uri}/api/2.1/unity-catalog/temporary-table-credentials`);
    const json = { table_id: info.table_id, operation: "READ" };
    const reply = await connection.send({ url, headers: connection.identity.headers, json }, call.signal);
    if ([400, 403, 404].includes(reply.status)) {
      const text =
        "The catalog gives you no keys for its files. Ask for SELECT there, and on Databricks EXTERNAL USE SCHEMA.";
      throw new LakehouseError("DENIED", text, { cause: reply.reason });
    }
    if (reply.status !== 200) throw connection.unexpected(reply);
    const given = bodyOf(connection.peer, reply, temporaryCredentials);
    const s3 = { ...given.r2_temp_credentials, ...given.aws_temp_credentials };
    const named = Object.entries({
      "s3.access-key-id": s3.access_key_id,
      "s3.secret-access-key": s3.secret_access_key,
      "s3.session-token": s3.session_token,
      "adls.sas-token": given.azure_user_delegation_sas.sas_token,
      "gcs.oauth2.token": given.gcp_oauth_token.oauth_token,
    });
    return {
      properties: Object.fromEntries(named.flatMap(([name, value]) => (value ? [[name, value]] : []))),
      expiresAtMs: Number(given.expiration_time) || undefined,
    };
  }

  return deltaTableAt(info.storage_location ?? "", api, stores, call, accessDelegation === "none" ? undefined : vend);
}
