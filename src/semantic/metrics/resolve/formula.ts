import { didYouMean, nearest } from "../../../suggest.js";
import { splitName } from "../../../table/names.js";
import {
  type Dataset,
  grainCalled,
  type Metric,
  type Span,
  sameName,
  unitsOf,
  type Window,
} from "../../model/model.js";
import { invalid, resolveEntry, UnknownNameError } from "../model-errors.js";
import {
  type AggregateCall,
  expressionTemplate,
  type Identifier,
  namesIn,
  splitFilter,
  type Template,
  writtenName,
} from "../template.js";
import type { PeriodAgg, TimeShift } from "../time/periods.js";
import { calendarTable } from "./calendar.js";
import { bindAggregate } from "./fact-dataset.js";
import { type PerMetric, withoutPer } from "./fields.js";
import type { BoundExpression, FieldReference, Resolver } from "./resolver.js";

const MAX_MEASURES = 200;

/** One aggregate over the rows of one fact dataset, with the filters, window and offsets of every metric that leads to it. */
export interface Measure {
  /** The metric whose expression holds it. */
  readonly metric: Metric;
  readonly factDataset: Dataset;
  readonly aggregate: AggregateCall;
  /** The fields in the aggregate. A `dataset.*` has no entry. */
  readonly references: ReadonlyMap<Identifier, FieldReference>;
  readonly filters: readonly BoundExpression[];
  readonly window?: Window;
  readonly lookBack: Omit<TimeShift, "window" | "offsets" | "comparison">;
  /** The metric that holds it follows MetricFlow's rules. */
  readonly dbt: boolean;
  readonly everyPeriod: boolean;
  /** It is part of a dbt cumulative or derived metric, which is NULL for a group with no rows, whatever its `fill`. */
  readonly needsRows: boolean;
  /** Outermost first. */
  readonly offsets: readonly Span[];
  readonly overTime?: {
    readonly metric: Metric;
    readonly pick: "first" | "last";
    readonly per: readonly FieldReference[];
    /** The time is found separately in each group of the result, as SML's first and last non-empty are. */
    readonly inEachGroup: boolean;
  };
  /** Each fact counts only at the last of its times that pass the filters. */
  readonly attributed: boolean;
  /** For the denominator of a `share`: the request's groups that it keeps. It is aggregated across the others. */
  readonly whole?: readonly Within[];
  /** Resolved only when a query needs it. Undefined when the model gives none. */
  time(): Promise<FieldReference | undefined>;
}

/** A field that a share is taken within. With `cut`, such as `month`, only that grain of it. */
export interface Within {
  readonly written: string;
  readonly reference: FieldReference;
  readonly cut?: string;
}

/** A metric as SQL over measures, which are aggregated apart and combined last. */
export type Formula = readonly (string | Measure)[];

export const measuresOf = (formula: Formula): Measure[] => formula.filter((part) => typeof part !== "string");

/** `above` are the metrics that refer to this one, outermost first. Their filters, windows and offsets reach it. */
export function formulaOf(metric: Metric, outer: Resolver, above: readonly Metric[] = []): Promise<Formula> {
  const resolver = metric.requested ? outer : outer.withWritten([]);
  return resolveEntry("metric", metric, async () => {
    const chain = [...above, metric];
    if (above.includes(metric)) throw invalid(`It depends on itself: ${chain.map(({ name }) => name).join(" → ")}.`);
    const units = unitsOf(metric.window, metric.offset ? [metric.offset] : []);
    const tableGrains = [...(resolver.model.calendar?.table?.grains.keys() ?? [])];
    if (units.some((unit) => grainCalled(unit, tableGrains))) await calendarTable(resolver);
    const expand = async (template: Template): Promise<Formula> => {
      const parts: (string | Measure)[] = [];
      for (const part of template) {
        if (typeof part === "string") parts.push(part);
        else if (part.kind === "aggregate") parts.push(await measureOf(part, metric, chain, resolver));
        else if (part.share)
          parts.push(...(await shareOf(await expand(part.share.of), part.share.within, metric, resolver)));
        else parts.push(...(await formulaOf(referenced(part, resolver), resolver, chain)));
        if (measuresOf(parts).length > MAX_MEASURES) throw invalid(`It comes to more than ${MAX_MEASURES} aggregates.`);
      }
      return parts;
    };
    const formula = await expand(await expressionTemplate(metric.expression, resolver.session));
    if (!measuresOf(formula).length)
      throw invalid("It holds no aggregate, such as sum(orders.total), and no other metric.");
    // Each aggregate is reduced apart, and an average of ratios is not the ratio of averages.
    if (metric.window && measuresOf(formula).some(({ lookBack }) => lookBack.periodAgg) && !isLoneAggregate(formula))
      throw invalid("Its period_value needs one aggregate alone. Give each its own window, and combine those metrics.");
    return metric.fill === undefined ? formula : ["coalesce(", ...formula, `, ${metric.fill})`];
  });
}

