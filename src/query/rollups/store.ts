import { readFileSync, statSync } from "node:fs";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { Config } from "../../config/config.js";
import type { Relation } from "../../engine/engine.js";
import { checksumOf, DiskCache, type HeldFile } from "../../storage/cache/disk-cache.js";
import { hasUniqueName, parseLocation } from "../../storage/location.js";
import type { ScanTask } from "../../table/scan-task.js";
import type { Field } from "../../table/types.js";
import { type Definition, definitionSchema, digestOf } from "./definition.js";

/** For one table under one policy. The oldest makes way. */
const MAX_DEFINITIONS = 16;
/** While a file is held under one path, the next query finds the engine's instance still open on it. */
const HOLD_MS = 60_000;

const definitionsSchema = z.array(definitionSchema);
/** Without a checksum, the file's rollup would have been too large to keep. */
const entrySchema = z.object({ rows: z.number(), checksum: z.string().optional() });

/** The rollup of one data file, as a Parquet file on local disk. */
export interface FileRollup {
  readonly path: string;
  readonly rows: number;
}

interface Held extends FileRollup, HeldFile {
  /** Its size and time when its checksum was compared. */
  readonly stamp: string;
}

/**
 * Rollups in the file cache, which bounds their size and shares them among processes. A key holds all that decides a
 * rollup's rows, so none is ever stale.
 */
export class RollupStore {
  private readonly disk: DiskCache;
  private readonly held = new LRUCache<string, Held>({
    max: 20_000,
    ttl: HOLD_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: (held) => held.release(),
  });

  constructor(cache: Config["cache"]) {
    this.disk = new DiskCache(cache);
  }

  async definitions(scope: string): Promise<Definition[]> {
    return definitionsSchema.safeParse(await this.record(`rollups ${scope}`)).data ?? [];
  }

  async addDefinition(scope: string, definition: Definition): Promise<void> {
    const others = (await this.definitions(scope)).filter((each) => digestOf(each) !== digestOf(definition));
    await this.disk.write(
      `rollups ${scope}`,
      Buffer.from(JSON.stringify([...others, definition].slice(-MAX_DEFINITIONS))),
    );
  }

  /** Undefined for one that is missing or damaged. */
  async find(key: string): Promise<FileRollup | "not-kept" | undefined> {
    const known = this.held.get(key);
    if (known && known.stamp === stampOf(known.path)) return known;
    const { rows = 0, checksum } = entrySchema.safeParse(await this.record(`rollup ${key}`)).data ?? { checksum: "" };
    if (!checksum) return checksum === undefined ? "not-kept" : undefined;
    const file = await this.disk.hold(
      `rollup ${key} ${checksum}`,
      (path) => checksumOf(readFileSync(path)) === checksum,
    );
    if (!file) return undefined;
    const held = { ...file, rows, stamp: stampOf(file.path) };
    this.held.set(key, held);
    return held;
  }

  /** `write` fills a file, and gives its rows, or undefined if it is not to be kept. Gives whether it was. */
  async add(key: string, write: (path: string) => Promise<number | undefined>): Promise<boolean> {
    const draft = await this.disk.draft();
    try {
      const rows = await write(draft.path);
      const bytes = rows === undefined ? undefined : readFileSync(draft.path);
      const checksum = bytes && checksumOf(bytes);
      if (bytes) (await this.disk.addUnflushed(`rollup ${key} ${checksum}`, bytes)).release();
      await this.disk.write(`rollup ${key}`, Buffer.from(JSON.stringify({ rows: rows ?? 0, checksum })));
      return bytes !== undefined;
    } finally {
      draft.release();
    }
  }

  close(): void {
    this.held.clear();
  }

  private async record(key: string): Promise<unknown> {
    return JSON.parse((await this.disk.read(key))?.toString() ?? "null");
  }
}

function stampOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return `${stats?.size} ${stats?.mtimeMs}`;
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
  const ids = [...fields, ...(relation.rowCondition?.fields ?? [])].map(({ id }) => id).sort((a, b) => a - b);
  const mapping = relation.source.nameMapping?.filter(({ fieldId = -1 }) => ids.includes(fieldId));
  const prefix = digestOf([scope, definition, mapping]);
  return ({ file }: ScanTask, content: string): string => {
    const stored = file.storedFields?.filter(({ id }) => ids.includes(id));
    return digestOf([
      prefix,
      content,
      stored,
      ids.map((id) => [file.identityValues.has(id), file.identityValues.get(id)]),
    ]);
  };
}
