import type { Location } from "./location.js";

/** A UUID, or the long random hex that Impala and others use in its place. Digits alone may be a time or a counter. */
const UNIQUE_NAME = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?![0-9]{15})[0-9a-f]{15}/i;

/**
 * The part of `path` below `home`, when it lies there. Schemes and hosts are not compared, because one table may
 * record `s3:`, `s3a:`, `hdfs://host` and bare spellings of the same folder.
 */
export function tailBelow(home: Location, path: Location): readonly string[] | undefined {
  const depth = home.segments.length;
  // For a table at the top of a bucket, the bucket is all there is to compare.
  if (depth === 0 && (home.authority !== path.authority || home.absolute !== path.absolute)) return undefined;
  if (!home.segments.every((segment, index) => segment === path.segments[index])) return undefined;
  const tail = path.segments.slice(depth);
  return tail.length > 0 && tail[0] !== ".." ? tail : undefined;
}

/**
 * Where in a table's folder a file from an unknown prefix may have been copied to, longest tail first. Only a name that
 * no other file can bear gets any: an imported `data/part-0.parquet` must never be swapped for the table's own.
 */
export function likelyTails(path: Location, folderName: string): (readonly string[])[] {
  const { segments } = path;
  if (!hasUniqueName(path)) return [];
  return segments.flatMap((segment, index) =>
    segment === "data" || segment === "metadata" || segments[index - 1] === folderName ? [segments.slice(index)] : [],
  );
}

export function hasUniqueName(path: Location): boolean {
  return UNIQUE_NAME.test(path.segments.at(-1) ?? "");
}
