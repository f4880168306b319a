import { mapConcurrently } from "../../async/concurrency.js";
import { hasCode } from "../../errors.js";
import type { TableName } from "../../table/names.js";
import { counted, explained } from "../check/finding.js";
import { DbtProject, type Manifest } from "./dbt-manifest.js";
import { outlineOf, personalColumns, profileTable, type TableProfile } from "./discovery/profile.js";
import type { Profiler } from "./discovery/profiler.js";
import { type ForeignKey, foreignKeysAmong } from "./discovery/relationships.js";
import { copiesAmong, ranked, some } from "./selection.js";

/** Which tables are most joined is known only once their rows are read, so more are read than will be drafted. */
const READ_FOR_EACH_DRAFTED = 10;
const PARALLEL_TABLES = 2;

export type Progress = (line: string) => void;

export interface Survey {
  /** Without copies of other tables. */
  readonly profiles: readonly TableProfile[];
  readonly links: ReadonlyMap<TableProfile, readonly ForeignKey[]>;
  /** Of every table, whether or not its rows were read. */
  readonly personal: readonly Pick<TableProfile, "table" | "personal">[];
  readonly dbt?: DbtProject;
}

/** Reads the metadata of all the tables, and the rows of the largest and freshest. */
export async function surveyLake(
  tables: readonly TableName[],
  { maxTables, manifest }: { readonly maxTables: number; readonly manifest?: Manifest },
  { operator, note }: Profiler,
  progress: Progress,
): Promise<Survey> {
  /** Notes come in the order of the tables, whichever ends first. */
  async function forEach<Item extends { readonly table: TableName }, Result>(
    items: readonly Item[],
    doing: string | undefined,
    work: (item: Item, profiler: Profiler) => Promise<Result>,
  ): Promise<Result[]> {
    const limits = {
      concurrency: Math.min(PARALLEL_TABLES, operator.config.limits.concurrency),
      signal: operator.stop,
    };
    const done = await mapConcurrently(items.entries(), limits, async ([at, item]) => {
      const { name } = item.table;
      const notes: string[] = [];
      if (doing) progress(`[${at + 1}/${items.length}] ${doing} ${name}`);
      try {
        return { notes, results: [await work(item, { operator, note: (sentence) => void notes.push(sentence) })] };
      } catch (error) {
        const why = hasCode(error, "UNSUPPORTED") ? error.message : explained(error);
        return { notes: [`Skipped ${name}: ${why.replace(`${name}: `, "")}`], results: [] };
      }
    });
    for (const sentence of done.flatMap(({ notes }) => notes)) note(sentence);
    return done.flatMap(({ results }) => results);
  }

  const dbt = manifest && new DbtProject(manifest, tables);
  if (dbt) note(`dbt's manifest describes ${dbt.size} of the ${counted(tables.length, "table")}.`);
  const named = tables.map((table) => ({ table }));
  const outlines = await forEach(named, undefined, async ({ table }) => {
    const outline = await outlineOf(table, operator);
    return dbt?.describe(outline) ?? outline;
  });
  const read = new Set(ranked(outlines).slice(0, READ_FOR_EACH_DRAFTED * maxTables));
  const unread = outlines.filter((each) => !read.has(each));
  if (unread.length) {
    note(
      `Read only the metadata of the ${unread.length} smallest and stalest tables. A higher --max-tables reads more.`,
    );
  }
  const toRead = outlines.filter((each) => read.has(each));
  const all = await forEach(toRead, "Reading", (outline, profiler) => profileTable(outline, tables, profiler));

  const copies = copiesAmong(all);
  if (copies.size)
    note(`Drafted no model for what look like copies: ${some([...copies].map(({ table }) => table.name))}.`);
  const profiles = all.filter((each) => !copies.has(each));
  const foreignKeysOf = foreignKeysAmong(profiles, dbt?.declares);
  const links = await forEach(profiles, "Checking relationships from", async (from, profiler) => {
    return [from, await foreignKeysOf(from, profiler)] as const;
  });
  const personal = [...all, ...unread.map((each) => ({ ...each, personal: personalColumns(each) }))];
  return { profiles, links: new Map(links), personal: personal.filter((each) => each.personal.length), dbt };
}
