import { quoteText } from "../../../sql/quote.js";
import { type Relationship, unitsOf } from "../../model/model.js";
import { type Aggregation, type DatedRows, type Group, referencesOf } from "../plan/aggregation.js";
import { callOf, type Measure } from "../resolve/formula.js";
import { boundSql, type FieldReference, fieldsOf, type Join } from "../resolve/resolver.js";
import { groupBy, type NamedQuery, select, UniqueNames, where } from "../sql-text.js";
import { DAY, HOUR, intervalOf, labelSql, type RegularGrain, startSql, type TimeGrain } from "../time/grains.js";
import {
  type DateRange,
  intervalFor,
  movesEachDay,
  rangeConditions,
  readsCalendar,
  reducedSql,
  STEP_COLUMNS,
  stepsSql,
  type TimeShift,
} from "../time/periods.js";
import { JoinTree } from "./join-tree.js";
import { type Gaps, gapsOf, withoutFilledGaps } from "./unmatched-rows.js";

export interface AggregationSql {
  /** The facts, where two steps are needed. The time spine may read them, so they are defined before it. */
  readonly rows?: NamedQuery;
  /** Has the groups, then the measures. */
  readonly result: NamedQuery;
}

/** The time spine: the CTE with a row for each period, for an aggregation with a window or an offset. */
export interface Periods {
  readonly name: string;
  readonly grain?: TimeGrain;
}

/** How the partial results of an aggregate combine, for those where they do. */
const COMBINE: Readonly<Record<string, (column: string) => string>> = {
  sum: (column) => `sum(${column})`,
  min: (column) => `min(${column})`,
  max: (column) => `max(${column})`,
  count: (column) => `CAST(sum(${column}) AS BIGINT)`,
  count_star: (column) => `CAST(sum(${column}) AS BIGINT)`,
};

export const TIME_COLUMN = "event_time";
const FACT_TIME = `facts.${TIME_COLUMN}`;

/** `broken` are the relationships whose declared key the data does not keep. */
export function aggregationSql(
  aggregation: Aggregation,
  range: DateRange,
  periods: Periods,
  broken: ReadonlySet<Relationship>,
  rowsName: () => string,
): AggregationSql {
  const { name, time, shift, overTime } = aggregation;
  const tree = new JoinTree(aggregation.factSource, aggregation.sourceSql, aggregation.perColumn);
  const ranged = time ? rangeConditions(tree.sql(time), range, shift) : [];
  const fansOut = ({ unique, relationship }: Join) => !unique || broken.has(relationship);
  const gaps = aggregation.attributed ? undefined : gapsOf(aggregation, fansOut);
  const conditions = [
    ...aggregation.conditions
      .filter((bound) => !gaps?.deferred.includes(bound))
      .map((bound) => ({ sql: tree.bound(bound), own: fieldsOf(bound).every(isOwn) })),
    ...ranged.map((sql) => ({ sql, own: time !== undefined && isOwn(time) })),
  ];
  const isMany = ({ joins }: FieldReference) => joins.some(fansOut);
  if (referencesOf(aggregation).some(isMany) || shift || overTime) {
    const facts = factRows(aggregation, { name: rowsName(), tree, conditions, isMany, gaps }, periods);
    return { rows: facts, result: { name, lines: aggregateFacts(aggregation, facts, isMany, periods) } };
  }

  const groups = aggregation.groups.map((group) => `${groupSql(tree, group)} AS ${group.name}`);
  const measures = [...aggregation.measures].map(([column, measure]) => `${tree.bound(callOf(measure))} AS ${column}`);
  const filter = where(conditions.map(({ sql }) => sql));
  return {
    result: { name, lines: [select([...groups, ...measures]), ...tree.from(), ...filter, ...groupBy(groups.length)] },
  };
}

interface FactJoin {
  readonly name: string;
  readonly tree: JoinTree;
  /** One that is `own` reads the fact dataset alone, and so can be tested before any join. */
  readonly conditions: readonly { readonly sql: string; readonly own: boolean }[];
  /** Whether one fact can have several values of this field. */
  isMany(reference: FieldReference): boolean;
  readonly gaps?: Gaps;
}

