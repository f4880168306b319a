import type { ExportFile, PlannedQuery } from "../engine/engine.js";
import { foldName } from "../sql/quote.js";
import type { QueryContext, QueryRequest } from "./context.js";
import { emptyResult, type QueryResult } from "./result.js";
import { detourOf, type Route, routeOf } from "./route.js";
import { inCallersWords, parseAndExpand, prepare } from "./run.js";

const MAX_LISTED = 5;

export interface ExportRequest extends Pick<QueryRequest, "sql" | "asOf" | "snapshots" | "changes"> {
  readonly file: Omit<ExportFile, "names">;
  /** Stops the export as the call's own signal does. */
  readonly signal: AbortSignal;
}

export interface ExportResult extends Pick<QueryResult, "columns" | "snapshots" | "scan" | "notices" | "range"> {
  readonly rows: number;
}

/** The governed path, ending in a file where `runQuery` ends in a page. */
export async function exportQuery(request: ExportRequest, context: QueryContext): Promise<ExportResult> {
  const { result, names, rows, asText } = await readWhole(request, request.signal, context, async (query, result) => {
    const names = distinctNames(result.columns.map(({ name }) => name));
    return { result, names, ...(await context.engine.export(query, { ...request.file, names }, request.signal)) };
  });
  const renamed = names.filter((name, index) => name !== result.columns[index]?.name);
  const texts = names.filter((_, index) => asText.includes(index));
  return {
    ...result,
    rows,
    columns: result.columns.map(({ name, type }, index) => ({ name: names[index] ?? name, type })),
    notices: [
      ...result.notices,
      ...(renamed.length ? [`Columns that repeat an earlier name were renamed: ${listed(renamed)}.`] : []),
      ...(texts.length ? [asTextNotice(request.file.format, listed(texts))] : []),
    ],
  };
}

function asTextNotice(format: ExportFile["format"], columns: string): string {
  return format === "xlsx"
    ? `Values that a cell cannot hold exactly were written as text, which SUM and date filters skip, in ${columns}. ` +
        "To get numbers and dates, round to 15 digits and to milliseconds."
    : `Values of a type that the format lacks were written as text, in ${columns}.`;
}

/** Hands `write` a query for all of the rows, which the embedded engine runs. The cluster's rows are first spooled to disk. */
export async function readWhole<T>(
  request: QueryRequest,
  signal: AbortSignal,
  context: QueryContext,
  write: (query: PlannedQuery, result: Omit<QueryResult, "truncated">) => Promise<T>,
): Promise<T> {
  const prepared = await prepare(await parseAndExpand(request, context), request, {}, context);
  const { query } = prepared;
  let isWriting = false;
  const by = async ({ engine, notices, refusal }: Route): Promise<T> => {
    const { truncated: _, ...result } = emptyResult(prepared, request, engine.name);
    if (refusal) throw refusal;
    const use = (rows: PlannedQuery) => {
      isWriting = true;
      return write(rows, { ...result, notices: [...result.notices, ...notices] });
    };
    const read = () =>
      "allRows" in engine ? context.engine.spooled(query.columns, engine.allRows(query, signal), use) : use(query);
    return context.admit(read).catch(inCallersWords(prepared));
  };
  const route = routeOf(prepared, request, context);
  return by(route).catch((error) =>
    isWriting ? Promise.reject(error) : by(detourOf(route, error, prepared, context)),
  );
}

/** Most readers refuse a file in which two columns share a name, or drop one of them. */
export function distinctNames(names: readonly string[]): string[] {
  const taken = new Set(names.map(foldName));
  const seen = new Set<string>();
  return names.map((name) => {
    let distinct = name;
    if (seen.has(foldName(name))) for (let n = 1; taken.has(foldName(distinct)); n++) distinct = `${name}_${n}`;
    seen.add(foldName(name));
    taken.add(foldName(distinct));
    return distinct;
  });
}

function listed(names: readonly string[]): string {
  const shown = names.slice(0, MAX_LISTED).map((name) => name.slice(0, 40));
  return `${shown.join(", ")}${names.length > MAX_LISTED ? " and more" : ""}`;
}
