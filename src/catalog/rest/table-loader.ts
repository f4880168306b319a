import { LRUCache } from "lru-cache";
import { z } from "zod";
import { LakehouseError } from "../../errors.js";
import type { Stores } from "../../storage/stores.js";
import type { Table } from "../../table/table.js";
import { isObject } from "../../table-formats/iceberg/spec/json.js";
import { tableMetadataFrom } from "../../table-formats/iceberg/spec/metadata.js";
import type { IcebergMetadata } from "../../table-formats/iceberg/spec/table-metadata.js";
import { icebergView } from "../../table-formats/iceberg/view.js";
import type { Api } from "./api.js";
import type { CatalogReply } from "./connection.js";
import type { HttpReply } from "./http.js";
import { DELEGATION_HEADER } from "./identity.js";
import { lacks, type TableKind, tablesIn } from "./listing.js";
import { bodyOf, orElse, properties } from "./replies.js";
import { credentialsIn, goodUntilMs, type StorageAccess } from "./vended.js";

export interface TableIdentifier {
  readonly namespace: readonly string[];
  readonly table: string;
}

export interface TableReply extends StorageAccess {
  readonly metadata: IcebergMetadata;
  /** What the catalog wants sent with each request to its signer. */
  readonly signing?: z.infer<typeof loadTableResult>["remote-signing-config"];
}

/** Why a catalog gave no table. */
export interface Refusal {
  /**
   * `cannot-vend`: the caller may read the table, but the catalog has no means to issue credentials.
   * `no-delegation`: it will not delegate, and has not said whether the caller may read.
   */
  readonly refused: "missing" | "forbidden" | "not-iceberg" | "cannot-vend" | "no-delegation";
  readonly reason?: Error;
}

/** `new-keys` is `data` without the ETag, since a 304 brings no credentials. */
type Purpose = "metadata" | "data" | "new-keys";

const MAX_REMEMBERED_BYTES = 64 * 1024 * 1024;
const MIN_KEY_LIFE_MS = 5 * 60_000;
/** Polaris, with `stsUnavailable`. It says so only after it has checked the privilege. */
const CANNOT_VEND = /vending was requested .* no credentials are available/i;
/** The 403 of Polaris up to 1.4 and of Snowflake Open Catalog, for an external catalog. No grant would help. */
const DELEGATION_OFF = /access delegation is not (enabled|supported)/i;
/** Databricks answers 400 for a Delta table or a view, and Glue 404 for a Hive table. */
const NOT_ICEBERG = /NoSuchIcebergTableException|not an iceberg (compatible )?table/i;
/** How catalogs decline a kind of delegation that they lack. */
const DECLINED = [400, 406, 422, 501];

/** Loads tables. The catalog is asked every time; an ETag only spares it the body, and us the parsing. */
export class TableLoader {
  readonly #remembered = new LRUCache<string, { readonly etag: string; readonly table: TableReply }>({
    maxSize: MAX_REMEMBERED_BYTES,
  });

  constructor(private readonly stores: Stores) {}

  async load(api: Api, name: TableIdentifier, purpose: Purpose, signal: AbortSignal): Promise<TableReply | Refusal> {
    const delegated = purpose !== "metadata";
    const key = JSON.stringify([api.connection.identity.key, api.properties.prefix, name, delegated]);
    const last = purpose === "new-keys" ? undefined : this.#remembered.get(key);
    const credentials = last ? credentialsIn(last.table, this.stores.providerOf(last.table.location)) : [];
    // A catalog with a route for keys may load a table without them, so its 304 does not say that ours are still granted.
    const mayBeWithdrawn = delegated && credentials.length > 0 && api.offers("loadCredentials");
    const usable = !mayBeWithdrawn && goodUntilMs(credentials) > Date.now() + MIN_KEY_LIFE_MS ? last : undefined;

    const headers: Record<string, string> = {};
    if (delegated) headers[DELEGATION_HEADER] = api.config.accessDelegation;
    if (usable) headers["if-none-match"] = usable.etag;
    const reply = await api.get(routeTo(api, name, "tables"), { headers }, signal);
    if (reply.status === 304 && usable) return usable.table;

    this.#remembered.delete(key);
    if (reply.status !== 200) {
      const refused = (delegated && delegationRefusalOf(reply)) || (await refusalOf(api, name, reply, signal));
      return { refused, reason: reply.reason };
    }
    const table = tableReplyFrom(api, reply);
    const etag = reply.headers.get("etag");
    if (etag) this.#remembered.set(key, { etag, table }, { size: reply.text.length });
    return table;
  }
}

