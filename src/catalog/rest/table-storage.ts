import type { Call } from "../../caller.js";
import { hasCode, LakehouseError } from "../../errors.js";
import { log } from "../../log.js";
import { localProvider, localStore } from "../../storage/local/local-store.js";
import { isWithin, parseLocation } from "../../storage/location.js";
import type { Properties, StoreProvider, Vend } from "../../storage/provider.js";
import { hasFault, type Store } from "../../storage/store.js";
import type { Stores } from "../../storage/stores.js";
import type { TableFiles } from "../../table/table-files.js";
import { confinedFiles } from "../confined-files.js";
import type { Api } from "./api.js";
import { remoteSigner } from "./remote-signing.js";
import { loadCredentials, type Refusal, type TableIdentifier, type TableReply } from "./table-loader.js";
import { credentialsFor, credentialsIn, type PrefixCredentials, type StorageAccess } from "./vended.js";

/** A table as the catalog has just given it to the caller. */
interface LoadedTable {
  readonly api: Api;
  readonly name: TableIdentifier;
  readonly reply: TableReply;
  /** The answer to a load with delegation, when `reply` is that of a plain load after it. */
  readonly refusal?: Refusal;
  /** Asks the catalog again, as the same caller. Undefined when it no longer gives this table. */
  reload(): Promise<StorageAccess | undefined>;
}

/** Where Iceberg's writers may be told to put a table's files. */
const WRITE_PATHS = ["data", "metadata", "object-storage", "folder-storage"].map((kind) => `write.${kind}.path`);

export const OUTSIDE_ALLOW_PATHS =
  "Its files are on the server's disk, in no folder that the catalog's allow-paths names.";
const ADVICE = "To read with the server's own keys, its operator can set access-delegation: none.";

/** The table's files, reached by the means that the catalog gave. An error says why the caller may only describe it. */
export async function filesOf(table: LoadedTable, stores: Stores, call: Call): Promise<TableFiles | LakehouseError> {
  const { api, name, reply, refusal } = table;
  const { config } = api;
  const { location, uuid = "" } = reply.metadata;
  if (refusal?.refused === "forbidden") return describeOnly(refusal.reason);
  if (refusal?.refused === "no-delegation") {
    const text = `The catalog does not delegate access to its files by ${config.accessDelegation}. ${ADVICE}`;
    return new LakehouseError("DENIED", text, { cause: refusal.reason });
  }
  const inStore = (store: Store, root: string, alsoAllowed: readonly string[] = []) => {
    const allowPaths = [...config.allowPaths, ...alsoAllowed];
    const place = { store, root, allowPaths, knownLocations: [location], identity: [config.name, uuid] };
    return confinedFiles(place, call.signal, call.progress);
  };

  const provider = stores.providerOf(location);
  if (provider === localProvider) {
    // A disk needs no keys, but Unity loads a table for one who may only describe it, and refuses only this route.
    if (config.accessDelegation !== "none" && !refusal && api.offers("loadCredentials")) {
      const given = await loadCredentials(api, name, call.signal).catch(failureOf);
      if (!Array.isArray(given))
        return given ?? describeOnly(new Error(`It refused the table's credentials. ${ADVICE}`));
    }
    const root = await allowedLocalRoot(location, config.allowPaths, call.signal);
    if (root !== undefined) return inStore(localStore, root);
    return refusing("DENIED", OUTSIDE_ALLOW_PATHS);
  }
  const root = provider?.open(location, {}).pathOf(location);
  if (!provider || root === undefined) {
    const { scheme } = parseLocation(location);
    return refusing("UNSUPPORTED", `Its ${scheme}: location cannot be read. Only ${stores.labels} can.`);
  }

  let credentials = credentialsIn(reply, provider);
  const properties = { ...api.properties, ...reply.config };
  if (config.accessDelegation === "none") {
    return inStore(provider.open(location, credentials.length ? api.properties : properties), root);
  }
  // Whoever writes a table can point these anywhere, so they are followed only with access that is for this table.
  const writePaths = WRITE_PATHS.flatMap((key) => reply.metadata.properties[key] ?? []);

  const signer = refusal ? undefined : remoteSigner(api, name, reply, call.signal);
  if (signer && provider.openSigned && (credentials.length === 0 || config.accessDelegation === "remote-signing")) {
    return ifSignerAgrees(inStore(provider.openSigned(properties, signer), root, writePaths), reply);
  }

  let { reload } = table;
  if (credentials.length === 0 && !refusal && api.offers("loadCredentials")) {
    // Lakekeeper leaves the keys out for a principal who may only describe. This route tells that from having none.
    reload = async () => {
      const given = await loadCredentials(api, name, call.signal);
      return given && { ...reply, credentials: given };
    };
    const access = await reload().catch(failureOf);
    if (!access || access instanceof Error) return access ?? describeOnly(new Error(`It gave no keys. ${ADVICE}`));
    credentials = credentialsIn(access, provider);
  }
  if (credentials.length > 0)
    return vendedFiles({ provider, location, root, properties, credentials, reload }, (store) =>
      inStore(store, root, [...writePaths, ...foldersOf(credentials)]),
    );

  const hasSigner = Object.keys(api.properties).some((key) => /^(s3\.)?signer\./.test(key));
  if (config.identity === "shared" && config.accessDelegation === "vended-credentials" && !hasSigner) {
    return inStore(provider.open(location, properties), root);
  }
  log().warn({ catalog: config.name, location }, "The catalog vended no credentials, so no rows can be read");
  return describeOnly(new Error("It neither vended credentials nor offered to sign"));
}

