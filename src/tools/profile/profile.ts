import type { ShownMask } from "../../config/config.js";
import type { Json } from "../../engine/engine.js";
import type { QueryResult } from "../../query/result.js";
import type { Session } from "../../query/session.js";
import { sqlType } from "../../sql/column-types.js";
import { quoteName } from "../../sql/quote.js";
import { abridged, jsonBytes } from "../output/size.js";
import { hasValues, MAX_VALUE_LENGTH, MAX_VALUES } from "./column-sql.js";
import { type LeafColumn, leafColumns } from "./leaf-columns.js";
import { type Ask, type Measured, measureColumn, unlessTooLarge } from "./measure.js";

/** Each column is a query of its own, so that memory and the scan limit apply to one column at a time. */
const MAX_COLUMNS = 30;
/** Where no value repeats, none is commonest, and a few show what they look like. */
const EXAMPLES = 3;
const SAMPLED =
  "Some columns pass limits.max-scan. Their figures under sampled describe only that many rows, so other values may exist " +
  "and counts are not the table's. Their other figures are exact.";
const PARTLY_SEARCHED =
  "Columns that pass limits.max-scan were searched only in part, so a value may exist and not be found.";

export interface ProfileRequest {
  readonly table: string;
  readonly columns: readonly string[];
  readonly like?: string;
  readonly asOf?: string;
}

export interface ValueCount {
  readonly value: Json;
  readonly count: Json;
}

/** A redacted column has no figures, since those of its NULLs would look like facts. */
export interface ColumnProfile {
  readonly name: string;
  readonly type: string;
  readonly mask?: ShownMask;
  readonly nulls?: Json;
  readonly distinct?: Json;
  readonly min?: Json;
  readonly max?: Json;
  readonly top_values?: readonly ValueCount[];
  /** With `like`, in place of `top_values`: closest first. */
  readonly matches?: readonly ValueCount[];
  /** The figures that describe only a sample of this many rows. */
  readonly sampled?: { readonly rows: Json; readonly figures: readonly string[] };
}

export interface Profile {
  readonly table: string;
  /** Null when the rows cannot be counted within `limits.max-scan`. */
  readonly row_count: Json;
  readonly columns: readonly ColumnProfile[];
  readonly snapshots: readonly string[];
  readonly notices: readonly string[];
}

export async function profileTable(session: Session, request: ProfileRequest, maxBytes: number): Promise<Profile> {
  const { like, asOf } = request;
  const table = await session.table(request.table);
  const all = leafColumns(table.name, await table.shape({ asOf }), request.columns);
  const searching = like !== undefined && !request.columns.length;
  const leaves = searching ? all.filter(({ type, mask }) => type.kind === "string" && !mask) : all;
  const ask: Ask = (query) => session.query({ ...query, asOf }).catch(unlessTooLarge);
  const from = table.parts.map(quoteName).join(".");
  // A query of no rows still names the snapshot, and brings the table's notices.
  const counted =
    (await ask({ sql: `SELECT count(*) FROM ${from}` })) ??
    (await session.query({ sql: `SELECT 1 FROM ${from} WHERE false`, asOf }));

  const notices = new Set(counted.notices);
  if (!counted.rows.length) notices.add("Counting the rows would pass limits.max-scan.");
  const columns: ColumnProfile[] = [];
  const profile = (): Profile => ({
    table: table.name,
    row_count: counted.rows[0]?.[0] ?? null,
    columns,
    snapshots: counted.snapshots,
    notices: [...notices],
  });
  const closingBytes = Math.min(600, maxBytes / 4);
  let done = 0;
  for (const leaf of leaves.slice(0, MAX_COLUMNS)) {
    session.call.progress(`Profiling ${leaf.name}`);
    const measured = leaf.mask === "redact" ? {} : await measureColumn(table, leaf, like, ask);
    const column = withExact(columnProfile(leaf, measured.result, like !== undefined), measured);
    const said = noticesOn(leaf, column, measured, like !== undefined).filter((notice) => !notices.has(notice));
    if (searching && measured.exact) notices.add(PARTLY_SEARCHED);
    if (!searching || column.matches?.length) {
      if (columns.length && jsonBytes([profile(), column, said]) > maxBytes - closingBytes) break;
      columns.push(column);
      for (const notice of said) notices.add(notice);
    }
    done++;
  }

  const left = leaves.slice(done).map(({ name }) => name);
  if (left.length) {
    const text = `${left.length} more columns were not profiled. Name them in columns: ${left.join(", ")}`;
    notices.add(abridged(text, closingBytes / 2));
  }
  if (searching && !columns.length) {
    notices.add(`No value resembles that text in the ${done} unmasked text columns that were searched.`);
  }
  return profile();
}

function columnProfile(leaf: LeafColumn, result: QueryResult | undefined, matching: boolean): ColumnProfile {
  const { name, mask } = leaf;
  const column = { name, type: result?.columns[0]?.type ?? sqlType(leaf.type), ...(mask && { mask }) };
  const [, , nulls, distinct, min = null, max = null] = result?.rows[0] ?? [];
  if (!result || nulls === undefined) return column;
  if (!hasValues(leaf)) return { ...column, nulls };
  const values = result.rows.flatMap(([value = null, count = null]) => (count === null ? [] : { value, count }));
  const allDiffer = !matching && values.length > MAX_VALUES && values[0]?.count === 1;
  const shown = values.slice(0, allDiffer ? EXAMPLES : MAX_VALUES);
  // The order of hashes says nothing about the values.
  const range = mask || min === null ? {} : { min, max };
  return { ...column, nulls, distinct, ...range, ...(matching ? { matches: shown } : { top_values: shown }) };
}

function withExact(column: ColumnProfile, { result, exact }: Measured): ColumnProfile {
  if (!exact) return column;
  const figures = Object.keys(column).filter((key) => !["name", "type", "mask"].includes(key) && !(key in exact));
  return { ...column, ...exact, ...(figures.length > 0 && { sampled: { rows: result?.rows[0]?.[6] ?? 0, figures } }) };
}

function noticesOn(leaf: LeafColumn, column: ColumnProfile, { result, exact }: Measured, matching: boolean): string[] {
  if (!result && exact)
    return ["Where not even a sample fits limits.max-scan, a column has only what metadata proves."];
  if (!result) return ["Columns marked redact are masked by policy, and are not profiled."];
  const values = (column.matches ?? column.top_values ?? []).map(({ value }) => value);
  const isCut = (value: Json | undefined) => typeof value === "string" && [...value].length > MAX_VALUE_LENGTH;
  return [
    ...result.notices,
    ...(column.sampled ? [SAMPLED] : []),
    ...([...values, column.min, column.max].some(isCut)
      ? [`Text longer than ${MAX_VALUE_LENGTH} characters was cut, and ends in "…".`]
      : []),
    ...(matching && result.rows.length > MAX_VALUES ? [`More values of ${leaf.name} match than are shown.`] : []),
  ];
}
