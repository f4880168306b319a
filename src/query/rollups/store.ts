import { existsSync, readFileSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { Config } from "../../config/config.js";
import type { Relation } from "../../engine/engine.js";
import { checksumOf, DiskCache, type HeldFile } from "../../storage/cache/disk-cache.js";
import { hasUniqueName, parseLocation } from "../../storage/location.js";
import type { ScanTask } from "../../table/scan-task.js";
import type { Field } from "../../table/types.js";
import { type Definition, definitionSchema, digestOf, identityOf } from "./definition.js";

/** For one table under one policy. The oldest makes way. */
const MAX_DEFINITIONS = 32;
/** While a file is held under one path, the next query finds the engine's instance still open on it. */
const HOLD_MS = 60_000;
/** A scan of a table larger than the cache would otherwise evict the rollups that are to replace it. */
const HEAD_START_MS = 24 * 3600_000;

/** `share` is the rows of one file's rollup over those of the file. */
const listSchema = z.array(z.object({ definition: definitionSchema, share: z.number() }));
/** Without a checksum, the file's rollup would have been too large to keep. */
const entrySchema = z.object({ rows: z.number(), checksum: z.string().optional() });

/** The rollup of one data file, as a Parquet file on local disk. */
export interface FileRollup {
  readonly path: string;
  readonly rows: number;
  readonly bytes: number;
}

interface Held extends FileRollup, HeldFile {
  readonly cacheKey: string;
  /** How it stood when its checksum was compared. */
  readonly stamp: string;
}

/**
 * Rollups in the file cache, which bounds their size and shares them among processes. A key holds all that decides a
 * rollup's rows, so none is ever stale.
 */
export class RollupStore {
  private readonly disk: DiskCache;
  private readonly held: LRUCache<string, Held>;
  /** Of one question's rollups together. More would only evict one another. */
  readonly maxBytes: number;

  /** No query takes longer than `timeoutMs`, so none loses a file that it has found. */
  constructor(cache: Config["cache"], timeoutMs: number) {
    this.disk = new DiskCache(cache, HEAD_START_MS);
    this.maxBytes = cache.maxBytes / 2;
    this.held = new LRUCache({
      max: 20_000,
      ttl: Math.min(HOLD_MS + Math.ceil(timeoutMs), HEAD_START_MS),
      ttlAutopurge: true,
      updateAgeOnGet: true,
      dispose: (held) => held.release(),
    });
  }

  /** Those with the fewest rows first. */
  async definitions(scope: string): Promise<Definition[]> {
    return (await this.list(scope)).sort((a, b) => a.share - b.share).map(({ definition }) => definition);
  }

  async addDefinition(scope: string, definition: Definition, share: number): Promise<void> {
    const others = (await this.list(scope)).filter((each) => digestOf(each.definition) !== digestOf(definition));
    await this.disk.write(
      `rollups ${scope}`,
      Buffer.from(JSON.stringify([...others, { definition, share }].slice(-MAX_DEFINITIONS))),
    );
  }

  /** Undefined for one that is missing or damaged. */
  async find(key: string): Promise<FileRollup | "not-kept" | undefined> {
    const known = this.held.get(key);
    if (known && known.stamp === stampOf(known.path)) return known;
    const { rows = 0, checksum } = entrySchema.safeParse(await this.record(`rollup ${key}`)).data ?? { checksum: "" };
    if (!checksum) return checksum === undefined ? "not-kept" : undefined;
    const cacheKey = `rollup ${key} ${checksum}`;
    const isSound = (path: string) => existsSync(path) && checksumOf(readFileSync(path)) === checksum;
    const file = await this.disk.hold(cacheKey, isSound);
    if (!file) return undefined;
    // Another query may be reading it under the path that it has.
    const earlier = this.held.get(key);
    if (earlier && isSound(earlier.path)) {
      file.release();
      return Object.assign(earlier, { stamp: stampOf(earlier.path) });
    }
    const held = { ...file, rows, bytes: statSync(file.path).size, cacheKey, stamp: stampOf(file.path) };
    this.held.set(key, held);
    return held;
  }

  /** `write` fills a file, and gives its rows, or undefined if it is not to be kept. */
  async add(key: string, write: (path: string) => Promise<number | undefined>): Promise<void> {
    const draft = await this.disk.draft();
    try {
      const rows = await write(draft.path);
      const bytes =
        rows !== undefined && statSync(draft.path).size <= this.maxBytes ? await readFile(draft.path) : undefined;
      const checksum = bytes && checksumOf(bytes);
      if (bytes) (await this.disk.addUnflushed(`rollup ${key} ${checksum}`, bytes)).release();
      await this.disk.write(`rollup ${key}`, Buffer.from(JSON.stringify({ rows: rows ?? 0, checksum })));
    } finally {
      draft.release();
    }
  }

  /** A file that is held takes room on the disk even after the cache has evicted it. */
  releaseEvicted(): void {
    for (const [key, { cacheKey }] of [...this.held]) if (!this.disk.has(cacheKey)) this.held.delete(key);
  }

  close(): void {
    this.held.clear();
  }

  private async list(scope: string): Promise<z.infer<typeof listSchema>> {
    return listSchema.safeParse(await this.record(`rollups ${scope}`)).data ?? [];
  }

  private async record(key: string): Promise<unknown> {
    return JSON.parse((await this.disk.read(key))?.toString() ?? "null");
  }
}

/** It also changes every minute, so that a file in use is marked as such in the cache. */
function stampOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return `${stats?.size} ${stats?.mtimeMs} ${Math.floor(Date.now() / HOLD_MS)}`;
}

