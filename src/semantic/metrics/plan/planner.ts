import { LakehouseError } from "../../../errors.js";
import { type Dataset, type Span, sameName, type Window } from "../../model/model.js";
import { ifResolves, invalid, UnknownNameError } from "../model-errors.js";
import type { DatedRequest, Dimension } from "../request.js";
import type { Calendar } from "../resolve/calendar.js";
import type { DatasetSource, TableAt } from "../resolve/dataset-source.js";
import { callOf, type Formula, type Measure, measuresOf, takesRange } from "../resolve/formula.js";
import {
  type BoundExpression,
  boundSql,
  type FieldMatch,
  type FieldReference,
  fieldsOf,
  type Resolver,
  referenceKey,
} from "../resolve/resolver.js";
import { isTime, readsTime } from "../resolve/time-field.js";
import { sqlPath, UniqueNames } from "../sql-text.js";
import { render } from "../template.js";
import { type Comparison, looksBack, type TimeShift } from "../time/periods.js";
import {
  type Aggregation,
  conditionsOnTime,
  type DatedMetric,
  type DatedRows,
  dataKey,
  type Group,
  type PastEnd,
  referencesOf,
} from "./aggregation.js";
import { groupOf, requireTemporal, subjectOf, withPeriodParts } from "./groups.js";

/** One side of a comparison: a point in the lake's history with `compare_as_of`, or an earlier range with `compare`. */
export class PointInTime {
  constructor(
    readonly suffix: string,
    readonly comparison?: Comparison,
    /** How each table is read there. It is filled once the plan knows its tables. */
    readonly tables = new Map<string, TableAt>(),
  ) {}

  /** Tells apart the points that read different data. */
  get version(): string {
    return this.comparison ? "" : this.suffix;
  }

  readonly sourceSql = (source: DatasetSource): string =>
    source.sql((table) => this.tables.get(table.name)?.sql ?? sqlPath(table.parts));
}

/** Sorts a query's measures into aggregations, and gives each measure a column. */
export class AggregationPlanner {
  private readonly byKey = new Map<string, Aggregation>();
  private readonly columns = new Map<string, string>();
  readonly cteNames: UniqueNames;
  private readonly columnNames: UniqueNames;
  /** For the denominators of shares: a planner for each set of groups that one keeps. */
  readonly wholes = new Map<string, AggregationPlanner>();
  readonly datedMetrics: DatedMetric[] = [];
  readonly pastEnds = new Map<string, PastEnd>();

  constructor(
    private readonly request: DatedRequest,
    readonly dimensions: readonly Dimension[],
    private readonly resolver: Resolver,
    private readonly calendar: Calendar,
    /** Those of all the requested metrics. */
    private readonly measures: readonly Measure[],
    /** The dataset that bare field names mean first. */
    private readonly preferred: Dataset | undefined,
    /** The planner whose wholes this one plans. */
    private readonly parent?: AggregationPlanner,
  ) {
    this.cteNames = parent?.cteNames ?? new UniqueNames();
    this.columnNames = parent?.columnNames ?? new UniqueNames(request.by);
  }

  get all(): Aggregation[] {
    return [...this.byKey.values()];
  }

