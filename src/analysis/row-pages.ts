import { z } from "zod";
import type { QueryRequest, QueryResult, Session, TableName } from "../query/session.js";
import { encodeCursor, fingerprint, requireSame } from "./cursor.js";

const point = z.string().max(2000);

/** Fingerprints of the question, the snapshots that its first page read, and how many rows have been given. */
export const RowPosition = z.strictObject({
  table: z.string(),
  asked: z.tuple([z.string(), z.string(), z.string()]),
  snapshots: z.array(point).max(1000),
  since: point.optional(),
  offset: z.int().min(1),
});
type RowPosition = z.output<typeof RowPosition>;

export interface RowRequest {
  readonly asOf?: string;
  readonly since?: string;
  readonly sql?: string;
  readonly maxRows?: number;
}

export type RowPage = QueryResult & { readonly next_cursor?: string };

/** Every page reads the snapshots that the first one did, in the same order, whatever is committed meanwhile. */
export async function rowPage(
  session: Session,
  table: TableName,
  request: RowRequest,
  position?: RowPosition,
): Promise<RowPage> {
  if (position) requireSameQuestion(request, position);
  const since = position ? position.since : request.since;
  const offset = position?.offset ?? 0;
  const query: Omit<QueryRequest, "sql"> = {
    ...(position ? { snapshots: position.snapshots } : { asOf: request.asOf }),
    ...(since === undefined ? { subject: table.name } : { changes: { table: table.name, since } }),
    maxRows: request.maxRows,
    offset,
  };
  // Stored rows come in file order, which a snapshot fixes. Changed rows come out of a hash table.
  const everyRow = `SELECT * FROM ${table.name}${since === undefined ? "" : " ORDER BY ALL"}`;
  const result = await (request.sql === undefined
    ? session.query({ ...query, sql: everyRow })
    : inRepeatableOrder(session, { ...query, sql: request.sql }));
  if (!result.truncated || !result.rows.length) return result;

  const next: RowPosition = {
    table: fingerprint(table.name),
    asked: position?.asked ?? [fingerprint(request.asOf), fingerprint(request.since), fingerprint(request.sql)],
    snapshots: [...result.snapshots],
    since: result.range?.since,
    offset: offset + result.rows.length,
  };
  return { ...result, next_cursor: encodeCursor(next) };
}

/** The cursor holds both points, so they may be left out. The SQL is too long to carry. */
function requireSameQuestion({ asOf, since, sql }: RowRequest, { asked }: RowPosition): void {
  if (asOf !== undefined) requireSame("as_of", asOf, asked[0]);
  if (since !== undefined) requireSame("since", since, asked[1]);
  requireSame("sql", sql, asked[2]);
}

/** An unordered join or aggregate may give its rows differently at each offset, so pages would skip and repeat some. */
async function inRepeatableOrder(session: Session, query: QueryRequest): Promise<QueryResult> {
  if (/\border\s+by\b/i.test(query.sql)) {
    const result = await session.query(query);
    const advice = "Pages line up only if the outermost query has an ORDER BY that leaves no ties.";
    return result.truncated ? { ...result, notices: [...result.notices, advice] } : result;
  }
  // The first page runs as written, so that an error's position is in the caller's own text.
  if (!query.offset) {
    const result = await session.query(query);
    if (!result.truncated) return result;
  }
  const statement = query.sql.replace(/;\s*(--[^\n]*\s*)?$/, "");
  return session.query({ ...query, sql: `SELECT * FROM (\n${statement}\n) ORDER BY ALL` });
}