/** A CTE of facts, and the SQL that reads it under the alias `facts`. */
interface FactRows extends NamedQuery {
  readonly groups: readonly (Group & { readonly sql: string })[];
  readonly measures: readonly string[];
  readonly per: readonly string[];
  readonly rowNumber: string;
  readonly names: UniqueNames;
}

/** The first of two steps: each fact once in each of its groups. Where a join fans out, facts are numbered and made DISTINCT. */
function factRows(aggregation: Aggregation, join: FactJoin, periods: Periods): FactRows {
  const { shift, overTime, time } = aggregation;
  const { tree, conditions, isMany, gaps } = join;
  const repeats = referencesOf(aggregation).some(isMany);
  const names = new UniqueNames([TIME_COLUMN, ...STEP_COLUMNS, ...(repeats ? [tree.rowNumber] : [])]);
  const columns = new Map<string, string>();
  const column = (sql: string, wish: string): string => {
    const name = columns.get(sql) ?? names.take(wish);
    columns.set(sql, name);
    return name;
  };
  const columnOf = (reference: FieldReference): string => column(tree.sql(reference), reference.value.name);
  const read = (reference: FieldReference): string => `facts.${columnOf(reference)}`;

  const groups = aggregation.groups.map((group) => {
    const { reference, grain, part, ofPeriod } = group;
    if (!grain && !part) return { ...group, sql: read(reference) };
    if (ofPeriod) return { ...group, sql: labelSql("periods.period", group) };
    return {
      ...group,
      sql: `facts.${column(groupSql(tree, group), `${reference.value.name}_${grain?.name ?? part?.sql}`)}`,
    };
  });
  const per = (overTime?.per ?? []).map(read);
  // Periods start and end on whole days or hours, so the exact time is seldom needed. A rollup does not have it.
  const truncatesTime = !repeats && !overTime;
  // Summing each day first makes the join to the periods small, whatever the number of facts.
  const daily =
    truncatesTime &&
    [...aggregation.measures.values()].every(({ aggregate }) => aggregate.plain && COMBINE[aggregate.name]);
  const partials: string[] = [];
  const measures = [...aggregation.measures].map(([name, measure]) => {
    if (!daily) return `${boundSql(callOf(measure), read)} AS ${name}`;
    const partial = names.take(measure.metric.name);
    partials.push(`${tree.bound(callOf(measure))} AS ${partial}`);
    return `${COMBINE[measure.aggregate.name]?.(`facts.${partial}`)} AS ${name}`;
  });

  const timed: string[] = [];
  if (time && (shift || overTime)) {
    const exact = shift ? `CAST(${tree.sql(time)} AS TIMESTAMP)` : tree.sql(time);
    const unit = isHourly(aggregation, periods) ? "hour" : "day";
    timed.push(`${truncatesTime ? `date_trunc('${unit}', ${exact})` : exact} AS ${TIME_COLUMN}`);
  }
  const sqlOf = (own: boolean): string[] =>
    conditions.filter((each) => (repeats && each.own) === own).map(({ sql }) => sql);
  const joined = (): string[] => {
    const kept = [...[...columns].map(([sql, name]) => `${sql} AS ${name}`), ...timed];
    const head = repeats
      ? select([tree.numberRows(sqlOf(true)), ...kept], "DISTINCT ")
      : select([...kept, ...partials]);
    // Of two rows at the same time, the same one is chosen each time that the query runs.
    const order = aggregation.attributed && repeats && time && [`${tree.sql(time)} DESC NULLS LAST`, ...columns.keys()];
    const last = order
      ? [`QUALIFY row_number() OVER (PARTITION BY ${tree.numberRows(sqlOf(true))} ORDER BY ${order.join(", ")}) = 1`]
      : [];
    return [head, ...tree.from(), ...where(sqlOf(false)), ...last, ...(daily ? groupBy(kept.length) : [])];
  };
  const facts = { name: join.name, groups, measures, per, rowNumber: tree.rowNumber, names };
  if (!gaps) return { ...facts, lines: joined() };
  const kept = [tree.rowNumber, ...columns.values(), ...timed.map(() => TIME_COLUMN)];
  const manyGroups = groups
    .filter(({ reference }) => isMany(reference))
    .map((group) => ({ ...group, column: column(groupSql(tree, group), "period") }));
  return { ...facts, lines: withoutFilledGaps(gaps, manyGroups, columnOf, kept, joined) };
}