  /** `asked` and `formula` are the requested metric that holds the measure. New columns and CTEs are named after it. */
  async columnFor(measure: Measure, point: PointInTime, asked: string, formula: Formula): Promise<string> {
    if (measure.whole)
      return (await this.wholeOf(measure, asked)).columnFor({ ...measure, whole: undefined }, point, asked, formula);
    const { window, offsets, lookBack } = measure;
    const { from, to } = this.request;
    const needsTime =
      looksBack(measure) || measure.overTime || measure.attributed || this.dimensions.some(({ path }) => !path);
    const time = needsTime || from || to || point.comparison ? await measure.time() : undefined;
    const untimed = () =>
      invalid(
        `The metric ${asked} has no time field, so from, to${point.comparison ? ", compare" : ""} and time:… do not apply. Name a date field in by or where.`,
      );
    if (!time && (needsTime || (point.comparison && !from && !to))) throw untimed();
    if (from && !this.request.period && lookBack.dbt && window && offsets.length)
      throw invalid(
        `${asked} looks back at a window, and with a start date MetricFlow leaves out its first values. To get them all, write the range as period: "${to ? `${from} to ${to}` : `since ${from}`}".`,
      );
    const shift = time && (await this.shiftOf(measure, point));
    const data =
      shift && (!to || this.isCompared(formula, point))
        ? await this.datedRowsOf(this.measuresBehind(formula), point)
        : undefined;
    const key = JSON.stringify([
      data?.map((rows) => rows.key),
      point.suffix,
      measure.factDataset.name,
      measure.filters.map(boundKey),
      time && referenceKey(time),
      shift && [window, offsets, lookBack],
      measure.overTime && [measure.overTime.pick, measure.overTime.per.map(referenceKey), measure.overTime.inEachGroup],
      measure.attributed,
    ]);
    const aggregation =
      this.byKey.get(key) ?? (await this.open(measure.factDataset, { ...measure, time, shift, data }, point, asked));
    this.byKey.set(key, aggregation);
    const measureKey = key + boundKey(callOf(measure));
    const wishes = this.parent ? [`${measure.metric.name}_whole`] : [...(shift ? [] : [measure.metric.name]), asked];
    const column = this.columns.get(measureKey) ?? this.columnNames.take(...wishes.map((name) => name + point.suffix));
    this.columns.set(measureKey, column);
    aggregation.measures.set(column, measure);
    requireUnmasked(measure, aggregation);
    // With no time of its own, a measure can still take the range through a `per` of its own rows.
    const own = referencesOf({ ...aggregation, measures: new Map([[column, measure]]) });
    if (!time && (from || to) && !own.some(takesRange)) throw untimed();
    const [rows] = from || to || shift || mayTestTime(aggregation) ? await this.datedRowsOf([measure], point) : [];
    const shown =
      rows &&
      (aggregation.groups.some(({ reference }) => isTime(reference, rows.time)) ||
        conditionsOnTime(aggregation, rows.time).length);
    if (rows && (from || to || shift || shown))
      this.datedMetrics.push({ rows, aggregation, column: asked + point.version });
    return column;
  }

  /** The planner for the groups that a share's whole keeps. */
  private async wholeOf(measure: Measure, asked: string): Promise<AggregationPlanner> {
    const kept = new Set<Dimension>();
    for (const { written, reference, cut } of this.dimensions.length ? (measure.whole ?? []) : []) {
      const matching: Dimension[] = [];
      for (const dimension of this.dimensions) {
        const own = dimension.path ? await this.referenceOf(dimension, measure.factDataset) : await measure.time();
        const hasCut = !cut || sameName(dimension.written.split(":").at(-1)?.trim() ?? "", cut);
        if (own && isTime(own, reference) && hasCut) matching.push(dimension);
      }
      if (!matching.length) throw invalid(`${asked} is a share within ${written}, so add that to by.`);
      for (const dimension of matching) kept.add(dimension);
    }
    const dimensions = this.dimensions.filter((dimension) => kept.has(dimension));
    if (dimensions.length === this.dimensions.length) return this;
    const acrossTime = this.all.some(({ groups }) =>
      this.dimensions.some((each, at) => groups[at]?.temporal && !kept.has(each)),
    );
    if (acrossTime && (measure.window || measure.overTime))
      throw invalid(
        `${asked} is a share of what does not add up over time. Take it within each period: share(…, time).`,
      );
    const key = JSON.stringify(dimensions.map(({ written }) => written));
    const { request, resolver, calendar, measures, preferred } = this;
    const planner =
      this.wholes.get(key) ??
      new AggregationPlanner(request, dimensions, resolver, calendar, measures, preferred, this);
    this.wholes.set(key, planner);
    return planner;
  }

  private async referenceOf({ path = [], match }: Dimension, factDataset: Dataset): Promise<FieldReference> {
    return this.resolver.reach(factDataset, match ?? (await this.resolver.match(path, this.preferred)));
  }

