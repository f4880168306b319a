import type { Config } from "../config/config.js";
import { isS3 } from "../config/locations.js";
import { LakehouseError } from "../errors.js";
import { localStore } from "../storage/local-store.js";
import type { Catalog } from "./catalog.js";
import { folderCatalog } from "./folder/folder-catalog.js";
import { MetadataCache } from "./metadata-cache.js";

/** The configured catalogs, in order. Nothing is touched yet, so one that is down fails calls and not the start. */
export function openCatalogs(config: Config): Catalog[] {
  const cache = new MetadataCache();
  return config.catalogs.map((catalog) => {
    if (catalog.type !== "folder") return unsupported(catalog.name, `is of type ${catalog.type}`);
    if (isS3(catalog.warehouse)) return unsupported(catalog.name, "has its warehouse on S3");
    return folderCatalog(catalog, localStore, cache);
  });
}

function unsupported(name: string, what: string): Catalog {
  const refuse = async (): Promise<never> => {
    throw new LakehouseError(
      "UNSUPPORTED",
      `Catalog "${name}" ${what}. This release reads only local folder catalogs.`,
    );
  };
  return { name, list: refuse, load: refuse };
}
