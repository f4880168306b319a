import { z } from "zod";
import type { Pause } from "../../../async/pacer.js";
import { damaged } from "../../../file-formats/damage.js";
import type { Extent } from "../../../table/extent.js";

export type Json = Readonly<Record<string, unknown>>;

export const isObject = (value: unknown): value is Json =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A count from JSON or from Parquet. Undefined for anything else. */
export function countOf(value: unknown): number | undefined {
  const count = typeof value === "bigint" ? Number(value) : value;
  return typeof count === "number" && Number.isSafeInteger(count) && count >= 0 ? count : undefined;
}

const protocol = z.object({ minReaderVersion: z.number().int(), readerFeatures: z.array(z.string()).nullish() });
const metadata = z.object({
  id: z.string().nullish(),
  description: z.string().nullish(),
  format: z.object({ provider: z.string().nullish() }).nullish(),
  // Early writers created a table without one, and gave it in the next commit.
  schemaString: z.string().nullish(),
  partitionColumns: z.array(z.string()).nullish(),
  configuration: z.record(z.string(), z.unknown()).nullish(),
});

export type Protocol = z.infer<typeof protocol>;
export type Metadata = z.infer<typeof metadata>;

export interface VectorDescriptor {
  readonly storageType: string;
  readonly pathOrInlineDv: string;
  readonly offset?: number;
  readonly sizeInBytes: number;
  readonly cardinality: number;
}

/** An `add` or a `remove`. */
export interface FileAction {
  readonly adds: boolean;
  /** Decoded. Relative to the table's folder, or absolute. */
  readonly path: string;
  readonly size: number;
  readonly modificationTime: number;
  readonly dataChange: boolean;
  readonly partitionValues: Json;
  readonly vector?: VectorDescriptor;
  /** JSON text, parsed only when a query needs it; or a checkpoint's struct. */
  readonly stats?: string | Json;
  /** Deleted rows included. Where the writer gave none, it is filled in from the file's footer. */
  numRecords?: number;
  /** What has been decoded from `stats` so far, by column. */
  extents?: Record<string, Extent>;
}

/** The actions of a commit or a checkpoint that bear on reading. */
export interface Actions {
  protocol?: Protocol;
  metadata?: Metadata;
  commitInfo?: Json;
  readonly files: FileAction[];
  readonly sidecars: string[];
}

export const noActions = (): Actions => ({ files: [], sidecars: [] });

/** A file of one JSON action on each line. `what` names it in errors. */
export async function parseActions(bytes: Uint8Array, what: string, pause: Pause): Promise<Actions> {
  const actions = noActions();
  const lines = new TextDecoder()
    .decode(bytes)
    .split("\n")
    .filter((line) => line.trim());
  if (!lines.length) throw damaged(what, "it is empty");
  for (const line of lines) {
    const action = parseJson(line);
    if (!isObject(action)) throw damaged(what, "it is cut short, or is not JSON");
    addAction(actions, action, what);
    const paused = pause();
    if (paused) await paused;
  }
  return actions;
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Unknown actions and fields are ignored, as the protocol asks: any that a reader must know come with a feature. */
export function addAction(actions: Actions, action: Json, what: string): void {
  const checked = <T>(schema: z.ZodType<T>, name: string): T => {
    const { data, error } = schema.safeParse(action[name]);
    if (error) throw damaged(what, `its ${name} action is not valid`, error);
    return data;
  };
  if (action.add != null) actions.files.push(fileAction(action.add, true, what));
  if (action.remove != null) actions.files.push(fileAction(action.remove, false, what));
  if (action.protocol != null) actions.protocol = checked(protocol, "protocol");
  if (action.metaData != null) actions.metadata = checked(metadata, "metaData");
  if (action.sidecar != null)
    actions.sidecars.push(decodePath(checked(z.object({ path: z.string() }), "sidecar").path));
  if (isObject(action.commitInfo)) actions.commitInfo = action.commitInfo;
}

const NO_VALUES: Json = {};
/** Writers put the count first, which saves parsing the rest. Further on, it could be a column of that name. */
const LEADING_COUNT = /^\{"numRecords":(\d{1,15})[,}]/;

export function fileAction(action: unknown, adds: boolean, what: string): FileAction {
  if (!isObject(action) || typeof action.path !== "string" || !action.path) throw damaged(what, "a file has no path");
  const { partitionValues, stats: given, deletionVector } = action;
  const size = countOf(action.size);
  if (adds && size === undefined) throw damaged(what, "a file has no size");
  if (partitionValues != null && !isObject(partitionValues)) throw damaged(what, "a file's partition is not valid");
  const stats = typeof given === "string" || isObject(given) ? given : undefined;
  const leading = typeof stats === "string" && LEADING_COUNT.exec(stats)?.[1];
  return {
    adds,
    path: decodePath(action.path),
    size: size ?? 0,
    modificationTime: countOf(action.modificationTime) ?? 0,
    dataChange: action.dataChange !== false,
    partitionValues: partitionValues ?? NO_VALUES,
    vector: deletionVector == null ? undefined : vectorDescriptor(deletionVector, what),
    stats,
    numRecords: leading ? Number(leading) : countOf(parseStats(stats).numRecords),
    extents: undefined,
  };
}

/** Statistics that cannot be parsed say nothing. */
export function parseStats(stats: FileAction["stats"]): Json {
  const parsed = typeof stats === "string" ? parseJson(stats) : stats;
  return isObject(parsed) ? parsed : NO_VALUES;
}

function vectorDescriptor(given: unknown, what: string): VectorDescriptor {
  const { storageType, pathOrInlineDv, ...counts } = isObject(given) ? given : NO_VALUES;
  const [offset, sizeInBytes, cardinality] = [counts.offset, counts.sizeInBytes, counts.cardinality].map(countOf);
  const isPlaced = typeof storageType === "string" && typeof pathOrInlineDv === "string";
  if (
    !isPlaced ||
    sizeInBytes === undefined ||
    cardinality === undefined ||
    (counts.offset != null && offset === undefined)
  )
    throw damaged(what, "a deletion vector's description is not valid");
  return { storageType, pathOrInlineDv, offset, sizeInBytes, cardinality };
}

/** With its path, this names a logical file. */
export const vectorId = ({ vector }: FileAction): string | undefined =>
  vector && `${vector.storageType}${vector.pathOrInlineDv}@${vector.offset ?? ""}`;

/** A path is a URI, so it is decoded once, and `+` stays. `file:` is dropped, since writers spell it in several ways. */
export function decodePath(uri: string): string {
  const path = uri.startsWith("file:/") ? uri.replace(/^file:(\/\/(?=\/))?(?!\/\/[^/])/, "") : uri;
  if (!path.includes("%")) return path;
  try {
    return decodeURIComponent(path);
  } catch {
    // No encoder wrote this, so it is the name itself.
    return path;
  }
}

/** A partition's folder may hold a colon, so a scheme counts only with a slash after it. */
export const resolvePath = (root: string, path: string): string =>
  /^(?:[a-z][a-z0-9+.-]*:)?\//i.test(path) ? path : `${root}/${path}`;
