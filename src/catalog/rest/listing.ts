import { z } from "zod";
import type { Listing } from "../catalog.js";
import type { Api } from "./api.js";
import { unavailable } from "./http.js";
import { bodyOf, orElse } from "./replies.js";

type ListingRefusal = "missing" | "forbidden";
export type TableKind = "tables" | "views" | "generic-tables";
type ListedNames = readonly string[] | ListingRefusal;

const MAX_PAGES = 10_000;
const MAX_ENTRIES = 1_000_000;
/** How catalogs decline a route that they lack, or a name that they could never hold, such as a nested one. */
const DECLINED = [400, 405, 406, 501];

const page = z.object({
  "next-page-token": z.string().nullish(),
  namespaces: orElse(z.array(z.array(z.string())), []),
  identifiers: orElse(z.array(z.object({ name: z.string() })), []),
});

/** Names only: no table's metadata is loaded. */
export async function listNamespace(
  api: Api,
  namespace: readonly string[],
  signal: AbortSignal,
): Promise<Listing | ListingRefusal> {
  if (!api.canAddress(namespace)) return "missing";
  if (namespace.length === 0) {
    const namespaces = await namespacesIn(api, namespace, signal);
    if (namespaces === "missing") throw unavailable(api.connection.peer, "has no such warehouse or prefix (HTTP 404)");
    return namespaces === "forbidden" ? namespaces : { namespaces, tables: [] };
  }

  const [namespaces, tables, views, generic] = await Promise.all([
    namespacesIn(api, namespace, signal),
    tablesIn(api, namespace, "tables", signal),
    api.offers("listViews") ? tablesIn(api, namespace, "views", signal) : [],
    api.offersGenericTables ? tablesIn(api, namespace, "generic-tables", signal) : [],
  ]);
  const found = (names: ListedNames) => (typeof names === "string" ? [] : names);
  // A namespace may exist only as a prefix of deeper ones.
  if (typeof tables === "string" && found(namespaces).length === 0) return tables;
  const listing = {
    namespaces: found(namespaces),
    tables: distinct([tables, views, generic].flatMap(found)),
    ...(found(views).length > 0 && { views: found(views) }),
  };
  return tables === "forbidden" || namespaces === "forbidden" ? { ...listing, partial: true } : listing;
}

export async function namespacesIn(api: Api, parent: readonly string[], signal: AbortSignal): Promise<ListedNames> {
  if (!api.offers("listNamespaces")) return "forbidden";
  const isRoot = parent.length === 0;
  const query = { parent: isRoot ? undefined : api.joined(parent) };
  // Some servers ignore `parent`. Keeping only what lies below it is what makes a walk end.
  const children = ({ namespaces }: z.infer<typeof page>) =>
    namespaces.flatMap((levels) => (parent.every((name, at) => levels[at] === name) && levels[parent.length]) || []);
  const ifDeclined = async () => (isRoot ? undefined : []);
  return allPages(api, { route: ["namespaces"], query, names: children, ifDeclined }, signal);
}

export async function tablesIn(
  api: Api,
  namespace: readonly string[],
  kind: TableKind,
  signal: AbortSignal,
): Promise<ListedNames> {
  if (kind === "tables" && !api.offers("listTables")) return "forbidden";
  const route = ["namespaces", api.joined(namespace), kind];
  const names = ({ identifiers }: z.infer<typeof page>) => identifiers.map(({ name }) => name);
  const ifDeclined = async () => {
    if (kind !== "tables") return [];
    return (await isUnlisted(api, namespace, signal)) ? "missing" : undefined;
  };
  return allPages(api, { route, names, ifDeclined }, signal);
}

/** True when the listings above a namespace show that it is not there. */
async function isUnlisted(api: Api, namespace: readonly string[], signal: AbortSignal): Promise<boolean> {
  for (const [depth, name] of namespace.entries()) {
    if (lacks(await namespacesIn(api, namespace.slice(0, depth), signal), name)) return true;
  }
  return false;
}

/** A listing that is forbidden proves nothing. */
export function lacks(listed: ListedNames, name: string): boolean {
  return listed === "missing" || (listed !== "forbidden" && !listed.includes(name));
}

interface PagedList {
  readonly route: readonly string[];
  readonly query?: Readonly<Record<string, string | undefined>>;
  /** What it means when the server declines the request; undefined when that is a fault. */
  ifDeclined(): Promise<ListedNames | undefined>;
  names(body: z.infer<typeof page>): readonly string[];
}

async function allPages(api: Api, list: PagedList, signal: AbortSignal): Promise<ListedNames> {
  const { connection } = api;
  const pageSize = api.properties["rest-page-size"];
  const names: string[] = [];
  const tokens = new Set<string>();
  // An empty token invites the server to page.
  for (let pageToken = ""; ; ) {
    const reply = await api.get(list.route, { query: { ...list.query, pageToken, pageSize } }, signal);
    if (reply.status === 403) return "forbidden";
    if (reply.status === 404) return "missing";
    const meant = pageToken === "" && DECLINED.includes(reply.status) && (await list.ifDeclined());
    if (meant) return meant;
    if (reply.status !== 200) throw connection.unexpected(reply);

    const body = bodyOf(connection.peer, reply, page);
    for (const name of list.names(body)) names.push(name);
    pageToken = body["next-page-token"] ?? "";
    if (pageToken === "") return distinct(names);
    if (tokens.has(pageToken) || tokens.size >= MAX_PAGES || names.length > MAX_ENTRIES) {
      throw unavailable(connection.peer, "sent a listing whose pages never end");
    }
    tokens.add(pageToken);
  }
}

function distinct(names: readonly string[]): string[] {
  return [...new Set(names)].sort();
}

const PLAIN = /^[\w-]+$/;
/** What some server decodes a second time, splits a name at, or trims away. */
const REINTERPRETED = /[%+.@#;`/\\\p{C}]|^\s|\s$/u;

/**
 * Policies go by name, so a table must not be reachable under a second one. But servers that decode a path twice read
 * `%6Frders` as `orders`, JDBC catalogs read the level `a.b` as two, and Nessie reads `orders@main` as `orders`. So an
 * unusual name counts only if the catalog lists it. Letter case needs no check, since policies ignore it.
 */
export async function isCanonicalName(
  api: Api,
  namespace: readonly string[],
  table: string,
  signal: AbortSignal,
): Promise<boolean> {
  for (const [depth, name] of [...namespace, table].entries()) {
    if (PLAIN.test(name)) continue;
    const listed = await (depth < namespace.length
      ? namespacesIn(api, namespace.slice(0, depth), signal)
      : tablesIn(api, namespace, "tables", signal));
    if (listed === "forbidden" ? !REINTERPRETED.test(name) : !lacks(listed, name)) continue;
    const generic =
      depth === namespace.length && api.offersGenericTables
        ? await tablesIn(api, namespace, "generic-tables", signal)
        : [];
    if (typeof generic === "string" || !generic.includes(name)) return false;
  }
  return true;
}
