import type { Api } from "./api.js";
import { lacks, namespacesIn, tablesIn } from "./listing.js";

const PLAIN = /^[\w-]+$/;
/** What some server decodes a second time, splits a name at, or trims away. */
const REINTERPRETED = /[%+.@#;`/\\\p{C}]|^\s|\s$/u;

/**
 * Policies go by name, so a table must not be reachable under a second one. But servers that decode a path twice read
 * `%6Frders` as `orders`, JDBC catalogs read the level `a.b` as two, and Nessie reads `orders@main` as `orders`. So an
 * unusual name counts only if the catalog lists it. Letter case needs no check, since policies ignore it.
 */
export async function isTrueName(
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
    if (listed === "forbidden" ? REINTERPRETED.test(name) : lacks(listed, name)) return false;
  }
  return true;
}
