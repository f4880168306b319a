import { z } from "zod";
import type { RestCatalogConfig } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { Properties } from "../../storage/provider.js";
import type { CatalogReply, Connection } from "./connection.js";
import { type HttpRequest, unavailable } from "./http.js";
import { headersIn } from "./identity.js";
import { bodyOf, properties, withRegion } from "./replies.js";

const UNIT_SEPARATOR = "\x1f";

const ENDPOINTS = {
  listNamespaces: "GET /v1/{prefix}/namespaces",
  listTables: "GET /v1/{prefix}/namespaces/{namespace}/tables",
  listViews: "GET /v1/{prefix}/namespaces/{namespace}/views",
  loadView: "GET /v1/{prefix}/namespaces/{namespace}/views/{view}",
  loadCredentials: "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials",
  sign: "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/sign",
};

const serverConfig = z.object({
  defaults: properties,
  overrides: properties,
  endpoints: z.array(z.string()).nullish(),
});

/** A catalog's routes, as its `/v1/config` describes them to one identity. */
export class Api {
  /** The server's defaults, then our settings, then its overrides. */
  readonly properties: Properties;
  /** The address before `/v1`. */
  readonly root: string;
  readonly headers: HttpRequest["headers"];
  /** Polaris lists its tables of other formats apart, on routes of its own. */
  readonly offersGenericTables: boolean;
  readonly #prefix: string;
  readonly #separator: string;
  readonly #endpoints: readonly string[];

  private constructor(
    readonly connection: Connection,
    readonly config: RestCatalogConfig,
    { defaults, overrides, endpoints }: z.infer<typeof serverConfig>,
  ) {
    this.properties = { ...defaults, ...withRegion(config.properties), ...overrides };
    // A prefix may hold slashes, and comes encoded already.
    const prefix = this.properties.prefix?.replace(/^\/+|\/+$/g, "");
    this.root = rootOf(config.uri, overrides.uri);
    this.#prefix = prefix ? `/${prefix}` : "";
    this.offersGenericTables = endpoints?.some((endpoint) => /^GET .*\/generic-tables$/.test(endpoint)) ?? false;
    this.#separator =
      new URLSearchParams(`s=${this.properties["namespace-separator"] ?? ""}`).get("s") || UNIT_SEPARATOR;
    this.headers = headersIn(this.properties, connection.identity.isPersonal);
    const views =
      this.properties["view-endpoints-supported"]?.toLowerCase() === "true"
        ? [ENDPOINTS.listViews, ENDPOINTS.loadView]
        : [];
    this.#endpoints = endpoints?.length ? endpoints : [ENDPOINTS.listNamespaces, ENDPOINTS.listTables, ...views];
  }

  static async discover(connection: Connection, config: RestCatalogConfig, signal: AbortSignal): Promise<Api> {
    const { peer, identity } = connection;
    const url = urlOf(`${rootOf(config.uri)}/v1/config`, { warehouse: config.warehouse });
    const reply = await connection.get(url, identity.headers, signal);
    if (reply.status === 200) return new Api(connection, config, bodyOf(peer, reply, serverConfig));
    if (reply.status === 403 && identity.isPersonal) {
      throw new LakehouseError("DENIED", `${peer.label} does not let you in. Ask for a grant there.`, {
        cause: reply.reason,
      });
    }
    const advice = "Check its uri, warehouse and credentials in the server's settings";
    throw unavailable(peer, `did not give its configuration (HTTP ${reply.status}). ${advice}`, reply.reason?.message);
  }

  offers(endpoint: keyof typeof ENDPOINTS): boolean {
    return this.#endpoints.includes(ENDPOINTS[endpoint]);
  }

  /** False for names that, put in a URL, would lead to another route or another namespace. */
  canAddress(namespace: readonly string[], table?: string): boolean {
    const isSound = (name: string) => !/^\.*$|\p{Cs}/u.test(name);
    const isOneLevel = (name: string) => !name.includes(this.#separator) && !name.includes(UNIT_SEPARATOR);
    return namespace.every((name) => isSound(name) && isOneLevel(name)) && (table === undefined || isSound(table));
  }

  joined(namespace: readonly string[]): string {
    return namespace.join(this.#separator);
  }

  get(
    segments: readonly string[],
    { query, headers }: { query?: Readonly<Record<string, string | undefined>>; headers?: HttpRequest["headers"] },
    signal: AbortSignal,
  ): Promise<CatalogReply> {
    return this.connection.get(this.urlOf(segments, query), { ...this.headers, ...headers }, signal);
  }

  urlOf(segments: readonly string[], query?: Readonly<Record<string, string | undefined>>): URL {
    const base = `${this.root}${segments[2] === "generic-tables" ? "/polaris" : ""}/v1${this.#prefix}`;
    return urlOf([base, ...segments.map(encodeURIComponent)].join("/"), query);
  }
}

/** A server may move us to another of its own paths, but never to another host: our credentials would go along. */
function rootOf(configured: string, override = ""): string {
  const isOwn = URL.canParse(override) && new URL(override).origin === new URL(configured).origin;
  return (isOwn ? override : configured).replace(/\/+$/, "");
}

/** Not URLSearchParams: it writes a space as `+`, which SigV4 and some servers read as a plus. */
function urlOf(path: string, query: Readonly<Record<string, string | undefined>> = {}): URL {
  const url = new URL(path);
  url.search = Object.entries(query)
    .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
    .join("&");
  return url;
}
