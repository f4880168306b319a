import type { ExportFile } from "../engine/engine.js";
import { foldName } from "../sql/quote.js";
import type { QueryContext, QueryRequest } from "./context.js";
import { tooMuchToScan } from "./cost.js";
import { emptyResult, type QueryResult } from "./result.js";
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
  const { prepared, result } = await prepareWhole(request, context);
  const names = distinctNames(result.columns.map(({ name }) => name));
  const write = () => context.engine.export(prepared.query, { ...request.file, names }, request.signal);
  const { rows, asText } = await context.admit(write).catch(inCallersWords(prepared));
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

/** Plans the reading of all of a query's rows, and refuses it past `limits.max-scan`. */
export async function prepareWhole(request: QueryRequest, context: QueryContext) {
  const { limits, engine } = context;
  const prepared = await prepare(await parseAndExpand(request, context), request, {}, context);
  const { scans, cost } = prepared;
  const { truncated: _, ...result } = emptyResult(prepared, request, engine.name);
  if (cost.bytes > limits.maxScanBytes) throw tooMuchToScan(scans, cost, limits.maxScanBytes);
  return { prepared, result };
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