  private async shiftOf(measure: Measure, { comparison }: PointInTime): Promise<TimeShift | undefined> {
    if (!looksBack(measure)) return comparison && { comparison, offsets: [] };
    const { calendar } = this;
    const resolved = async ({ count, unit }: Span) => ({ count, unit: await calendar.require(unit) });
    const windowOf = async (window: Window): Promise<TimeShift["window"]> => {
      if (window.kind === "span") return { ...window, span: await resolved(window.span) };
      return window.kind === "all" ? window : { ...window, grain: await calendar.require(window.grain) };
    };
    const window = measure.window && (await windowOf(measure.window));
    return { ...measure.lookBack, comparison, window, offsets: await Promise.all(measure.offsets.map(resolved)) };
  }

  /** For a metric that is compared like for like: the column that is true in the periods after its data ends. */
  async pastEndColumn(formula: Formula, point: PointInTime): Promise<string | undefined> {
    const data = this.isCompared(formula, point) ? await this.datedRowsOf(this.measuresBehind(formula), point) : [];
    if (!data.length) return undefined;
    const key = dataKey(data);
    const pastEnd = this.pastEnds.get(key) ?? { data, column: this.columnNames.take("past_data_end") };
    this.pastEnds.set(key, pastEnd);
    return pastEnd.column;
  }

  /**
   * Whether a metric looks back and is set against another time: within its formula, or by another metric over the same
   * rows. One that follows dbt's or Cube's rules keeps that tool's number, unless the request itself compares.
   */
  private isCompared(formula: Formula, point: PointInTime): boolean {
    const own = this.measuresBehind(formula);
    if (this.request.comparison) return Boolean(point.comparison) || own.some(looksBack);
    if (own.some(({ lookBack }) => lookBack.dbt || lookBack.cube)) return false;
    const rowsOf = ({ factDataset, filters }: Measure) => [factDataset.name, ...filters.map(boundKey)].join();
    const related = this.measures.filter((other) => own.some((measure) => rowsOf(measure) === rowsOf(other)));
    return own.some(looksBack) && new Set(related.map(({ offsets }) => JSON.stringify(offsets))).size > 1;
  }

  /** The parts of one metric stop on the same day, as they do inside it. */
  private measuresBehind(formula: Formula): readonly Measure[] {
    return this.request.parts ? this.measures : measuresOf(formula);
  }

  private async datedRowsOf(measures: readonly Measure[], { version, sourceSql }: PointInTime): Promise<DatedRows[]> {
    const data = new Map<string, DatedRows>();
    for (const { factDataset, filters: all, time: timeOf } of measures) {
      // A `per` depends on the range, so it has no say in where the data ends.
      const filters = all.filter((bound) => !fieldsOf(bound).some(({ value }) => value.pers?.length));
      const time = await ifResolves(timeOf());
      if (!time || time.value.mask || time.value.kind === "other") continue;
      const key = JSON.stringify([version, factDataset.name, filters.map(boundKey), referenceKey(time)]);
      data.set(key, { key, factSource: await this.resolver.fields.source(factDataset), time, filters, sourceSql });
    }
    return [...data.values()];
  }