export async function mayHaveTable(api: Api, name: TableIdentifier, signal: AbortSignal): Promise<boolean> {
  // Not HEAD: some servers lack it, and without a body a proxy's 403 looks like the catalog's.
  const reply = await api.get(routeTo(api, name, "tables"), { query: { snapshots: "refs" } }, signal);
  if (reply.status === 200 || (await refusalOf(api, name, reply, signal)) !== "missing") return true;
  return api.offers("loadView") && [200, 403].includes((await api.get(routeTo(api, name, "views"), {}, signal)).status);
}

export async function loadView(api: Api, name: TableIdentifier, signal: AbortSignal): Promise<Table | undefined> {
  if (!api.offers("loadView")) return undefined;
  const reply = await api.get(routeTo(api, name, "views"), {}, signal);
  if (reply.status !== 200) return undefined;
  return icebergView(bodyOf(api.connection.peer, reply, z.object({ metadata: z.custom(isObject) })).metadata);
}

export function routeTo(api: Api, { namespace, table }: TableIdentifier, kind: TableKind): string[] {
  return ["namespaces", api.joined(namespace), kind, table];
}

/** The catalog's route for credentials alone. Undefined when it refuses, and empty when it has none to give. */
export async function loadCredentials(api: Api, name: TableIdentifier, signal: AbortSignal) {
  const headers = { [DELEGATION_HEADER]: "vended-credentials" };
  const reply = await api.get([...routeTo(api, name, "tables"), "credentials"], { headers }, signal);
  if (reply.status !== 200) return delegationRefusalOf(reply) === "cannot-vend" ? [] : undefined;
  const result = z.object({ "storage-credentials": storageCredentials });
  return bodyOf(api.connection.peer, reply, result)["storage-credentials"];
}

function delegationRefusalOf({ status, reason }: CatalogReply): Refusal["refused"] | undefined {
  const said = reason?.message ?? "";
  if (status === 400 && CANNOT_VEND.test(said)) return "cannot-vend";
  const declines = status === 403 ? DELEGATION_OFF.test(said) : DECLINED.includes(status) && !NOT_ICEBERG.test(said);
  return declines ? "no-delegation" : undefined;
}

async function refusalOf(
  api: Api,
  name: TableIdentifier,
  reply: CatalogReply,
  signal: AbortSignal,
): Promise<Refusal["refused"]> {
  const { status } = reply;
  if (status === 403) return "forbidden";
  const isOtherFormat = [400, 404].includes(status) && NOT_ICEBERG.test(reply.reason?.message ?? "");
  if (status === 404 && !isOtherFormat) return "missing";
  // A catalog with rules for names may call one that breaks them a bad request.
  if ((status === 400 || isOtherFormat) && lacks(await tablesIn(api, name.namespace, "tables", signal), name.table)) {
    return "missing";
  }
  if (isOtherFormat) return "not-iceberg";
  throw api.connection.unexpected(reply);
}

const storageCredentials = orElse(z.array(z.object({ prefix: z.string(), config: properties })), []);

const loadTableResult = z.object({
  metadata: z.custom(isObject),
  config: properties,
  "storage-credentials": storageCredentials,
  "remote-signing-config": z
    .object({ properties: z.unknown().optional(), headers: orElse(z.record(z.string(), z.array(z.string())), {}) })
    .nullish(),
  "read-restrictions": z.unknown().optional(),
});

/** Refuses a table with restrictions that the client must enforce, as we do not. Even describing it could leak. */
function tableReplyFrom(api: Api, reply: HttpReply): TableReply {
  const body = bodyOf(api.connection.peer, reply, loadTableResult);
  if (restricts(body["read-restrictions"])) {
    throw unsupported("attaches read-restrictions (a row filter or column masks) to this table");
  }
  const mode = body.config["scan-planning-mode"] ?? api.properties["scan-planning-mode"] ?? "client";
  if (mode.toLowerCase() !== "client") throw unsupported("requires scan-planning-mode: server for this table");
  const metadata = tableMetadataFrom(body.metadata);
  const { config, "storage-credentials": credentials, "remote-signing-config": signing } = body;
  return { metadata, location: metadata.location, config, credentials, signing };
}

/** A member that we do not know restricts too, unless it is empty. */
function restricts(restrictions: unknown): boolean {
  if (!isObject(restrictions)) return !isEmpty(restrictions);
  return Object.entries(restrictions).some(
    ([name, value]) => !isEmpty(value) && !(name === "required-row-filter" && isAlwaysTrue(value)),
  );
}

function isEmpty(json: unknown): boolean {
  return json === undefined || json === null || (Array.isArray(json) && json.length === 0);
}

function isAlwaysTrue(predicate: unknown): boolean {
  return predicate === true || (isObject(predicate) && predicate.type === "true");
}

function unsupported(what: string): LakehouseError {
  return new LakehouseError("UNSUPPORTED", `The catalog ${what}, which is not supported. Use an engine that obeys it.`);
}
