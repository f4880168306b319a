import type { CatalogConfig, Config } from "../config/config.js";
import { isS3 } from "../config/locations.js";
import { LakehouseError } from "../errors.js";
import { localStore } from "../storage/local-store.js";
import { Stores } from "../storage/stores.js";
import type { Catalog } from "./catalog.js";
import { folderCatalog } from "./folder/folder-catalog.js";
import { MetadataCache } from "./metadata-cache.js";

/** The configured catalogs, in order. Nothing is touched yet, so one that is down fails calls and not the start. */
export function openCatalogs(config: Config): Catalog[] {
  const stores = new Stores({ fetch: () => unsupported("Data files on S3") });
  const cache = new MetadataCache();
  return config.catalogs.map((catalog) => open(catalog, stores, cache));
}

function open(config: CatalogConfig, stores: Stores, cache: MetadataCache): Catalog {
  switch (config.type) {
    case "folder":
      if (isS3(config.warehouse)) return onFirstUse(config.name, () => unsupported("A warehouse on S3"));
      return folderCatalog(config, localStore, cache);
    case "sql":
      return onFirstUse(config.name, () => unsupported("A sql catalog"));
    case "rest":
      return onFirstUse(config.name, async () =>
        (await import("./rest/rest-catalog.js")).restCatalog(config, stores, cache),
      );
  }
}

/** Keeps a catalog's code, and the libraries under it, out of the server's start. */
function onFirstUse(name: string, create: () => Promise<Catalog>): Catalog {
  let created: Promise<Catalog> | undefined;
  const catalog = () => {
    created ??= create();
    return created;
  };
  return {
    name,
    list: async (...request) => (await catalog()).list(...request),
    load: async (...request) => (await catalog()).load(...request),
  };
}

async function unsupported(what: string): Promise<never> {
  throw new LakehouseError("UNSUPPORTED", `${what} cannot be read by this release.`);
}
