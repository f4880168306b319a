import type { DatasetSource } from "../resolve/dataset-source.js";
import type { Measure } from "../resolve/formula.js";
import { type BoundExpression, type FieldReference, fieldsOf } from "../resolve/resolver.js";
import { isTime } from "../resolve/time-field.js";
import type { TimeGrain, TimePart } from "../time/grains.js";
import type { TimeShift } from "../time/periods.js";

/** One GROUP BY: the measures that aggregate the same rows of one fact dataset. With no measures, it lists the groups. */
export interface Aggregation {
  /** The name of its CTE. */
  readonly name: string;
  /** The metric that first needed it, for messages. */
  readonly neededBy: string;
  readonly factSource: DatasetSource;
  /** By column name. */
  readonly measures: Map<string, Measure>;
  readonly groups: readonly Group[];
  readonly conditions: readonly BoundExpression[];
  readonly time?: FieldReference;
  readonly shift?: TimeShift;
  /** With a shift, and either no `to` or a comparison: the metric's data, on whose newest day the range ends. */
  readonly data?: readonly DatedRows[];
  readonly overTime?: Measure["overTime"];
  readonly attributed?: boolean;
  /** The column of each `per`'s CTE that it reads. The earlier side of a comparison has its own. */
  readonly perColumn: string;
  sourceSql(source: DatasetSource): string;
}

/** An entry of `by`, as one fact dataset reaches it. */
export interface Group {
  /** Its name in the result, as SQL. */
  readonly name: string;
  readonly reference: FieldReference;
  readonly grain?: TimeGrain;
  readonly part?: TimePart;
  /** With a shift: its value is that of the period which a fact counts toward, and not the fact's own. */
  readonly ofPeriod?: boolean;
  /** It is the aggregation's time field, or is worked out from that field alone. */
  readonly temporal: boolean;
}

/**
 * The rows whose newest time tells where a metric's data ends. The metric's filters apply, so next year's budget rows do
 * not move the end of the actuals in the same table. A request's `where` does not, so a closed shop still shows a decline.
 */
export interface DatedRows {
  readonly key: string;
  readonly factSource: DatasetSource;
  readonly time: FieldReference;
  readonly filters: readonly BoundExpression[];
  sourceSql(source: DatasetSource): string;
}

export const dataKey = (data: readonly DatedRows[]): string => data.map(({ key }) => key).join();

/** A column beside the measures. It is true in a period that starts after this data ends, where nothing can be compared. */
export interface PastEnd {
  readonly column: string;
  readonly data: readonly DatedRows[];
}

/** A column of the result that covers a range of time, and so may need a notice of where its data ends. */
export interface DatedMetric {
  readonly column: string;
  readonly rows: DatedRows;
  readonly aggregation: Aggregation;
}

export function referencesOf({ groups, conditions, measures, time, overTime }: Aggregation): FieldReference[] {
  return [
    ...groups.map(({ reference }) => reference),
    ...[...conditions, ...measures.values()].flatMap(fieldsOf),
    ...(time ? [time] : []),
    ...(overTime?.per ?? []),
  ];
}

/** The conditions that are on the time alone, and so set a range as `from` and `to` do. */
export const conditionsOnTime = ({ conditions }: Aggregation, time: FieldReference): BoundExpression[] =>
  conditions.filter((bound) => bound.references.size && fieldsOf(bound).every((each) => isTime(each, time)));
