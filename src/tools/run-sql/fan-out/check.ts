import { setTimeout } from "node:timers/promises";
import type { CallContext } from "../../../lakehouse/lakehouse.js";
import { log } from "../../../log.js";
import type { QueryRequest } from "../../../query/context.js";
import type { QueryResult } from "../../../query/result.js";
import { measuresOf } from "../../../semantic/metrics/resolve/formula.js";
import { named, type Relationship } from "../../../semantic/model/model.js";
import { datasetsOf, metricsOf } from "../../../semantic/model-lookup.js";
import type { ModelView } from "../../../semantic/model-view.js";
import type { TableView } from "../../../session/table-view.js";
import { parseCallerQuery } from "../../../sql/parse.js";
import { foldName } from "../../../sql/quote.js";
import { type Cte, cteNamedBy, scopedNodes, tableReferences } from "../../../sql/scope.js";
import type { Node } from "../../../sql/tree.js";
import { joinName } from "../../../table/names.js";
import { abridged, leadingItems } from "../../output/size.js";
import { type Aggregate, aggregatesIn, HAS_SUM_OR_AVG } from "./aggregates.js";
import { FromReader } from "./from-reader.js";
import { hasNoRepeats } from "./probe.js";
import { fanOutSource, joinFactsOf } from "./repeats.js";

const MAX_NOTICES = 3;
const NOTICE_BYTES = 400;
const MAX_CHECK_MS = 5000;
const MAX_PROBES = 6;
const JOINS = /\bjoin\b/i;

/** Runs a query, and adds a notice where it sums or averages rows that a join repeats. */
export async function queryWithFanOutCheck(
  context: Pick<CallContext, "session" | "model">,
  request: QueryRequest,
  maxBytes: number,
): Promise<QueryResult> {
  const run = (reservedBytes?: number) => context.session.query({ ...request, reservedBytes });
  return withFanOutCheck(context, request, maxBytes, run);
}

/** The same for any way to `run` the request, which is told how many bytes to leave for these notices. */
export async function withFanOutCheck<Result extends Pick<QueryResult, "notices">>(
  context: Pick<CallContext, "session" | "model">,
  request: QueryRequest,
  maxBytes: number,
  run: (reservedBytes?: number) => Promise<Result>,
): Promise<Result> {
  const { session, model } = context;
  if (!HAS_SUM_OR_AVG.test(request.sql)) return run();
  // The room depends on the SQL alone: were it to depend on the model, a cut would tell of hidden relationships.
  const room = Math.min(MAX_NOTICES * NOTICE_BYTES, maxBytes / 8);
  const started = performance.now();
  const result = await run(room);
  // A probe costs about as much as the query, so a slow query's notices stand unchecked. It cannot read changes.
  const mayProbe = !request.dryRun && !request.changes && performance.now() - started < MAX_CHECK_MS;
  const { datasets, relationships } = model.model;
  const joinsItself = ({ from, to }: Relationship) => named(datasets, from)?.source === named(datasets, to)?.source;
  const joins = session.trail.tables.size > 1 || JOINS.test(request.sql);
  if (!joins && !relationships.some(joinsItself)) return result;

  // The check only advises, so neither its failure nor its delay may cost the caller an answer.
  const notices = new Map<string, string>();
  const isOver = new AbortController();
  await Promise.race([
    findNotices(context, request, notices, () => mayProbe && !isOver.signal.aborted).catch((err: unknown) => {
      if (!session.call.signal.aborted) log().warn({ err }, "A query's joins could not be checked");
    }),
    setTimeout(MAX_CHECK_MS, undefined, { signal: isOver.signal }).catch(() => {}),
  ]);
  isOver.abort();
  return {
    ...result,
    notices: [...leadingItems([...notices.values()].slice(0, MAX_NOTICES), room), ...result.notices],
  };
}

