import { spendOn } from "../async/time-spent.js";
import { LakehouseError } from "../errors.js";
import { childPath, hasUniqueName, isWithin, type Location, parseLocation } from "../storage/location.js";
import { type FetchContext, hasFault, type Store, StoreError } from "../storage/store.js";
import type { RecordedFile, TableFiles } from "../table/table-files.js";

/** What may be read for one table. */
export interface ReadScope {
  readonly store: Store;
  /** The table's folder, with every link followed. */
  readonly root: string;
  /** The catalog's `allow-paths`. */
  readonly allowPaths: readonly string[];
}

export interface TableFolder extends ReadScope {
  /** The locations that the table's folder is known to have had: its recorded `location` first. */
  readonly knownLocations: readonly string[];
  /** Tells this table from any other, and from an earlier one in the same folder. */
  readonly identity: readonly string[];
}

/** A table's files, wherever its folder has been moved to. Only its own store is asked, never a recorded host. */
export function confinedFiles(
  place: TableFolder,
  signal: AbortSignal,
  progress: FetchContext["progress"] = () => {},
): TableFiles {
  const { store, root } = place;
  const knownLocations = place.knownLocations.map(parseLocation);
  const folderName = root.slice(root.lastIndexOf("/") + 1);
  const keyPrefix = JSON.stringify([store.id, root, ...place.identity]);
  const permits = scopeTest(place, signal);

  async function firstPresent(paths: readonly string[]): Promise<string | undefined> {
    for (const path of paths) {
      const real = await store.realPath(path, signal);
      if (real !== undefined) return real;
    }
    return undefined;
  }

  /** Sends requests only when the file may be in several places, and never for a path outside the scope. */
  async function locateObject(
    recorded: string,
    underRoot: readonly string[],
    guesses: readonly string[],
  ): Promise<string> {
    const literal = store.pathOf(recorded);
    const allowed = literal !== undefined && (await permits(literal)) ? [literal] : [];
    // `a//b` is a key of its own to some writers, and `a/b` to others.
    const known = new Set([...allowed.filter((path) => isWithin(path, root)), ...underRoot, ...allowed]);
    const [expected] = known;
    if (expected !== undefined && known.size === 1) return expected;
    for (const path of expected === undefined ? guesses : known) {
      if (await store.status(path, signal).catch(unlessMissing)) return path;
    }
    throw expected ? new StoreError("missing", new Error(`${expected} does not exist`)) : outsideTheTable(recorded);
  }

  async function locate(recorded: string): Promise<string> {
    signal.throwIfAborted();
    if (recorded.includes("\0")) throw outsideTheTable(recorded);
    const location = parseLocation(recorded);
    // Azure takes a backslash for a slash, so `..\` in a name could climb out. `pathOf` refuses such a key.
    const isSound = (path: string) => store.kind === "disk" || store.pathOf(path) !== undefined;
    const inRoot = (tail: readonly string[] | undefined) => (tail ? [childPath(root, ...tail)].filter(isSound) : []);
    const underRoot = knownLocations.flatMap((base) => inRoot(tailBelow(base, location)));
    const guesses = () => (underRoot.length ? [] : likelyTails(location, folderName).flatMap(inRoot));
    if (store.kind === "objects") return locateObject(recorded, underRoot, guesses());
    const literal = store.pathOf(recorded);

    // A file that is where the metadata says is never replaced by a guess, even when it may not be read there.
    const found =
      (await firstPresent(underRoot)) ??
      (literal === undefined ? undefined : await store.realPath(literal, signal).catch(unlessForbidden)) ??
      (await firstPresent(guesses()));
    if (found !== undefined && (await permits(found))) return found;

    // Whether a file exists outside the scope makes no difference to the answer.
    const expected = underRoot[0] ?? literal;
    const missing = expected !== undefined && (await permits(expected)) && !(await firstPresent([expected]));
    throw missing ? new StoreError("missing", new Error(`${expected} does not exist`)) : outsideTheTable(recorded);
  }

  const context = { scope: keyPrefix, root, signal, progress };
  async function located({ path, sizeBytes, recordCount, sequenceNumber }: RecordedFile): Promise<RecordedFile> {
    return { path: await locate(path), sizeBytes, recordCount, sequenceNumber };
  }

  return {
    isRemote: store.kind === "objects",
    cacheKey: (path) => keyPrefix + path,
    version: (path) => spendOn("storage", signal, async () => (await store.status(await locate(path), signal)).version),
    read: (path, range) => spendOn("storage", signal, async () => store.read(await locate(path), signal, range)),
    footer: (file) => spendOn("storage", signal, async () => store.footer(await located(file), context)),
    parquet: (file, wanted, rowGroups) =>
      spendOn("storage", signal, async () => store.parquet(await located(file), context, wanted, rowGroups)),
  };
}

/** The real path of a file in the table's own folder. DENIED when a link leads outside the scope. */
export async function confine(path: string, scope: ReadScope, signal: AbortSignal): Promise<string> {
  const real = await scope.store.realPath(path, signal);
  if (real === undefined) throw new StoreError("missing", new Error(`${path} does not exist`));
  if (await scopeTest(scope, signal)(real)) return real;
  throw outsideTheTable(path);
}

function scopeTest({ store, root, allowPaths }: ReadScope, signal: AbortSignal): (real: string) => Promise<boolean> {
  const realPathOf = async (location: string) => {
    const path = store.pathOf(location);
    return path === undefined ? undefined : store.realPath(path, signal);
  };
  let allowed: Promise<(string | undefined)[]> | undefined;
  return async (real) => {
    if (isWithin(real, root)) return true;
    allowed ??= Promise.all(allowPaths.map(realPathOf));
    return (await allowed).some((folder) => folder !== undefined && isWithin(real, folder));
  };
}

/** A table copied from another user's home records paths that this server cannot even look at. */
function unlessForbidden(error: unknown): undefined {
  if (hasFault(error, "forbidden")) return undefined;
  throw error;
}

function unlessMissing(error: unknown): undefined {
  if (hasFault(error, "missing")) return undefined;
  throw error;
}

function outsideTheTable(path: string): LakehouseError {
  return new LakehouseError(
    "DENIED",
    "A file lies outside the table's folder. If it belongs to the table, add its folder to the catalog's allow-paths.",
    { cause: new Error(`${path} is out of scope`) },
  );
}

/**
 * The part of `path` below `base`, when it lies there. Schemes and hosts are not compared, because one table may
 * record `s3:`, `s3a:`, `hdfs://host` and bare spellings of the same folder.
 */
function tailBelow(base: Location, path: Location): readonly string[] | undefined {
  const depth = base.segments.length;
  // For a table at the top of a bucket, the bucket is all there is to compare.
  if (depth === 0 && (base.authority !== path.authority || base.absolute !== path.absolute)) return undefined;
  if (!base.segments.every((segment, index) => segment === path.segments[index])) return undefined;
  const tail = path.segments.slice(depth);
  return tail.length > 0 && tail[0] !== ".." ? tail : undefined;
}

/**
 * Where in a table's folder a file from an unknown prefix may have been copied to, longest tail first. Only a file with
 * a unique name gets any: an imported `data/part-0.parquet` must never be swapped for the table's own.
 */
function likelyTails(path: Location, folderName: string): (readonly string[])[] {
  const { segments } = path;
  if (!hasUniqueName(path)) return [];
  return segments.flatMap((segment, index) =>
    segment === "data" || segment === "metadata" || segments[index - 1] === folderName ? [segments.slice(index)] : [],
  );
}
