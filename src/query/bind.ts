import { hasCode, type LakehouseError } from "../errors.js";
import { withoutBarriers } from "../session/views/guard.js";
import type { BindFailure, Binding, Demand } from "../sql/analyzer.js";
import { withConstantsInlined } from "../sql/constants.js";
import { checkResultDepth } from "../sql/expansion.js";
import { columnNarrower } from "../sql/named-columns.js";
import { type ParsedQuery, printRewritten } from "../sql/parse.js";
import { originalOffset, positionIn, SqlError } from "../sql/position.js";
import { rewriteReferences, standInName } from "../sql/rewrite.js";
import { readsClock } from "../sql/row-filter.js";
import type { ScopedNode } from "../sql/scope.js";
import { NO_SHORTCUTS } from "../sql/shortcuts.js";
import type { Node } from "../sql/tree.js";
import { didYouMean, nearest } from "../suggest.js";
import { allOf, EVERY_ROW } from "../table/filter.js";
import type { QueryContext } from "./context.js";
import type { TableScan } from "./resolve.js";
import type { InlinedViews } from "./views.js";

const MAX_MESSAGE_LENGTH = 1200;
const MAX_LISTED_COLUMNS = 40;

export interface BoundQuery extends Binding {
  /** It names only stand-ins, one for each scan. */
  readonly statement: ParsedQuery;
  /** With only the columns that the query can reach. */
  readonly scans: readonly TableScan[];
  /** Given when the query or a row filter reads the clock. */
  readonly nowMs?: number;
  /** Puts the caller's names back into text from the engine. */
  restore(text: string): string;
}

/** Points the query at empty stand-ins, and learns from DuckDB its columns and what it needs of each table. */
export async function bind(
  original: ParsedQuery,
  placed: readonly ScopedNode[],
  resolved: readonly TableScan[],
  context: QueryContext,
  views?: InlinedViews,
): Promise<BoundQuery> {
  const { analyzer, signal } = context;
  const print = (query: Node) => printRewritten(query, analyzer, signal, Boolean(views?.variables.size));
  const timed = readsClock(original.query) || resolved.some(({ rowPolicy }) => rowPolicy?.condition.readsClock);
  const nowMs = timed ? context.clock.nowMs : undefined;
  const references = resolved.map(({ reference }) => reference);
  const restore = rewriteReferences(placed, references, views?.wrote);
  const statement = await print(original.query);
  const bindOver = (over: readonly TableScan[], { sql }: ParsedQuery) => {
    const standIns = over.map(({ fields }, index) => ({ name: standInName(index), fields }));
    return analyzer.bind({ sql, standIns, nowMs, variables: views?.variables }, signal);
  };
  const narrow = columnNarrower(placed);
  let scans: readonly TableScan[] = resolved.map((each) =>
    each.since ? each : { ...each, fields: narrow(each.fields, each.reference.node) },
  );
  let binding = await bindOver(scans, statement);
  if ("failure" in binding) {
    // An error's suggestions should come from all of the columns.
    scans = resolved;
    binding = await bindOver(scans, statement);
  }
  if ("failure" in binding)
    throw bindError(
      { ...binding, failure: restore(binding.failure) },
      original,
      statement,
      views?.named(scans) ?? scans,
    );
  checkResultDepth(binding.columns);
  const plain = views?.isFiltered ? withoutBarriers(original.query, views.wrote) : undefined;
  const clearer = withConstantsInlined(plain ?? statement.query) ?? plain;
  const demands = clearer
    ? await withConditionsOf(binding.demands, async () => bindOver(scans, await print(clearer)))
    : binding.demands;
  // A probe is a part of the plan, and could leave out a view's policy or spell out the key of its masks.
  const shortcuts = views?.isFiltered || views?.variables.size ? () => NO_SHORTCUTS : binding.shortcuts;
  return { ...binding, shortcuts, demands, statement, scans, nowMs, restore };
}

/** Adds the conditions that show in an equal query, whose named constants are written out and whose views have no barriers. */
async function withConditionsOf(
  demands: readonly Demand[],
  rebind: () => Promise<Binding | BindFailure>,
): Promise<readonly Demand[]> {
  try {
    const binding = await rebind();
    if ("failure" in binding) return demands;
    return demands.map((demand, index) => ({
      ...demand,
      filter: allOf([demand.filter, binding.demands[index]?.filter ?? EVERY_ROW]),
    }));
  } catch (error) {
    if (hasCode(error, "INVALID_SQL", "UNSUPPORTED", "LIMIT_EXCEEDED")) return demands;
    throw error;
  }
}

/** The engine's complaint about the rewritten query, told in terms of the query that the caller wrote. */
function bindError(
  { failure, offset, missingColumn }: BindFailure,
  original: ParsedQuery,
  printed: ParsedQuery,
  scans: readonly Pick<TableScan, "table" | "fields">[],
): LakehouseError {
  const position = positionIn(
    original.sql,
    offset === undefined ? undefined : originalOffset(printed.query, original.query, offset),
  );
  const [first = "", ...rest] = failure.slice(0, MAX_MESSAGE_LENGTH).split("\n");
  let detail = rest.length
    ? ` ${rest
        .map((line) => line.trim())
        .filter(Boolean)
        .join(" ")}`
    : "";
  if (missingColumn !== undefined) {
    const columns = [...new Set(scans.flatMap(({ fields }) => fields.map(({ name }) => name)))];
    const near = nearest(missingColumn, columns).filter((name) => name.toLowerCase() !== missingColumn.toLowerCase());
    const listed = scans.length === 1 && columns.length <= MAX_LISTED_COLUMNS && !columns.includes(missingColumn);
    detail = didYouMean(near) || (listed ? ` ${scans[0]?.table.name} has ${columns.join(", ")}.` : detail);
  }
  return new SqlError(first, position, detail);
}