/** Names a table's rows as the policies show them to one caller. Callers share rollups only where it is the same. */
export function scopeOf(
  { source, masks, rowCondition }: Relation,
  variables: ReadonlyMap<string, unknown> | undefined,
  settings: { readonly secret?: string; readonly timeZone: string },
): string {
  const filter = rowCondition && [rowCondition.sql, rowCondition.fields, [...(variables ?? [])]];
  const hashKey = [...masks.values()].includes("hash") ? settings.secret : undefined;
  return digestOf([source.files.cacheKey(""), filter, [...masks], hashKey, settings.timeZone]);
}

/** Names a data file and its deletes. A name such as `part-0.parquet` comes from where files are overwritten. */
export async function contentOf({ file, deletes }: ScanTask, { source: { files } }: Relation): Promise<string> {
  const mayChange = !files.isRemote || !hasUniqueName(parseLocation(file.path));
  const removed = deletes.map((each) =>
    JSON.stringify([
      each.path,
      each.sizeBytes,
      each.recordCount,
      each.kind === "vector" ? each.range : each.kind === "equality" && each.equalityIds,
    ]),
  );
  const version = mayChange ? await files.version(file.path) : undefined;
  return JSON.stringify([file.path, file.sizeBytes, file.recordCount, version, removed.sort()]);
}

/** Gives the key of each file's rollup. `fields` are the columns that the definition reads. */
export function keyMaker(scope: string, definition: Definition, fields: readonly Field[], relation: Relation) {
  const read = [...fields, ...(relation.rowCondition?.fields ?? [])].map(({ id }) => id);
  const prefix = digestOf([scope, definition]);
  // A mask hides the type that a column is stored as, and an equality delete reads columns of its own.
  const identities = new Map(relation.version.schema.fields.map((field) => [field.id, identityOf(field)]));
  return ({ file, deletes }: ScanTask, content: string): string => {
    const compared = deletes.flatMap((each) => (each.kind === "equality" ? each.equalityIds : []));
    const ids = [...new Set([...read, ...compared])].sort((a, b) => a - b);
    const mapping = relation.source.nameMapping?.filter(({ fieldId = -1 }) => ids.includes(fieldId));
    const stored = file.storedFields?.filter(({ id }) => ids.includes(id));
    return digestOf([
      prefix,
      content,
      mapping,
      stored,
      ids.map((id) => [identities.get(id), file.identityValues.has(id), file.identityValues.get(id)]),
    ]);
  };
}