/** The second step: each fact is put in every period that it counts toward, and the measures are aggregated. */
function aggregateFacts(
  aggregation: Aggregation,
  facts: FactRows,
  isMany: FactJoin["isMany"],
  periods: Periods,
): string[] {
  const { shift, overTime, time } = aggregation;
  const { groups, rowNumber } = facts;
  const step = time?.value.grain ?? (isHourly(aggregation, periods) ? HOUR : DAY);
  // With no grain the range is one period, except that MetricFlow then has no period to reduce.
  const periodAgg = (periods.grain ? periods.grain.name !== step.name : !shift?.dbt) ? shift?.periodAgg : undefined;
  const stepColumns = periodAgg ? STEP_COLUMNS : [];
  const steps = stepColumns.map((name) => `periods.${name}`);
  let from = shift
    ? joinToPeriods(facts.name, shift, periods, step, Boolean(periodAgg))
    : [`FROM ${facts.name} AS facts`];
  let labels = [...groups.map(({ sql, name }) => `${sql} AS ${name}`), ...steps];

  // A fact with several times, or several `per` values, is still among the rows once for each of them.
  const recurs = [...(time && (shift || overTime) ? [time] : []), ...(overTime?.per ?? [])].some(isMany);
  if (overTime || recurs) {
    const apart = groups.filter(({ temporal }) => temporal || overTime?.inEachGroup);
    const partition = [...apart.map(({ sql }) => sql), ...steps, ...facts.per];
    const pick = `${overTime?.pick === "last" ? "max" : "min"}(${FACT_TIME}) OVER (${partition.length ? `PARTITION BY ${partition.join(", ")}` : ""})`;
    const period = shift && periods.grain ? facts.names.take("period") : undefined;
    const once = [`facts.${rowNumber}`, ...groups.map(({ sql }) => sql), ...steps];
    const head = select(
      ["facts.*", ...steps, ...(period ? [`periods.period AS ${period}`] : [])],
      recurs ? `DISTINCT ON (${once.join(", ")}) ` : "",
    );
    from = [`FROM (${[head, ...from, ...(overTime ? [`QUALIFY ${FACT_TIME} = ${pick}`] : [])].join(" ")}) AS facts`];
    labels = groups
      .map((group) => `${group.ofPeriod ? labelSql(`facts.${period}`, group) : group.sql} AS ${group.name}`)
      .concat(stepColumns);
  }
  const ambiguous = [...aggregation.measures.values()].find((measure) => fieldsOf(measure).some(isMany));
  const guard = ambiguous ? [onceEach(ambiguous, rowNumber)] : [];
  const lines = [select([...labels, ...facts.measures]), ...from, ...groupBy(labels.length), ...guard];
  if (!periodAgg) return lines;
  return reducedSql(lines, groups, [...aggregation.measures.keys()], periodAgg, Boolean(shift?.dbt));
}