  /** An aggregation with the request's groups and `where`, and no measures yet. */
  async open(
    factDataset: Dataset,
    rows: Pick<Aggregation, "time" | "shift" | "data" | "overTime" | "attributed"> & Pick<Measure, "filters">,
    point: PointInTime,
    neededBy: string,
  ): Promise<Aggregation> {
    const { resolver, request } = this;
    const { filters, time, shift, data, overTime, attributed } = rows;
    const groups: Group[] = [];
    for (const dimension of this.dimensions) {
      const { written, path } = dimension;
      const reference = path ? await this.referenceOf(dimension, factDataset) : time;
      if (!reference) throw invalid(`${written} needs a metric, whose time field it stands for.`);
      groups.push(groupOf(dimension, reference, rows, neededBy));
    }
    const asked = request.where
      ? await resolver.conditions(request.where, factDataset, (path) => this.matchInWhere(path))
      : [];
    if (shift && time && asked.some((bound) => fieldsOf(bound).some((each) => readsTime(each, time)))) {
      throw invalid(
        `${subjectOf(shift, neededBy)} looks back in time, and a where on its time field would cut off what it looks back at. Use from and to.`,
      );
    }
    const aggregation: Aggregation = {
      name: this.cteNames.take(`${neededBy}${point.suffix}_${this.parent ? "wholes" : "totals"}`),
      neededBy,
      factSource: await resolver.fields.source(factDataset),
      measures: new Map(),
      groups: shift ? withPeriodParts(groups, shift, neededBy) : groups,
      conditions: [...filters, ...asked],
      time,
      shift,
      data,
      overTime,
      attributed,
      sourceSql: point.sourceSql,
      perColumn: `value${point.suffix}`,
    };
    for (const reference of referencesOf(aggregation)) requireUnmaskedJoins(reference, neededBy);
    if (time && attributed) requireOneChoice(aggregation, time);
    if (time && (shift || request.from || request.to)) requireTemporal(time, neededBy);
    return aggregation;
  }

  private async matchInWhere(path: readonly string[]): Promise<FieldMatch> {
    try {
      return await this.resolver.match(path, this.preferred);
    } catch (error) {
      if (!(error instanceof UnknownNameError) || path.length > 1) throw error;
      const { written } = error;
      if (sameName(written, "time")) throw new UnknownNameError(written, " Use from and to, or name a date field.");
      if (!this.request.metrics.some((name) => sameName(name, written))) throw error;
      throw new UnknownNameError(written, " It is a metric: test it in having.");
    }
  }
}

/** Attribution keeps one joined row for each fact, which would be an arbitrary one of any further many side. */
function requireOneChoice(aggregation: Aggregation, time: FieldReference): void {
  const many = referencesOf(aggregation).find(({ joins }) =>
    joins.some((join, at) => !join.unique && join.relationship !== time.joins[at]?.relationship),
  );
  if (many)
    throw invalid(
      `${aggregation.neededBy} counts each row once, so it cannot use ${many.value.source.dataset.name}.${many.value.name}, which is on a many side.`,
    );
}

/** Some group or condition may be on a time. */
const mayTestTime = (aggregation: Aggregation): boolean =>
  referencesOf({ ...aggregation, measures: new Map() }).some(({ value }) => value.kind !== "other");

const boundKey = (bound: BoundExpression): string => boundSql(bound, (reference) => `{${referenceKey(reference)}}`);

/** Two hashed keys still join. Anything redacted, or a hash set against a plain value, would give a plausible wrong number. */
function requireUnmaskedJoins({ joins, value }: FieldReference, neededBy: string): void {
  const masked = [
    ...(value.mask === "redact" ? [value] : []),
    ...joins.flatMap(({ keys }) => keys.flatMap((pair) => (pair.every(({ mask }) => mask === "hash") ? [] : pair))),
    ...joins.flatMap(({ condition }) => [...(condition?.values.values() ?? [])].map(([, each]) => each)),
  ].find(({ mask }) => mask);
  if (masked) throw denied(neededBy, { joins, value: masked });
}

/** A hash can be counted. It cannot be summed, ordered or tested against what the model expects. */
function requireUnmasked({ aggregate, references, filters, metric }: Measure, { time }: Aggregation): void {
  const counted = aggregate.name === "count" && /^count\((DISTINCT )?\?\)$/.test(render(aggregate.parts, () => "?"));
  for (const reference of references.values()) requireUnmaskedJoins(reference, metric.name);
  const inputs = [...(counted ? [] : references.values()), ...filters.flatMap(fieldsOf), ...(time ? [time] : [])];
  const hashed = inputs.find(({ value }) => value.mask);
  if (hashed) throw denied(metric.name, hashed);
}

function denied(neededBy: string, { value }: FieldReference): LakehouseError {
  return new LakehouseError(
    "DENIED",
    `${neededBy} needs ${value.source.dataset.name}.${value.name}, which is masked for you.`,
  );
}
