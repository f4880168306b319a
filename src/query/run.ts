import { hasCode, LakehouseError } from "../errors.js";
import type { Trail } from "../session/governed-table.js";
import { type ParsedQuery, parseCallerQuery, parseQuery } from "../sql/parse.js";
import { scopedNodes } from "../sql/scope.js";
import { joinName } from "../table/names.js";
import { type BoundQuery, bind } from "./bind.js";
import type { QueryContext, QueryRequest } from "./context.js";
import { tooMuchToScan } from "./cost.js";
import { expand } from "./expand.js";
import { expandMetrics } from "./expand-metrics.js";
import { type Prepared, plan, requireUnredacted, unlessCancelled } from "./plan.js";
import type { Goal } from "./prune/planner.js";
import { namedTables, resolve } from "./resolve.js";
import { emptyResult, maxRowsOf, pageFor, type QueryResult, withRows } from "./result.js";
import { detourOf, type Route, routeOf, staysEmbedded } from "./route.js";
import { inlineViews } from "./views.js";

type ExpandedQuery = ParsedQuery & Pick<Prepared, "notices">;

/** Every row that leaves the server is read here, by `exportQuery` or by `streamQuery`. */
export async function runQuery(request: QueryRequest, context: QueryContext): Promise<QueryResult> {
  return runParsed(await parseAndExpand(request, context), request, context);
}

/** The helper queries that expanding needs are themselves expanded already, so they skip that stage. */
export async function parseAndExpand(request: QueryRequest, context: QueryContext): Promise<ExpandedQuery> {
  const parse = (sql: string) => parseQuery(sql, context.analyzer, context.signal);
  const parsed = await parseCallerQuery(request.sql, context.analyzer, context.signal);
  const notices = await expandMetrics(parsed.query, request, context);
  await expand(parsed.query, request, context, async (helper, limits) =>
    runParsed(await parse(helper.sql), helper, { ...context, limits }),
  );
  return { ...parsed, notices };
}

export async function prepare(
  parsed: ExpandedQuery,
  request: QueryRequest,
  goal: Goal,
  context: QueryContext,
): Promise<Prepared> {
  let placed = scopedNodes(parsed.query);
  let named = await namedTables(placed, request, context);
  const views = named.some(({ table }) => table.metadata.view)
    ? await inlineViews(parsed.query, named, request, context)
    : undefined;
  if (views) {
    placed = scopedNodes(parsed.query);
    named = await namedTables(placed, request, context);
  }
  const scans = await resolve(placed, named, request, context);
  const bound = await bind(parsed, placed, views?.govern(scans) ?? scans, context, views);
  // Before anything is read, since pruning reads rows too, and an error can quote one.
  if (!goal.dryRun) recordColumns(bound, context.trail);
  const prepared = await plan(bound, views?.isFiltered ? { ...goal, rollups: false } : goal, context);
  const { cost } =
    prepared.rolledUp && staysEmbedded({ ...prepared, ...prepared.rolledUp }, context) ? prepared.rolledUp : prepared;
  if (!goal.dryRun) context.trail.bytes = (context.trail.bytes ?? 0) + cost.bytes;
  const notices = [...(parsed.notices ?? []), ...(views?.notices ?? [])];
  const withViews = <T extends Pick<Prepared, "query">>({ query, ...rest }: T) => ({
    ...rest,
    query: { ...query, variables: new Map([...query.variables, ...(views?.variables ?? [])]) },
  });
  const rolledUp = prepared.rolledUp && withViews(prepared.rolledUp);
  return { ...withViews(prepared), rolledUp, notices, failure: views?.failure };
}

/** By the names that they have today, so that a search of the audit log finds a column that was read under an old one. */
function recordColumns({ scans, demands }: BoundQuery, trail: Trail): void {
  for (const [index, { table, version, fields, since, masks }] of scans.entries()) {
    const today = new Map(table.metadata.currentSchema.fields.map(({ id, name }) => [id, name]));
    const read = new Set(fields.flatMap(({ id }) => (since || demands[index]?.columns.has(id) ? id : [])));
    for (const field of version.schema.fields.filter(({ id }) => read.has(id))) {
      const name = joinName([...table.parts, today.get(field.id) ?? field.name]);
      trail.columns.add(name);
      if (masks.has(field.id)) trail.masked.add(name);
    }
  }
}

async function runParsed(parsed: ExpandedQuery, request: QueryRequest, context: QueryContext): Promise<QueryResult> {
  const { offset, dryRun, sample, floatSums } = request;
  // One row more than the page tells whether there are others.
  const goal = {
    rows: (offset ?? 0) + maxRowsOf(request, context.limits) + 1,
    paged: offset !== undefined,
    dryRun,
    sample,
    rollups: offset === undefined && !sample,
    floatSums,
  };
  const prepared = await prepare(parsed, request, goal, context);
  if (request.refuseRedacted) prepared.scans.forEach(requireUnredacted);
  const merged = prepared.rolledUp && { ...prepared, ...prepared.rolledUp };
  const usesRollups = merged && staysEmbedded(merged, context);
  const whole = routeOf(prepared, request, context);
  const route = whole.refusal && merged && !usesRollups ? { ...whole, refusal: stillTooLarge(merged, context) } : whole;
  const by = (chosen: Route) => answer(chosen, prepared, request, context);
  try {
    // An error is reported as a scan meets it, since rollups work their measures out for other rows too.
    const rows =
      usesRollups &&
      (await answer({ engine: context.engine, notices: [] }, merged, request, context).catch(unlessCancelled(context)));
    return rows || (await by(route).catch((error) => by(detourOf(route, error, prepared, context))));
  } finally {
    if (!dryRun && (usesRollups || route.engine === context.engine)) prepared.learn?.(context.signal.aborted);
  }
}

/** For a question that rollups have not yet brought within max-scan. It counts only what is still unread. */
function stillTooLarge({ scans, cost }: Prepared, { limits }: QueryContext): LakehouseError {
  const { code, message } = tooMuchToScan(scans, cost, limits.maxScanBytes);
  return new LakehouseError(
    code,
    `${message} Rollups already stand in for some of its files, and each try can add more.`,
  );
}

async function answer(route: Route, prepared: Prepared, request: QueryRequest, context: QueryContext) {
  const { engine, notices, refusal } = route;
  const { limits, signal } = context;
  const empty = emptyResult(prepared, request, engine.name);
  const result = { ...empty, notices: [...empty.notices, ...notices] };
  if (request.dryRun) {
    const doubt = prepared.mayReadLess ? " It may still run, if a LIMIT or the keys of a join let it skip enough." : "";
    return { ...result, notices: [...result.notices, ...(refusal ? [refusal.message + doubt] : [])] };
  }
  if (refusal) throw refusal;

  const page = pageFor(result, request, limits);
  const { query } = prepared;
  const run = () => context.admit(() => engine.run(query, page, signal));
  const rows = await context.results.rows(engine.name, query, page, run).catch(inCallersWords(prepared));
  return withRows(result, rows, request, limits);
}

/** Throws an engine's error again, with the names that the caller wrote. */
export function inCallersWords({ restore, failure }: Prepared): (error: unknown) => never {
  return (error) => {
    throw hasCode(error, "QUERY_FAILED")
      ? new LakehouseError(error.code, failure ?? restore(error.message), { cause: error.cause, reason: error.reason })
      : error;
  };
}