/** Adds a notice for each suspect aggregate, then removes those that a probe disproves, so it can stop at any time. */
async function findNotices(
  { session, model }: Pick<CallContext, "session" | "model">,
  { sql, asOf, snapshots }: QueryRequest,
  notices: Map<string, string>,
  mayProbe: () => boolean,
): Promise<void> {
  const aside = session.aside();
  const { query } = await aside.analyze((analyzer, signal) => parseCallerQuery(sql, analyzer, signal));
  const placed = scopedNodes(query);
  const views = new Map<string, TableView>();
  const tables = new Map<Node, { name: string; columns: string[] }>();
  for (const { node, path, at } of tableReferences(placed)) {
    const view = await aside.table(joinName(path));
    const { fields } = await view.shape(at ? {} : { asOf, snapshots });
    views.set(view.name, view);
    tables.set(node, { name: view.name, columns: fields.map(({ name }) => name) });
  }
  const ctes = new Map<Node, Cte>();
  for (const place of placed) {
    const cte = place.node.type === "BASE_TABLE" && cteNamedBy(place);
    if (cte) ctes.set(place.node, cte);
  }
  const aggregates = aggregatesIn(query, new FromReader({ tables, ctes })).filter(
    ({ rows }) => rows.sources.length > 1,
  );
  if (!aggregates.length) return;

  const facts = await joinFactsOf(model, [...views.values()]);
  // Decided again by what the caller may see, so that a hidden relationship changes no answer.
  if (views.size < 2 && !JOINS.test(sql) && !facts.foreignKeys.some(({ many, one }) => many.table === one.table))
    return;
  const suspects = new Map<string, Aggregate[]>();
  for (const aggregate of aggregates) {
    const repeatedBy = fanOutSource(aggregate, facts);
    const [amount] = aggregate.amounts;
    if (!repeatedBy || !amount) continue;
    const { label, table = "" } = amount.source;
    const subject = `The ${aggregate.kind === "sum" ? "sum" : "average"} of ${label}.${amount.name}`;
    suspects.set(subject, [...(suspects.get(subject) ?? []), aggregate]);
    if (notices.has(subject)) continue;
    const view = views.get(table);
    const metric = view && (await metricFor(model, view, aggregate));
    const advice = metric ? `Use query-metrics with the metric ${metric}, or aggregate` : "Aggregate";
    const text = `${subject} is likely wrong: the join repeats each of its rows for every matching row of ${repeatedBy.label}. ${advice} each table before joining.`;
    notices.set(subject, abridged(text, NOTICE_BYTES));
  }

  let probes = 0;
  for (const [subject, alike] of suspects) {
    let isCleared = true;
    for (const aggregate of alike) {
      const ctes = placed.find(({ node }) => node === aggregate.select)?.scope.ctes ?? [];
      isCleared &&=
        mayProbe() &&
        ++probes <= MAX_PROBES &&
        (await hasNoRepeats(aggregate, ctes, facts, aside, { asOf, snapshots }));
    }
    if (isCleared) notices.delete(subject);
  }
}

/** The plainest visible metric that sums or averages the same columns. */
async function metricFor(
  model: ModelView,
  table: TableView,
  { kind, amounts }: Aggregate,
): Promise<string | undefined> {
  const datasets = (await datasetsOf(model, table)).map(({ dataset }) => dataset);
  const wanted = [...new Set(amounts.map(({ name }) => name))].sort().join();
  const ranked = (await metricsOf(model, datasets)).flatMap(({ metric, formula }) => {
    const measures = measuresOf(formula);
    const measure = measures.find(({ references, factDataset }) => {
      const reads = [...references.values()].flatMap(({ value }) => value.reads.map(foldName));
      return datasets.includes(factDataset) && [...new Set(reads)].sort().join() === wanted;
    });
    if (!measure || !HAS_SUM_OR_AVG.test(measure.metric.expression)) return [];
    if (
      measures.some(({ window, offsets, factDataset }) => window || offsets.length || !datasets.includes(factDataset))
    )
      return [];
    const averages = /\b(avg|mean)\b|\//i.test(metric.expression);
    return { name: metric.name, rank: (averages === (kind === "avg") ? 0 : 100) + measures.length };
  });
  return ranked.sort((a, b) => a.rank - b.rank)[0]?.name;
}