/**
 * A catalog may offer signing to all, and check the grant only when asked to sign. Manifests and counts are cached, so
 * without this one read, a caller whom it would refuse could be answered from them.
 */
async function ifSignerAgrees(files: TableFiles, { metadata }: TableReply): Promise<TableFiles | LakehouseError> {
  const snapshot = metadata.currentSnapshot ?? [...metadata.snapshots.values()].at(-1);
  const path = snapshot?.manifestList ?? snapshot?.manifests?.[0];
  const outcome = path === undefined ? undefined : await files.read(path, { offset: 0, length: 1 }).catch(failureOf);
  return outcome instanceof Error && !hasFault(outcome, "missing") ? outcome : files;
}

/** A fault on the way to the files leaves the table describable. A cancel or a time-out ends the call. */
function failureOf(error: unknown): LakehouseError {
  if (hasCode(error, "DENIED", "UNAVAILABLE")) return error;
  throw error;
}

function describeOnly(cause: Error | undefined): LakehouseError {
  const text = "The catalog lets you describe it, but not read its rows. Ask for a read grant there.";
  return new LakehouseError("DENIED", text, { cause });
}

/** The folders that keys were vended for. A prefix such as `s3://` or a bare bucket says nothing about one table. */
function foldersOf(credentials: readonly PrefixCredentials[]): string[] {
  return credentials.map(({ prefix }) => prefix).filter((prefix) => parseLocation(prefix).segments.length > 0);
}

interface VendedAccess extends Pick<LoadedTable, "reload"> {
  readonly provider: StoreProvider;
  readonly location: string;
  readonly root: string;
  readonly properties: Properties;
  readonly credentials: readonly PrefixCredentials[];
}

/** Reads each file with the keys of its own prefix. */
function vendedFiles(access: VendedAccess, inStore: (store: Store) => TableFiles): TableFiles {
  const { provider, location, root, properties, credentials } = access;
  const byPrefix = new Map<string, TableFiles>();
  const filesFor = (path: string): TableFiles => {
    // A path recorded before the table moved is read from under its root.
    const vended = credentialsFor(path, credentials, provider) ?? credentialsFor(`${root}/`, credentials, provider);
    if (!vended) throw noKeys();
    const files =
      byPrefix.get(vended.prefix) ??
      inStore(provider.open(location, { ...properties, ...vended.properties }, vend(access, vended, path)));
    byPrefix.set(vended.prefix, files);
    return files;
  };
  return {
    isRemote: true,
    cacheKey: (path) => filesFor(path).cacheKey(path),
    version: async (path) => filesFor(path).version(path),
    read: async (path, range) => filesFor(path).read(path, range),
    footer: async (file) => filesFor(file.path).footer(file),
    parquet: async (file, ...wanted) => filesFor(file.path).parquet(file, ...wanted),
  };
}

/** Gives the keys that came with the table, and new ones each time after. */
function vend({ provider, reload }: VendedAccess, first: PrefixCredentials, path: string): Vend {
  const unused = [first];
  return async () => {
    const held = unused.pop();
    if (held && (held.expiresAtMs ?? Number.POSITIVE_INFINITY) > Date.now()) return held;
    const again = await reload();
    if (!again) throw new LakehouseError("DENIED", "The catalog no longer gives you credentials for its files.");
    const all = credentialsIn(again, provider);
    const renewed = credentialsFor(path, all, provider) ?? credentialsFor(first.prefix, all, provider);
    if (!renewed) throw noKeys();
    return renewed;
  };
}

/** A remote catalog must not be able to point the server at any folder of its disk. */
export async function allowedLocalRoot(
  location: string,
  allowPaths: readonly string[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const resolved = async (place: string) => {
    const path = localStore.pathOf(place);
    return path && ((await localStore.realPath(path, signal)) ?? path);
  };
  const root = await resolved(location);
  const allowed = await Promise.all(allowPaths.map(resolved));
  return root && allowed.some((folder) => folder && isWithin(root, folder)) ? root : undefined;
}

function noKeys(): LakehouseError {
  return new LakehouseError("DENIED", "The catalog gave no credentials for the place where one of its files lies.");
}

/** Fails only when a file is read, so that the table can still be described. */
function refusing(code: "DENIED" | "UNSUPPORTED", message: string): TableFiles {
  const refuse = (): never => {
    throw new LakehouseError(code, message);
  };
  const reject = async () => refuse();
  return { isRemote: true, cacheKey: refuse, version: reject, read: reject, footer: reject, parquet: reject };
}
