import { splitName } from "../../../table/names.js";
import { type Dataset, type Metric, named } from "../../model/model.js";
import { ifResolves, invalid, UnknownNameError } from "../model-errors.js";
import {
  type AggregateCall,
  conditionTemplates,
  expressionTemplate,
  hasAggregate,
  type Identifier,
  namesIn,
  render,
  splitFilter,
  type Template,
} from "../template.js";
import { shortestPaths } from "./join-paths.js";
import {
  type BoundExpression,
  type FieldMatch,
  type FieldReference,
  keysTestedForNull,
  type Resolver,
} from "./resolver.js";

/** An aggregate with its fields resolved, and the dataset whose rows it runs over. */
export interface BoundAggregate {
  readonly factDataset: Dataset;
  readonly aggregate: AggregateCall;
  readonly reached: ReadonlyMap<Identifier, FieldReference>;
  /** A FILTER clause on a many side, taken out of the aggregate: it selects facts, and must not repeat them. */
  readonly filter?: BoundExpression;
}

export async function bindAggregate(
  aggregate: AggregateCall,
  metric: Metric,
  resolver: Resolver,
): Promise<BoundAggregate> {
  if (hasAggregate(aggregate.parts)) throw invalid("An aggregate cannot hold another.");
  if (namesIn(aggregate.parts).some(({ share }) => share)) throw invalid("An aggregate cannot hold a share.");
  const matches = await matchesIn(aggregate, metric, resolver);
  const absentIn = (template: Template): Dataset[] =>
    keysTestedForNull({
      template,
      references: new Map(
        [...matches].flatMap(([name, { value, via }]) => (via.length ? [] : [[name, { joins: [], value }]])),
      ),
    }).map(({ value }) => value.source.dataset);
  const split = splitFilter(aggregate);
  const { call, condition } =
    ignoresRepeats(aggregate) && !absentIn(split.condition).length ? { call: aggregate, condition: [] } : split;
  const [valued, all] = [startsOf(call, matches, resolver), startsOf(aggregate, matches, resolver)];
  const factDataset = all.length
    ? await finest(valued.length ? valued : all, metric, resolver)
    : await impliedFactDataset(aggregate, metric, resolver);
  await resolver.fields.source(factDataset);
  if (absentIn(call.parts).includes(factDataset) && valued.some((dataset) => dataset !== factDataset))
    throw invalid(
      `It runs over ${factDataset.name}, so it cannot find what has none. Move that test to a FILTER clause.`,
    );

  const reached = new Map<Identifier, FieldReference>();
  for (const [name, match] of matches) reached.set(name, await resolver.reach(factDataset, match));
  const isMany = (name: Identifier) => reached.get(name)?.joins.some(({ forward }) => !forward);
  if (namesIn(call.parts).some(isMany)) throw mixedGrain();
  if (!namesIn(condition).some(isMany)) return { factDataset, aggregate, reached };
  const among = (names: readonly Identifier[]) => new Map([...reached].filter(([name]) => names.includes(name)));
  return {
    factDataset,
    aggregate: call,
    reached: among(namesIn(call.parts)),
    filter: { template: condition, references: among(namesIn(condition)) },
  };
}

/** Repeated rows do not change such an aggregate, so even a dataset in its FILTER clause can be its fact dataset. */
const ignoresRepeats = ({ name, parts: [opening] }: AggregateCall): boolean =>
  ["min", "max"].includes(name) || (typeof opening === "string" && opening.includes("(DISTINCT "));

const isStar = ({ path }: Identifier): boolean => path.at(-1) === "*";

async function matchesIn(
  aggregate: AggregateCall,
  { requested }: Metric,
  resolver: Resolver,
): Promise<Map<Identifier, FieldMatch>> {
  const matches = new Map<Identifier, FieldMatch>();
  const fields = namesIn(aggregate.parts).filter((name) => !isStar(name));
  for (const { path } of requested
    ? namesIn(aggregate.parts).filter((name) => isStar(name) && name.path.length > 1)
    : []) {
    if (!named(await visibleDatasets(resolver), path[0] ?? "")) throw invalid(`There is no dataset "${path[0]}".`);
  }
  const [starred] = startsOf(aggregate, new Map(), resolver);
  // Qualified names go first, so that bare ones beside them can mean the same dataset.
  for (const name of fields.toSorted((a, b) => b.path.length - a.path.length)) {
    const preferred = starred ?? [...matches.values()][0]?.start;
    const match = await (requested
      ? resolver.match(name.path, preferred)
      : resolver.matchInModel(name.path, preferred)
    ).catch((error: unknown) => {
      const mayTell = !requested || resolver.showsMistakes;
      if (!(error instanceof UnknownNameError) || !mayTell || !resolver.metricNamed(error.written)) throw error;
      throw invalid(`"${error.written}" is a metric, and an aggregate cannot hold another.`);
    });
    matches.set(name, match);
  }
  return matches;
}

