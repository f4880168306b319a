import { caseless } from "../../access/rules.js";
import { LakehouseError } from "../../errors.js";
import type { ViewDefinition } from "../../table/table.js";
import type { Directory, Path } from "../directory.js";

/** What Spark records for a session in which nobody chose a catalog. */
const NO_CHOICE = "spark_catalog";

/**
 * The full names of the tables that a view's SQL names. The writer had its own names for catalogs. One that the config
 * lacks can only be its name for the view's own catalog, so a view that seems to have two of those is refused.
 */
export function fullNames(
  written: readonly Path[],
  [own = ""]: Path,
  { defaultCatalog, defaultNamespace }: ViewDefinition,
  dialect: string,
  directory: Directory,
): Path[] {
  const catalogNamed = (name: string) => directory.catalogNamed(name)?.name;
  const chosen = defaultCatalog === NO_CHOICE ? undefined : defaultCatalog;
  const isCatalog = (name = "") => !chosen || caseless(name) === caseless(chosen) || catalogNamed(name) !== undefined;
  const qualified = written.map((path): readonly [string | undefined, ...Path] => {
    if (path.length === 1) return [defaultCatalog, ...defaultNamespace, ...path];
    // In Spark, a name that starts with no catalog starts with a namespace.
    const [first, ...rest] = path;
    return path.length > 2 && (dialect === "trino" || isCatalog(first)) ? [first, ...rest] : [defaultCatalog, ...path];
  });

  const names = new Set(qualified.flatMap(([name]) => (name ? caseless(name) : [])));
  const forOwn = [...names].filter((name) => (catalogNamed(name) ?? own) === own);
  if (forOwn.length > 1 || forOwn.some((name) => !catalogNamed(name) && !isCatalog(name))) {
    throw new LakehouseError(
      "UNSUPPORTED",
      "The view reads from a catalog that is not configured here under the name that its writer used. Tell the lake's operator.",
      { cause: new Error(`its SQL names the catalogs ${[...names].join(", ")}`) },
    );
  }
  // Trino writes a nested namespace as one name with dots.
  const levels = (name: string) => (dialect === "trino" ? name.split(".") : [name]);
  return qualified.map(([catalog, ...path]) => [
    (catalog && catalogNamed(catalog)) || own,
    ...path.slice(0, -1).flatMap(levels),
    ...path.slice(-1),
  ]);
}
