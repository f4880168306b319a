import { statusRank } from "../../semantic/metric-labels.js";
import { type Dataset, type Metric, type Model, named, type Relationship } from "../../semantic/model/model.js";
import { datasetsNamedBy, qualifiersOf } from "../../semantic/model-lookup.js";
import type { ModelView, VisibleMetric } from "../../semantic/model-view.js";
import { firstIndex } from "../../table/extent.js";
import type { KnownTable } from "./known-tables.js";

// A rank may count only what the caller can see, and finding that out costs catalog requests and engine turns. So the
// model as written gives each item the best rank that it could have, and its true rank is found only if it may be needed.

/** What an agent's first call of a tool may cost. Later pages are as large as any result. */
export const ORIENTATION_BYTES = 7500;

/** Keys sort as text, the best first. */
export interface Ranked<Value> {
  readonly key: string;
  readonly value: Value;
}

/** Part of a key, by which a higher count comes first. */
export const descending = (count: number): string => String(9999 - Math.min(count, 9999)).padStart(4, "0");

/** In the order of their true keys, none of which may come before its `bound`. `resolve` gives nothing for a hidden item. */
export async function* inRankOrder<Item, Value>(
  candidates: readonly { readonly item: Item; readonly bound: string }[],
  resolve: (item: Item) => Promise<Ranked<Value> | undefined>,
): AsyncGenerator<Ranked<Value>> {
  const waiting: Ranked<Value>[] = [];
  for (const { item, bound } of candidates.toSorted((a, b) => (a.bound < b.bound ? -1 : 1))) {
    yield* waiting.splice(
      0,
      firstIndex(waiting, ({ key }) => key > bound),
    );
    const found = await resolve(item);
    if (found)
      waiting.splice(
        firstIndex(waiting, ({ key }) => key > found.key),
        0,
        found,
      );
  }
  yield* waiting;
}

export async function take<Item>(items: AsyncIterable<Item>, count: number): Promise<Item[]> {
  const taken: Item[] = [];
  for await (const item of items) if (taken.push(item) >= count) break;
  return taken;
}

/** Those with a certified metric, then those with the most relationships, then those that the model or wiki describes. */
export function rankedTables(view: ModelView, tables: readonly KnownTable[]): AsyncGenerator<Ranked<KnownTable>> {
  const { relationshipsOf, certifiedOf } = graphOf(view.model);
  const keyOf = (table: KnownTable, isCertified: boolean, joins: number) =>
    `${Number(!isCertified)}${descending(joins)}${Number(!table.modelled && !table.summary)}${table.name}`;
  const about = <Entry>({ datasets }: KnownTable, entries: ReadonlyMap<Dataset, readonly Entry[]>) => [
    ...new Set(datasets.flatMap((dataset) => entries.get(dataset) ?? [])),
  ];
  const candidates = tables.map((item) => ({
    item,
    bound: keyOf(item, about(item, certifiedOf).length > 0, about(item, relationshipsOf).length),
  }));
  return inRankOrder(candidates, async (table) => {
    let isCertified = false;
    for (const metric of about(table, certifiedOf)) isCertified ||= (await view.metrics([metric])).length > 0;
    const joins = await view.relationships(about(table, relationshipsOf));
    return { key: keyOf(table, isCertified, joins.length), value: table };
  });
}

/** By status, then by the relationships of the dataset that each aggregates. `onHidden` is told of any that does not resolve. */
export function rankedMetrics(
  view: ModelView,
  metrics: readonly Metric[],
  onHidden = () => {},
): AsyncGenerator<Ranked<VisibleMetric>> {
  const { relationshipsOf } = graphOf(view.model);
  const keyOf = (metric: Metric, joins: readonly number[]) =>
    `${statusRank(metric)}${descending(Math.max(0, ...joins))}${metric.name}`;
  const most = [...relationshipsOf.values()].reduce((count, { length }) => Math.max(count, length), 0);
  const candidates = metrics.map((item) => {
    const joins = datasetsNamedBy(view.model, item)?.map((dataset) => relationshipsOf.get(dataset)?.length ?? 0);
    return { item, bound: keyOf(item, joins ?? [most]) };
  });
  const counts = new Map<Dataset, number>();
  return inRankOrder(candidates, async (metric) => {
    const [visible] = await view.metrics([metric]);
    if (!visible) return void onHidden();
    const counted = visible.factDatasets.filter((each) => datasetsNamedBy(view.model, metric)?.includes(each) ?? true);
    for (const each of counted) {
      if (!counts.has(each)) counts.set(each, (await view.relationships(relationshipsOf.get(each) ?? [])).length);
    }
    return {
      key: keyOf(
        metric,
        counted.map((each) => counts.get(each) ?? 0),
      ),
      value: visible,
    };
  });
}

const graphs = new WeakMap<Model, ReturnType<typeof indexed>>();

function graphOf(model: Model) {
  const graph = graphs.get(model) ?? indexed(model);
  graphs.set(model, graph);
  return graph;
}

function indexed(model: Model) {
  const [relationshipsOf, certifiedOf] = [new Map<Dataset, Relationship[]>(), new Map<Dataset, Metric[]>()];
  const add = <Entry>(entries: Map<Dataset, Entry[]>, dataset: Dataset | undefined, entry: Entry) => {
    if (dataset && !entries.get(dataset)?.push(entry)) entries.set(dataset, [entry]);
  };
  for (const each of model.relationships) {
    for (const name of [each.from, each.to]) add(relationshipsOf, named(model.datasets, name), each);
  }
  for (const metric of model.metrics.filter(({ status }) => status === "certified")) {
    for (const dataset of qualifiersOf(model, metric)) add(certifiedOf, dataset, metric);
  }
  return { relationshipsOf, certifiedOf };
}