/** The datasets that an aggregate names. */
function startsOf(
  { parts }: AggregateCall,
  matches: ReadonlyMap<Identifier, FieldMatch>,
  { model }: Resolver,
): Dataset[] {
  return namesIn(parts).flatMap(
    (name) => (isStar(name) ? named(model.datasets, name.path[0] ?? "") : matches.get(name)?.start) ?? [],
  );
}

/** The dataset from which all the others are reached without repeating a row. */
export function finestOf(datasets: readonly Dataset[], { model }: Resolver): Dataset | undefined {
  return datasets.find((candidate) => {
    const reachable = shortestPaths(model, candidate, true);
    return datasets.every((dataset) => reachable.has(dataset));
  });
}

async function finest(datasets: readonly Dataset[], { requested }: Metric, resolver: Resolver): Promise<Dataset> {
  const factDataset = finestOf(datasets, resolver);
  if (!factDataset) throw mixedGrain();
  // To the caller, a hidden relationship must look the same as none.
  for (const dataset of requested && !resolver.showsMistakes ? datasets : []) {
    const paths = shortestPaths(resolver.model, factDataset, true).get(dataset) ?? [];
    if (!(await Promise.all(paths.map((path) => ifResolves(resolver.joins(path))))).some(Boolean)) throw mixedGrain();
  }
  return factDataset;
}

async function visibleDatasets({ model, fields }: Resolver): Promise<Dataset[]> {
  const visible: Dataset[] = [];
  for (const dataset of model.datasets) if (await ifResolves(fields.source(dataset))) visible.push(dataset);
  return visible;
}

function mixedGrain(): Error {
  return invalid("The fields in one aggregate must be of one dataset, and of those that it relates to many-to-one.");
}

/** What `count(*)` counts, where the aggregates before it or the rest of the model leave no doubt. */
async function impliedFactDataset(aggregate: AggregateCall, metric: Metric, resolver: Resolver): Promise<Dataset> {
  const datasets = metric.requested ? await visibleDatasets(resolver) : resolver.model.datasets;
  if (datasets.length === 1 && datasets[0]) return datasets[0];
  const earlier = await factDatasetBefore(aggregate, metric, resolver);
  if (earlier) return earlier;
  const templates = metric.filter ? await conditionTemplates(metric.filter, resolver.session) : [];
  const paths = [
    ...templates.flatMap(namesIn).map(({ path }) => path),
    ...(metric.time ? [splitName(metric.time)] : []),
  ];
  const starts = new Set<Dataset>();
  for (const path of paths) starts.add((await resolver.match(path)).start);
  const [only, ...others] = starts;
  const isOneSide = only && resolver.model.relationships.some(({ to }) => named([only], to));
  if (only && !others.length && !isOneSide) return only;
  throw invalid("It does not say whose rows it counts. Write count(orders.id) or count(orders.*).");
}

/** In `sum(orders.total) / count(*)` the count is of orders. In `count(*) / count(customers.id)` it need not be of customers. */
async function factDatasetBefore(
  aggregate: AggregateCall,
  metric: Metric,
  resolver: Resolver,
): Promise<Dataset | undefined> {
  const factDatasets = new Set<Dataset>();
  for (const part of await expressionTemplate(metric.expression, resolver.session)) {
    if (typeof part === "string") continue;
    if (part.kind === "name") return undefined;
    if (render(part.parts, () => "?") === render(aggregate.parts, () => "?")) break;
    const starts = startsOf(part, await matchesIn(part, metric, resolver), resolver);
    for (const start of starts) factDatasets.add(start);
  }
  const [only, ...others] = factDatasets;
  return others.length ? undefined : only;
}
