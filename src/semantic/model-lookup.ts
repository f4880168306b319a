import { hasCode } from "../errors.js";
import { splitName, type TableName } from "../table/names.js";
import { statusRank } from "./metric-labels.js";
import {
  type Dataset,
  isQuery,
  type Metric,
  type Model,
  type ModelNote,
  named,
  type VerifiedQuery,
} from "./model/model.js";
import type { ModelView, VisibleDataset, VisibleMetric, VisibleQuery, VisibleRelationship } from "./model-view.js";

// Resolving an entry costs catalog requests and engine turns, so each look-up first sets aside, by their text alone,
// the entries that cannot matter. A limit counts only visible entries, so hidden ones never change an answer.

/** The parts of the table's name, for a dataset that is one table as it stands. */
export function sourceParts({ source, problem }: Dataset): string[] | undefined {
  if (problem || isQuery(source)) return undefined;
  try {
    return splitName(source);
  } catch (error) {
    if (hasCode(error, "INVALID_ARGUMENT")) return undefined;
    throw error;
  }
}

/** The datasets that are this table as it stands. */
export async function datasetsOf(view: ModelView, table: TableName): Promise<VisibleDataset[]> {
  const bare = table.parts.at(-1)?.toLowerCase();
  const likely = view.model.datasets.filter((dataset) => sourceParts(dataset)?.at(-1)?.toLowerCase() === bare);
  return (await view.datasets(likely)).filter(({ tables }) => tables[0]?.name === table.name);
}

export function relationshipsOf(view: ModelView, datasets: readonly Dataset[]): Promise<VisibleRelationship[]> {
  return view.relationships(
    view.model.relationships.filter(({ from, to }) => named(datasets, from) ?? named(datasets, to)),
  );
}

/** The dataset of each name that stands before a dot in the metric's expression, or undefined where it is none. */
export function qualifiersOf({ datasets }: Model, { expression }: Metric): (Dataset | undefined)[] {
  return [...expression.matchAll(/([\p{L}\p{N}_]+)"?\./gu)].map(([, name = ""]) => named(datasets, name));
}

/** The datasets that a metric is about, where its text alone shows them all. */
export function datasetsNamedBy(model: Model, metric: Metric): Dataset[] | undefined {
  const qualifiers = qualifiersOf(model, metric);
  const refersToMetric = metric.expression
    .match(/(?<![\w."])\w+(?![\w.("])/g)
    ?.some((word) => named(model.metrics, word));
  return qualifiers.length && !refersToMetric && qualifiers.every((each) => each !== undefined)
    ? qualifiers
    : undefined;
}

/** The metrics that aggregate these datasets' rows. */
export async function metricsOf(view: ModelView, datasets: readonly Dataset[]): Promise<VisibleMetric[]> {
  if (!datasets.length) return [];
  const onlyAboutOthers = (metric: Metric) =>
    datasetsNamedBy(view.model, metric)?.every((each) => !datasets.includes(each));
  const likely = view.model.metrics.filter((metric) => !onlyAboutOthers(metric));
  const visible = await view.metrics(likely.sort((a, b) => statusRank(a) - statusRank(b)));
  return visible.filter(({ factDatasets }) => factDatasets.some((factDataset) => datasets.includes(factDataset)));
}

/** The first `limit` visible ones that `accepts`, in the order of the model. */
export async function leadingQueries(
  view: ModelView,
  candidates: readonly VerifiedQuery[],
  limit: number,
  accepts: (query: VisibleQuery) => boolean = () => true,
): Promise<VisibleQuery[]> {
  const found: VisibleQuery[] = [];
  for (const candidate of candidates) {
    if (found.length === limit) break;
    found.push(...(await view.verifiedQueries([candidate])).filter(accepts));
  }
  return found;
}

export function queriesOf(view: ModelView, table: TableName, limit: number): Promise<VisibleQuery[]> {
  const bare = (table.parts.at(-1) ?? "").toLowerCase().replaceAll('"', '""');
  const likely = view.model.verifiedQueries.filter(({ sql }) => sql.toLowerCase().includes(bare));
  return leadingQueries(view, likely, limit, ({ tables }) => tables.some(({ name }) => name === table.name));
}

/** A file's note is visible with all of its datasets. One that has none could be about anything, so it fails closed. */
export async function visibleNotes(view: ModelView, among = view.model.notes, limit = Infinity): Promise<ModelNote[]> {
  const notes: ModelNote[] = [];
  for (const note of among) {
    if (notes.length === limit) break;
    const datasets = note.datasets.flatMap((name) => named(view.model.datasets, name) ?? []);
    const visible = datasets.length ? (await view.datasets(datasets)).length === datasets.length : view.showsMistakes;
    if (visible) notes.push(note);
  }
  return notes;
}
