import { LakehouseError } from "../errors.js";
import { localStore } from "./local-store.js";
import { parseLocation } from "./location.js";
import type { ParquetFetcher } from "./remote-file.js";
import { ownCredentials, type Vend, vendedCredentials } from "./s3/credentials.js";
import { S3Requests } from "./s3/requests.js";
import { s3Store } from "./s3/s3-store.js";
import { endpointOf, type Properties } from "./s3/settings.js";
import type { ObjectStore, Store } from "./store.js";

/** The way to every store. It holds what they share: S3 clients, kept per identity, and the disk cache. */
export class Stores {
  constructor(
    private readonly fetcher: ParquetFetcher,
    private readonly requests = new S3Requests(),
  ) {}

  /**
   * The store that holds `location`. This is cheap, and touches nothing. With `vended`, only its credentials are ever
   * used: it is asked at the first request, and again when they expire or the store rejects them.
   */
  forLocation(location: string, properties: Properties, vended?: Vend): Store {
    const { scheme } = parseLocation(location);
    if (scheme === "" || scheme === "file") return localStore;
    if (/^s3[an]?$/.test(scheme)) return this.s3(properties, vended);
    throw new LakehouseError("UNSUPPORTED", `Files in ${scheme}: storage cannot be read. Only local files and S3 can.`);
  }

  s3(properties: Properties, vended?: Vend): ObjectStore {
    const credentials = vended ? vendedCredentials(properties, vended) : ownCredentials(properties);
    return s3Store({ endpoint: endpointOf(properties), credentials, requests: this.requests, fetcher: this.fetcher });
  }
}