/** The whole is the same formula over fewer groups. It comes from the facts, since groups need not add up to it. */
async function shareOf(
  of: Formula,
  paths: readonly (readonly string[])[],
  metric: Metric,
  resolver: Resolver,
): Promise<Formula> {
  if (measuresOf(of).some(({ whole }) => whole)) throw invalid("A share cannot hold another.");
  const withinOf = async ({ factDataset, time }: Measure, path: readonly string[]): Promise<Within> => {
    const written = writtenName(path);
    const [, field, cut] = (path.length === 1 && /^(.*):\s*(\w+)$/s.exec(written)) || [];
    const find = (name: readonly string[]) =>
      metric.requested ? resolver.match(name, factDataset) : resolver.matchInModel(name, factDataset);
    const reference = sameName(field ?? written, "time")
      ? await time()
      : await resolver.reach(factDataset, await find(field ? splitName(field) : path));
    if (!reference) throw invalid(`It is a share within ${written}, and ${factDataset.name} has no time field.`);
    return { written, reference, cut };
  };
  const whole: (string | Measure)[] = [];
  for (const part of of)
    whole.push(
      typeof part === "string"
        ? part
        : { ...part, whole: await Promise.all(paths.map((path) => withinOf(part, path))) },
    );
  return ["((", ...of, ") / nullif(", ...whole, ", 0))"];
}

export const callOf = ({ aggregate, references }: Measure): BoundExpression => ({
  template: aggregate.parts,
  references,
});

const isLoneAggregate = (formula: Formula): boolean =>
  /^(coalesce\()*\?(, [-+.\de]+\))*$/.test(formula.map((part) => (typeof part === "string" ? part : "?")).join(""));

export const isCount = ({ name }: AggregateCall): boolean =>
  ["count", "count_star", "count_if", "countif", "approx_count_distinct"].includes(name);

export const outsideAggregate = (path: readonly string[]): Error =>
  invalid(`${writtenName(path)} must stand inside an aggregate, such as sum(${writtenName(path)}).`);

function referenced({ path }: Identifier, resolver: Resolver): Metric {
  const written = path.join(".");
  const metric = resolver.metricNamed(written);
  if (metric) return metric;
  if (path.length > 1) throw outsideAggregate(path);
  throw new UnknownNameError(
    written,
    didYouMean(
      nearest(
        written,
        resolver.model.metrics.map(({ name }) => name),
      ),
    ),
  );
}