/** Joins each period of the time spine, or with `byStep` each day or other `step` of it, to the facts that count toward it. */
function joinToPeriods(
  facts: string,
  shift: TimeShift,
  periods: Periods,
  step: RegularGrain,
  byStep: boolean,
): string[] {
  const period = { start: "periods.starts", end: "periods.ends" };
  const stepwise = byStep || movesEachDay(shift, periods.grain, step);
  const whole = stepwise ? shift.offsets.slice(0, shift.wholeOffsets ?? 0) : [];
  const moved = intervalFor(period, { offsets: whole }, periods.grain, step);
  const earlier = `(SELECT period, ${moved.start} AS starts, ${moved.end} AS ends FROM ${periods.name} AS periods)`;
  const rest = { ...shift, offsets: shift.offsets.slice(whole.length) };
  let { start, end } = intervalFor(period, rest, stepwise ? step : periods.grain, step);
  const labelled = periods.grain ? periods.name : `(SELECT starts AS period, * FROM ${periods.name})`;
  let source = stepwise ? stepsSql(whole.length ? earlier : labelled, step) : periods.name;
  if (readsCalendar(rest)) {
    // A subquery in the join's condition would run for each pair of a period and a fact.
    source = `(SELECT *, ${start ?? "NULL"} AS counts_from, ${end} AS counts_to FROM ${source} AS periods)`;
    [start, end] = [start && "periods.counts_from", "periods.counts_to"];
  }
  // The periods go on the left. On the right, DuckDB cannot serialize this join's plan unless it keeps unused columns.
  return [
    `FROM ${source === "periods" ? "" : `${source} AS `}periods`,
    `JOIN ${facts} AS facts ON ${start ? `${FACT_TIME} >= ${start} AND ` : ""}${FACT_TIME} < ${end}`,
  ];
}

/** One row: the `newest` local time within the range, and when its day `ends` (or its week or month, at those grains). */
export function dataEndSql(data: readonly DatedRows[], range: DateRange): string[] {
  const parts = data.map(({ factSource, time, filters, sourceSql }, index) => {
    const tree = new JoinTree(factSource, sourceSql);
    const conditions = [...filters.map((bound) => tree.bound(bound)), ...rangeConditions(tree.sql(time), range)];
    const newest = `CAST(max(${tree.sql(time)}) AS TIMESTAMP)`;
    const unit = time.value.grain?.unit === "hour" ? DAY : (time.value.grain ?? DAY);
    const ends = `${startSql(newest, unit)} + ${intervalOf(1, unit)}`;
    const head = `${index ? "UNION ALL " : ""}SELECT ${newest} AS newest, ${ends} AS ends`;
    return [head, ...tree.from(), ...where(conditions)];
  });
  return parts.length > 1
    ? ["SELECT max(newest) AS newest, max(ends) AS ends FROM (", ...parts.flat(), ")"]
    : parts.flat();
}

/** One row: the number of gaps between the days that have rows, and the days that they span. */
export function dayGapsSql({ factSource, time, filters, sourceSql }: DatedRows, range: DateRange): string[] {
  const tree = new JoinTree(factSource, sourceSql);
  const conditions = [...filters.map((bound) => tree.bound(bound)), ...rangeConditions(tree.sql(time), range)];
  const day = `CAST(${tree.sql(time)} AS DATE)`;
  return [`SELECT count(DISTINCT ${day}) - 1, max(${day}) - min(${day})`, ...tree.from(), ...where(conditions)];
}

/** A fact that joins several rows with differing values has no one value, so the query fails rather than add up each. */
function onceEach({ metric, factDataset }: Measure, rowNumber: string): string {
  const message = `A row of ${factDataset.name} joins several rows that differ in what ${metric.name} reads. Mend their key or the relationship.`;
  return `HAVING CASE WHEN count(*) > count(DISTINCT facts.${rowNumber}) THEN error(${quoteText(message)}) ELSE true END`;
}

const isHourly = ({ shift, time }: Aggregation, { grain }: Periods): boolean =>
  [time?.value.grain, grain, ...unitsOf(shift?.window, shift?.offsets ?? [])].some((each) => each?.unit === "hour");

function groupSql(tree: JoinTree, group: Group): string {
  const { reference, grain, part } = group;
  if (grain && !grain.unit) return tree.periodOf(reference, grain);
  return grain || part ? labelSql(tree.sql(reference), group) : tree.sql(reference);
}

const isOwn = ({ joins }: FieldReference): boolean => joins.length === 0;
