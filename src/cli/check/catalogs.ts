import { openCatalogs } from "../../catalog/open.js";
import type { CatalogConfig } from "../../config/config.js";
import { hasCode, LakehouseError } from "../../errors.js";
import { Directory, type Path } from "../../session/directory.js";
import { joinName, type TableName } from "../../table/names.js";
import { counted, explained, type Finding, type Findings, failed, ok, warning, withSummary } from "./finding.js";
import type { Operator } from "./operator.js";

/** The tables and namespaces of the catalogs that could be reached. */
export interface Inventory {
  readonly catalogs: readonly string[];
  readonly tables: readonly TableName[];
  readonly namespaces: readonly Path[];
}

/** Asks each catalog by itself, since a session passes over one that is down. */
export async function listCatalogs(operator: Operator): Promise<{ inventory: Inventory; findings: Finding[] }> {
  const opened = openCatalogs(operator.config);
  const catalogs: string[] = [];
  const namespaces: Path[] = [];
  let tables: TableName[] = [];
  const findings: Finding[] = [];

  for (const config of operator.config.catalogs) {
    const { name, type } = config;
    try {
      const paths = await operator.step(async ({ session }) => {
        const directory = new Directory(opened, session.call);
        const root = await directory.list([name]);
        if (root === "missing") throw new LakehouseError("UNAVAILABLE", "It has no such warehouse.");
        if (root === "forbidden") throw new LakehouseError("DENIED", "It does not let this identity list namespaces.");
        return directory.walk([name], (namespace) => namespaces.push(namespace) > 0);
      });
      catalogs.push(name);
      tables = tables.concat(paths.map((parts) => ({ name: joinName(parts), parts })));
      findings.push(
        paths.length
          ? ok(`${name} (${type}) lists ${counted(paths.length, "table")}`)
          : warning(`${name} (${type}) lists no tables.`, fixFor(config)),
      );
    } catch (error) {
      const message = `${name} (${type}): ${explained(error)}`;
      findings.push(
        "identity" in config && config.identity === "token-exchange"
          ? warning(
              `${name} (${type}) was not tested: it needs a signed-in caller's token.`,
              "Try it through a client.",
            )
          : failed(message, fixFor(config)),
      );
    }
  }
  return { inventory: { catalogs, namespaces, tables: tables.sort((a, b) => (a.name < b.name ? -1 : 1)) }, findings };
}

function fixFor(config: CatalogConfig): string {
  const key = `catalogs.${config.name}`;
  switch (config.type) {
    case "folder":
      return `Point ${key}.warehouse at the folder that holds <namespace>/<table>/metadata/.`;
    case "sql":
      return `Check ${key}.uri, and that the database is up and holds iceberg_tables.`;
    case "hive":
      return `Check ${key}.uri, and that the metastore is up and holds Iceberg or Delta tables.`;
    case "glue":
      return `Check glue.region and glue.id under ${key}, and the server's AWS credentials and their rights in Glue.`;
    case "rest":
    case "unity":
      return config.identity === "per-user"
        ? `Pass --as with a principal who has credentials.${config.name}, and check ${key}.uri.`
        : `Check uri, warehouse and credential under ${key}, and that identity's rights in the catalog.`;
  }
}

/** A fault in keys or endpoints shows in any table, so a large catalog is sampled. */
const MAX_TABLES = 25;
const MAX_SPARE_TABLES = 100;

export const STORAGE_FIX =
  "Check that the file exists, and the catalog's s3.*, adls.* or gcs.* keys; a file outside its table's location needs allow-paths.";

const GRANT_FIX = "Check this identity's rights in the catalog, and the catalog's access-delegation.";

const isRefusal = (error: unknown) =>
  hasCode(error, "NOT_FOUND") || (hasCode(error, "DENIED") && !error.message.includes("allow-paths"));

export async function* checkStorage(operator: Operator, inventory: Inventory): Findings {
  for (const catalog of inventory.catalogs) {
    const tables = inventory.tables.filter(({ parts }) => parts[0] === catalog);
    const stride = Math.ceil(tables.length / MAX_TABLES);
    const sample = tables.filter((_, index) => index % stride === 0);
    // These take the places of sampled tables that prove to be of another format.
    const spare = tables.filter((_, index) => index % stride !== 0).slice(0, MAX_SPARE_TABLES);
    let [read, footers] = [0, 0];

    async function* readSample(): Findings {
      const otherFormats: string[] = [];
      for (const { name } of sample) {
        try {
          if (await operator.step(async ({ session }) => (await session.table(name)).probeFiles())) footers++;
          read++;
        } catch (error) {
          if (hasCode(error, "UNSUPPORTED") && error.reason === "not-iceberg") {
            otherFormats.push(name);
            sample.push(...spare.splice(0, 1));
          } else if (hasCode(error, "UNSUPPORTED")) yield warning(explained(error));
          else yield failed(explained(error), isRefusal(error) ? GRANT_FIX : STORAGE_FIX);
        }
      }
      if (otherFormats.length) {
        const names = `${otherFormats.slice(0, 5).join(", ")}${otherFormats.length > 5 ? " and more" : ""}`;
        yield warning(`${catalog} also lists tables that are not Iceberg and cannot be read: ${names}.`);
      }
    }
    if (!sample.length) continue;
    yield* withSummary(
      readSample(),
      () =>
        `${catalog}: read the metadata and manifests of ${read} of ${counted(tables.length, "table")}, ` +
        `and ${counted(footers, "data file's footer", "data files' footers")}`,
    );
  }
}