async function measureOf(
  written: AggregateCall,
  metric: Metric,
  chain: readonly Metric[],
  resolver: Resolver,
): Promise<Measure> {
  const { factDataset, aggregate, reached, filter: own } = await bindAggregate(written, metric, resolver);
  const filters: BoundExpression[] = own ? [own] : [];
  for (const each of chain) {
    const { filter } = each;
    if (filter)
      filters.push(
        ...(await resolveEntry("metric", each, () =>
          resolver.conditions(filter, factDataset, (path) => resolver.matchInModel(path, factDataset)),
        )),
      );
  }
  const [windowed, inner] = chain.filter(({ window }) => window);
  if (windowed && inner) {
    await resolveEntry("metric", windowed, () => {
      throw invalid(`It puts a window over "${inner.name}", which has one already.`);
    });
  }
  const semiAdditive = chain.findLast(({ overTime }) => overTime);
  const per: FieldReference[] = [];
  for (const name of semiAdditive?.per ?? []) per.push(await resolver.reference(factDataset, name));

  const timed = chain.find(({ time }) => time);
  const time = async (): Promise<FieldReference | undefined> => {
    const written = timed?.time;
    if (written) return resolveEntry("metric", timed, () => timeCalled(written, factDataset, resolver));
    const own = await timeOf(factDataset, resolver);
    const values = namesIn(splitFilter(aggregate).call.parts).map((name) => reached.get(name));
    for (const value of values) if (!value || !(await setsOwnRange(value, own, resolver))) return own;
    return values.length ? undefined : own;
  };
  const offsets = chain.flatMap(({ offset }) => offset ?? []);
  if ((timed || windowed || semiAdditive || offsets.length) && !(await time())) {
    throw invalid(`It needs a time field. Set time on the metric, or on the dataset ${factDataset.name}.`);
  }
  const inEachGroup = semiAdditive?.conventions === "sml";
  const overTime = semiAdditive?.overTime && { metric: semiAdditive, pick: semiAdditive.overTime, per, inEachGroup };
  const attributed = chain.some(({ attribution }) => attribution);
  if (attributed && (windowed || offsets.length || overTime))
    throw invalid("A metric with attribution cannot have a window, an offset or over_time.");
  const list = metric.conventions === "bsl" && [...reached.values()].find(({ value }) => value.isList);
  if (list) throw invalid(`${list.value.name} is a list, whose elements Boring Semantic Layer would aggregate.`);
  const rules = {
    attributed,
    dbt: metric.conventions === "dbt",
    everyPeriod: chain.some((each) => each.everyPeriod),
    needsRows: chain[0]?.conventions === "dbt" && (chain.length > 1 || windowed !== undefined),
  };
  const lookBack = {
    periodAgg: windowed && periodAggOf(chain.slice(chain.indexOf(windowed)), aggregate),
    cube: chain.some((each) => each.conventions === "cube"),
    dbt: chain.some((each) => each.conventions === "dbt" && (each.window || each.offset)),
    wholeOffsets: chain
      .slice(0, -2)
      .filter((each, at) => each.conventions === "dbt" && each.offset && !chain[at + 1]?.window).length,
  };
  const timing = { window: windowed?.window, lookBack, offsets, overTime, time };
  return { metric, factDataset, aggregate, references: reached, filters, ...rules, ...timing };
}

/** `chain` starts at the metric with the window. */
function periodAggOf(chain: readonly Metric[], aggregate: AggregateCall): PeriodAgg | undefined {
  const { periodValue: pick = "last", conventions } = chain[0] ?? {};
  const dbt = conventions === "dbt";
  if (!dbt && pick === "last") return undefined;
  const fill = !dbt && isCount(aggregate) ? 0 : chain.findLast((each) => each.fill !== undefined)?.fill;
  return { pick, fill, everyDay: chain.some((each) => each.everyPeriod) || (!dbt && fill !== undefined) };
}

/** The dataset's `time`, or else the only field that Ossie's `is_time` marks. */
export async function timeOf(dataset: Dataset, resolver: Resolver): Promise<FieldReference | undefined> {
  const marked = dataset.fields.filter(({ isTime }) => isTime);
  const [only] = marked.length === 1 ? marked : [];
  if (dataset.time === undefined)
    return only && { joins: [], value: withoutPer(await resolver.fields.require(dataset, [only.name])) };
  const written = dataset.time;
  return resolveEntry("dataset", dataset, () => timeCalled(written, dataset, resolver));
}

async function timeCalled(written: string, dataset: Dataset, resolver: Resolver): Promise<FieldReference> {
  const reference = await resolver.withWritten([]).reference(dataset, written);
  withoutPer(reference.value);
  return reference;
}

/** The calls of `per` in a field that follow the request's range. */
const rangedPers = ({ value }: FieldReference): PerMetric[] => (value.pers ?? []).filter(({ allTime }) => !allTime);

export const takesRange = (field: FieldReference): boolean => !field.joins.length && rangedPers(field).length > 0;

/**
 * Whether the field is a `per` of the dataset's own rows, along another time than theirs. Last month's
 * `avg(per(customers, revenue))` is of all customers, and not of those who signed up last month.
 */
export async function setsOwnRange(
  field: FieldReference,
  time: FieldReference | undefined,
  resolver: Resolver,
): Promise<boolean> {
  for (const { metric } of takesRange(field) ? rangedPers(field) : []) {
    for (const measure of measuresOf(await formulaOf(metric, resolver)))
      if ((await measure.time())?.value.sql !== time?.value.sql) return true;
  }
  return false;
}
