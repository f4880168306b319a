import { type PersonalColumn, personalColumn } from "../../../access/personal-columns.js";
import { LakehouseError } from "../../../errors.js";
import { quoteName } from "../../../sql/quote.js";
import type { TableName } from "../../../table/names.js";
import { ancestry } from "../../../table/table.js";
import type { Field } from "../../../table/types.js";
import { metadataOf, type Operator } from "../../check/operator.js";
import { isCurrency, isIdLike, timeField } from "./guesses.js";
import { keysOf } from "./keys.js";
import { countsOf, type Profiler, tableSql } from "./profiler.js";
import { type Head, headOf, type Sketch, sketchesOf } from "./sketch.js";

/** A larger table is sketched from a sample, and so only its names can suggest its key. */
const MAX_ROWS_SKETCHED = 20_000_000;

/** What metadata alone says of a table. */
export interface TableOutline {
  readonly table: TableName;
  readonly description?: string;
  readonly fields: readonly Field[];
  /** Roughly, since deletes may not be counted. */
  readonly rows: number;
  readonly updatedMs: number;
  readonly identifierIds: readonly number[];
  readonly time?: Field;
}

/** What a join needs to know of its two ends. */
export interface JoinEnd extends TableOutline {
  /** Unique today, the primary key first. */
  readonly keys: readonly (readonly Field[])[];
  readonly sketches: ReadonlyMap<Field, Sketch>;
}

export interface PersonalField extends PersonalColumn {
  readonly path: readonly string[];
  /** It is a column whose name would look personal in any table. */
  readonly isEvident: boolean;
}

export interface TableProfile extends JoinEnd {
  readonly personal: readonly PersonalField[];
}

/** What only a table that is drafted needs. */
export interface DraftedTable extends TableProfile {
  /** Columns that should always have a value, and do today. */
  readonly required: ReadonlySet<Field>;
  /** Its columns that name a currency, and whether they hold only one today. */
  readonly currency?: { readonly fields: readonly Field[]; readonly isSingle: boolean };
}

export function outlineOf(table: TableName, operator: Operator): Promise<TableOutline> {
  return operator.stepWithoutContracts(async ({ session }) => {
    const view = await session.table(table.name);
    if (view.isView) throw new LakehouseError("UNSUPPORTED", `${table.name} is a view, which a draft leaves out.`);
    const [{ fields }, metadata] = [await view.shape(), metadataOf(view)];
    const { currentSnapshot: snapshot, currentSchema: schema } = metadata;
    const [commit] = await ancestry(metadata, snapshot, 1);
    const counted = () => metadata.statistics({ snapshot, schema }, session.call.signal);
    return {
      table,
      description: metadata.comment,
      fields,
      rows: commit?.counts.totalRows ?? (await counted()).rowCount ?? 0,
      updatedMs: snapshot?.timestampMs ?? 0,
      identifierIds: schema.identifierFieldIds,
      time: timeField(fields, new Set(metadata.partitioning.map(({ sourceId }) => sourceId))),
    };
  });
}

/** Throws when the table cannot be read. */
export async function profileTable(
  outline: TableOutline,
  lake: readonly TableName[],
  profiler: Profiler,
): Promise<TableProfile> {
  const { table, fields, identifierIds } = outline;
  const { operator } = profiler;
  const hasFiles = await operator.stepWithoutContracts(async ({ session }) => {
    const view = await session.table(table.name);
    const hasFiles = await view.probeFiles();
    // It fails for a schema that the engine cannot take.
    await view.facts();
    return hasFiles;
  });
  const topLevel = identifierIds.flatMap((id) => fields.filter((field) => field.id === id));
  const declared = topLevel.length === identifierIds.length ? topLevel : [];
  if (declared.length < identifierIds.length)
    profiler.note(`${table.name} has a nested identifier field, which is no model key.`);

  const head: Head = hasFiles ? await headOf(table, fields, operator) : new Map();
  const sketches = await sketchesOf(table, head, outline.rows > MAX_ROWS_SKETCHED, operator);
  // Every guess would hold on an empty table, so it gets only what its schema declares.
  const keys = hasFiles ? await keysOf({ table, fields, declared, head, sketches }, lake, profiler) : [declared];
  return { ...outline, keys: keys.filter(({ length }) => length), sketches, personal: personalColumns(outline, head) };
}

/** A struct's members are judged one by one, unless the whole of it looks personal. */
export function personalColumns({ table, fields }: TableOutline, head?: Head): PersonalField[] {
  const within = (members: readonly Field[], above: readonly string[]): PersonalField[] =>
    members.flatMap((field) => {
      const path = [...above, field.name];
      const found = personalColumn({ ...field, table: table.parts.at(-1), values: head?.get(field) });
      const isEvident = !above.length && personalColumn({ name: field.name, type: field.type }) !== undefined;
      return found
        ? { ...found, path, isEvident }
        : field.type.kind === "struct"
          ? within(field.type.fields, path)
          : [];
    });
  return within(fields, []);
}

export async function forDrafting(profile: TableProfile, profiler: Profiler): Promise<DraftedTable> {
  const { fields, keys, time } = profile;
  const expected = fields.filter(
    (field) => field.required || keys[0]?.includes(field) || field === time || isIdLike(field),
  );
  return {
    ...profile,
    currency: await currencyOf(profile, profiler),
    required: await withoutNulls(profile, expected, profiler),
  };
}

async function currencyOf({ table, fields: all }: TableOutline, profiler: Profiler): Promise<DraftedTable["currency"]> {
  const fields = all.filter(isCurrency);
  if (!fields.length) return undefined;
  const sql = `SELECT count(*) FROM (SELECT DISTINCT ${fields.map(({ name }) => quoteName(name)).join(", ")} FROM ${tableSql(table)})`;
  const [count] = (await countsOf({ sql }, `whether the money of ${table.name} is in one currency`, profiler)) ?? [];
  return { fields, isSingle: count === 1 };
}

async function withoutNulls(
  { table }: TableOutline,
  fields: readonly Field[],
  profiler: Profiler,
): Promise<Set<Field>> {
  const required = new Set<Field>();
  const check = async (some: readonly Field[]): Promise<undefined> => {
    const sql = `SELECT count(*), ${some.map(({ name }) => `count(${quoteName(name)})`).join(", ")} FROM ${tableSql(table)}`;
    const subject = `whether (${some.map(({ name }) => name).join(", ")}) of ${table.name} can be required`;
    // One column without statistics has every file read, where metadata would settle the others.
    const apart = async (): Promise<undefined> => {
      for (const field of some) await check([field]);
    };
    const [rows, ...counts] = (await countsOf({ sql }, subject, profiler, some.length > 1 ? apart : undefined)) ?? [];
    for (const [index, field] of some.entries())
      if (rows !== undefined && counts[index] === rows && (rows || field.required)) required.add(field);
  };
  if (fields.length) await check(fields);
  return required;
}
