import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { ColumnTag, DeclaredTags } from "../config/config.js";
import { writeWhole } from "./coverage-store.js";

/** What one model or contract file says about tags. */
export interface FileTags extends DeclaredTags {
  /** The tables and queries that it describes, with tags or without. */
  readonly subjects: readonly string[];
}

export interface TagFile extends FileTags {
  /** From its folder. */
  readonly path: string;
  /** It has no mistake, and has stood unchanged for long enough to be fully saved. */
  readonly isSettled: boolean;
}

export interface RecordedTag extends ColumnTag {
  readonly file: string;
}

const Stored = z.object({
  version: z.literal(1),
  tags: z.array(
    z.object({
      file: z.string(),
      subject: z.string(),
      table: z.array(z.string()),
      column: z.array(z.string()),
      tag: z.string(),
      inferred: z.boolean().optional(),
    }),
  ),
});

const keyOf = ({ table, column, tag }: ColumnTag): string => JSON.stringify([table, column, tag]);

/**
 * The tags in force: all that the files declare, and those on record that nobody has deliberately removed. A tag is
 * removed only by a settled file that still describes its table without it, so one that is gone or cut short removes none.
 */
export function tagsInForce(recorded: readonly RecordedTag[], files: readonly TagFile[]): RecordedTag[] {
  const declared = files.flatMap(({ path, columns }) => columns.map((tag) => ({ ...tag, file: path })));
  const inFiles = new Set(declared.map((tag) => `${tag.file}\n${keyOf(tag)}`));
  const settled = new Map(files.flatMap((file) => (file.isSettled ? [[file.path, file]] : [])));
  const moved = new Set([...settled.values()].flatMap(({ columns }) => columns.map(keyOf)));
  const held = recorded.filter(
    (tag) =>
      !inFiles.has(`${tag.file}\n${keyOf(tag)}`) &&
      !moved.has(keyOf(tag)) &&
      !settled.get(tag.file)?.subjects.includes(tag.subject),
  );
  return [...declared, ...held];
}

/** Keeps one folder's tags across restarts, beside the record of covered tables. */
export class TagRecord {
  readonly file: string;

  constructor(coverage: string, folder: string) {
    this.file = join(coverage, ".tags", `${createHash("sha256").update(folder).digest("hex")}.json`);
  }

  async read(): Promise<RecordedTag[]> {
    const text = await readFile(this.file, "utf8").catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw error;
    });
    return text === undefined ? [] : Stored.parse(JSON.parse(text)).tags;
  }

  write(tags: readonly RecordedTag[]): Promise<void> {
    return writeWhole(this.file, JSON.stringify({ version: 1, tags }));
  }
}
