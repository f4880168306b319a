import { hasCode, LakehouseError } from "../../errors.js";
import type { QueryRequest } from "../../query/context.js";
import { isTooMuchToScan } from "../../query/cost.js";
import { distinctKeys } from "../../sql/keys.js";
import { quoteName } from "../../sql/quote.js";
import type { TableName } from "../../table/names.js";
import type { Field } from "../../table/types.js";
import { explained } from "../check/finding.js";
import { metadataOf, type Operator } from "../check/operator.js";
import { isCurrency, isIdLike, keyCandidates, timeField } from "./guesses.js";

const MAX_KEY_GUESSES = 3;

/** What is known of one table. It holds no value from its rows. */
export interface TableProfile {
  readonly table: TableName;
  readonly description?: string;
  readonly fields: readonly Field[];
  /** Unique and never NULL today. Empty when none was found. */
  readonly key: readonly Field[];
  readonly time?: Field;
  /** Columns that should always have a value, and do today. */
  readonly required: ReadonlySet<Field>;
  /** Its columns that name a currency, and whether they hold only one today. */
  readonly currency?: { readonly fields: readonly Field[]; readonly isSingle: boolean };
}

export interface Profiler {
  readonly operator: Operator;
  note(sentence: string): void;
}

export const tableSql = ({ parts }: TableName): string => parts.map(quoteName).join(".");

/**
 * The one row of a query of counts. Undefined, with a note, when a limit keeps it from running. `instead` gives the counts
 * in another way when the limit is `limits.max-scan`.
 */
export async function countsOf(
  request: string | QueryRequest,
  subject: string,
  { operator, note }: Profiler,
  instead?: () => Promise<number[] | undefined>,
): Promise<number[] | undefined> {
  try {
    const query = typeof request === "string" ? { sql: request } : request;
    const { rows } = await operator.stepWithoutContracts(({ session }) => session.query(query));
    return rows[0]?.map(Number);
  } catch (error) {
    if (instead && isTooMuchToScan(error)) return instead();
    if (!hasCode(error, "LIMIT_EXCEEDED", "TIMEOUT")) throw error;
    const limit = error.code === "TIMEOUT" ? "It would pass limits.timeout." : explained(error);
    note(`Did not check ${subject}, and so left it out. ${limit}`);
    return undefined;
  }
}

/** Throws when the table cannot be read. */
export async function profileTable(
  table: TableName,
  lake: readonly TableName[],
  profiler: Profiler,
): Promise<TableProfile> {
  const { fields, metadata, hasFiles } = await profiler.operator.stepWithoutContracts(async ({ session }) => {
    const view = await session.table(table.name);
    if (view.isView) throw new LakehouseError("UNSUPPORTED", `${table.name} is a view, which a draft leaves out.`);
    const hasFiles = await view.probeFiles();
    // It fails for a schema that the engine cannot take.
    await view.facts();
    return { fields: (await view.shape()).fields, metadata: metadataOf(view), hasFiles };
  });
  const time = timeField(fields, new Set(metadata.partitioning.map(({ sourceId }) => sourceId)));
  const ids = metadata.currentSchema.identifierFieldIds;
  const topLevel = ids.flatMap((id) => fields.filter((field) => field.id === id));
  const declared = topLevel.length === ids.length ? topLevel : [];
  if (declared.length < ids.length)
    profiler.note(`${table.name} has a nested identifier field, which is no model key.`);

  const known = {
    table,
    description: metadata.comment,
    fields,
    time,
    currency: await currencyOf(table, fields, profiler),
  };
  // Every guess would hold on an empty table, so it gets only what its schema declares.
  if (!hasFiles) return { ...known, key: declared, required: new Set(fields.filter(({ required }) => required)) };

  const guesses = keyCandidates(table, fields, lake).slice(0, MAX_KEY_GUESSES);
  const key = await verifiedKey(table, declared, guesses, profiler);
  const expected = fields.filter((field) => field.required || key.includes(field) || field === time || isIdLike(field));
  return { ...known, key, required: await withoutNulls(table, expected, profiler) };
}

/** Iceberg does not enforce identifier fields, so they are tested like any guess. */
async function verifiedKey(table: TableName, declared: Field[], guesses: Field[], profiler: Profiler) {
  const others = guesses.filter((field) => declared.length !== 1 || field !== declared[0]).map((field) => [field]);
  for (const key of declared.length ? [declared, ...others] : others) {
    const columns = key.map(({ name }) => quoteName(name));
    const sql = `SELECT count(*), ${distinctKeys(columns)} FROM ${tableSql(table)}`;
    const subject = `(${key.map(({ name }) => name).join(", ")}) as the key of ${table.name}`;
    const counts = await countsOf(sql, subject, profiler);
    if (!counts) break;
    const [rows, distinct] = counts;
    if (rows === distinct && (rows || key === declared)) return key;
    if (rows) profiler.note(`Did not take ${subject}: it repeats or is NULL in some rows.`);
  }
  return [];
}

async function currencyOf(
  table: TableName,
  all: readonly Field[],
  profiler: Profiler,
): Promise<TableProfile["currency"]> {
  const fields = all.filter(isCurrency);
  if (!fields.length) return undefined;
  const sql = `SELECT count(*) FROM (SELECT DISTINCT ${fields.map(({ name }) => quoteName(name)).join(", ")} FROM ${tableSql(table)})`;
  const [count] = (await countsOf(sql, `whether the money of ${table.name} is in one currency`, profiler)) ?? [];
  return { fields, isSingle: count === 1 };
}

async function withoutNulls(table: TableName, fields: readonly Field[], profiler: Profiler): Promise<Set<Field>> {
  const required = new Set<Field>();
  const check = async (some: readonly Field[]): Promise<undefined> => {
    const sql = `SELECT count(*), ${some.map(({ name }) => `count(${quoteName(name)})`).join(", ")} FROM ${tableSql(table)}`;
    const subject = `whether (${some.map(({ name }) => name).join(", ")}) of ${table.name} can be required`;
    // One column without statistics has every file read, where metadata would settle the others.
    const apart = async (): Promise<undefined> => {
      for (const field of some) await check([field]);
    };
    const [rows, ...counts] = (await countsOf(sql, subject, profiler, some.length > 1 ? apart : undefined)) ?? [];
    for (const [index, field] of some.entries())
      if (rows !== undefined && counts[index] === rows && (rows || field.required)) required.add(field);
  };
  if (fields.length) await check(fields);
  return required;
}
