import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { LakehouseError, messageOf } from "../errors.js";
import { joinName } from "../table/names.js";
import type { TableMetadata } from "../table/table.js";

type Path = readonly string[];

export type TableIdentity = Pick<TableMetadata, "identities">;

const VERSION = 1;
const Name = z.array(z.string()).min(2);
const Entry = z.object({
  version: z.literal(VERSION),
  table: z.string(),
  name: Name,
  /** Set by the `release` command: when read as `name`, the table no longer inherits the rules of these names. */
  released_from: z.array(Name).optional(),
});
type Entry = z.infer<typeof Entry>;

export const identityOf = ({ identities: [own] }: TableIdentity): string => own;

const digest = (text: string): string => createHash("sha256").update(text).digest("hex");

/**
 * Remembers the names under which policies and contracts have covered each table, so that a rename does not free it.
 * Each table has a folder, with a file for each name. No rule is stored, so editing the rules changes nothing here.
 * Files are written atomically and never cached, so processes and hosts share them without locks. Every failure is
 * UNAVAILABLE.
 */
export class CoverageStore {
  constructor(readonly root: string) {}

  async add(table: TableIdentity, name: Path): Promise<void> {
    await this.write({ version: VERSION, table: identityOf(table), name: [...name] });
  }

  /** The names whose rules the table also takes when it is read as `name`. */
  async otherNames(table: TableIdentity, name: Path): Promise<Path[]> {
    const entries = (await Promise.all(table.identities.map((each) => this.entriesIn(digest(each))))).flat();
    const own = joinName(name);
    const released = entries.flatMap((entry) => (joinName(entry.name) === own && entry.released_from) || []);
    const skipped = new Set([own, ...released.map(joinName)]);
    return entries.flatMap((entry) => (entry.released_from || skipped.has(joinName(entry.name)) ? [] : [entry.name]));
  }

  /** Every recorded name, fully qualified. A damaged entry is skipped here; reading its own table fails. */
  async names(): Promise<Set<string>> {
    const names = new Set<string>();
    for (const folder of await this.listed("")) {
      for (const { name } of await this.entriesIn(folder).catch(() => [])) names.add(joinName(name));
    }
    return names;
  }

  /** Removes all that is recorded of a table, damaged or not. */
  async forget(table: TableIdentity): Promise<void> {
    for (const identity of table.identities) {
      await rm(join(this.root, digest(identity)), { recursive: true, force: true }).catch(unusable("written"));
    }
  }

  /** Frees one name of a table that has several, and leaves the others as they are. */
  async release(table: TableIdentity, name: Path): Promise<void> {
    const from = await this.otherNames(table, name);
    const released_from = from.map((other) => [...other]);
    await this.write({ version: VERSION, table: identityOf(table), name: [...name], released_from });
  }

  private async write(entry: Entry): Promise<void> {
    const text = JSON.stringify(entry);
    const file = join(this.root, digest(entry.table), `${digest(text)}.json`);
    if (!existsSync(file)) await writeWhole(file, text).catch(unusable("written"));
  }

  private async entriesIn(folder: string): Promise<Entry[]> {
    const read = async (file: string) => {
      try {
        const entry = Entry.safeParse(JSON.parse(await readFile(file, "utf8")));
        if (entry.success) return entry.data;
        throw new Error(`it is not an entry of version ${VERSION}, the only one that this release reads`);
      } catch (error) {
        return unusable("read")(new Error(`${file}: ${messageOf(error)}`));
      }
    };
    const files = (await this.listed(folder)).filter((name) => name.endsWith(".json"));
    return Promise.all(files.map((name) => read(join(this.root, folder, name))));
  }

  private async listed(folder: string): Promise<string[]> {
    const names = await readdir(join(this.root, folder)).catch((error: NodeJS.ErrnoException) =>
      error.code === "ENOENT" ? [] : unusable("read")(error),
    );
    return names.filter((name) => !name.startsWith(".")).sort();
  }
}

/** The file appears whole or not at all. */
export async function writeWhole(file: string, text: string): Promise<void> {
  const draft = join(dirname(file), `.${randomUUID()}`);
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(draft, `${text}\n`, { mode: 0o600, flush: true });
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => undefined);
    throw error;
  }
}

/** A class of its own, to tell a failure of this store from a catalog's, which is also UNAVAILABLE. */
export class CoverageError extends LakehouseError {}

const unusable =
  (how: "read" | "written") =>
  (cause: unknown): never => {
    const message = `The record of which tables the rules cover (coverage.path) cannot be ${how}. Tell the lake's operator.`;
    throw new CoverageError("UNAVAILABLE", message, { cause });
  };
