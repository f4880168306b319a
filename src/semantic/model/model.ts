export const GRAINS = ["hour", "day", "week", "month", "quarter", "year"] as const;
export type Grain = (typeof GRAINS)[number];

export const FISCAL_GRAINS = ["fiscal_quarter", "fiscal_year"] as const;
export const MONTH_NAMES =
  "january february march april may june july august september october november december".split(" ");
export const PART_NAMES = [
  "hour_of_day",
  "day_of_week",
  "day_of_month",
  "day_of_year",
  "month_of_year",
  "quarter_of_year",
] as const;
export type PartName = (typeof PART_NAMES)[number];

/** The one of these grains that is written, in the singular or plural, with spaces or underscores. */
export function grainCalled<Name extends string>(written: string, names: readonly Name[]): Name | undefined {
  const word = written.trim().toLowerCase().replace(/\s+/g, "_");
  return names.find((name) => name === word) ?? names.find((name) => `${name}s` === word);
}

/** In the model, a unit is the name of one of `GRAINS`, or of a grain of the calendar. */
export interface Span<Unit = string> {
  readonly count: number;
  readonly unit: Unit;
}

export type Window<Unit = string> =
  | { readonly kind: "all" }
  | { readonly kind: "span"; readonly span: Span<Unit> }
  | { readonly kind: "to-date"; readonly grain: Unit };

/** The units that a window and offsets are counted in. */
export const unitsOf = <Unit>(window: Window<Unit> | undefined, offsets: readonly Span<Unit>[]): Unit[] => [
  ...(window?.kind === "span" ? [window.span.unit] : window?.kind === "to-date" ? [window.grain] : []),
  ...offsets.map(({ unit }) => unit),
];

export interface ModelCalendar extends Pick<Entry, "place" | "problem"> {
  /** Monday is 1. With a `problem`, weeks are refused. */
  readonly weekStarts: number;
  /** January is 1. */
  readonly fiscalYearStarts?: number;
  readonly fiscalYearNamedBy?: "start" | "end";
  /** A dataset with a row for each `date`, and for each grain the field that tells its periods apart. */
  readonly table?: { readonly dataset: string; readonly date: string; readonly grains: ReadonlyMap<string, string> };
}

export type PeriodValue = "first" | "last" | "average";

export interface Entry {
  readonly name: string;
  readonly description?: string;
  readonly synonyms: readonly string[];
  /** `file:line`, from the folder of the models. */
  readonly place: string;
  /** What is wrong with it, with its place. A broken entry stays in the model, so that a namesake cannot silently replace it. */
  readonly problem?: string;
}

export interface ModelField extends Entry {
  /** Absent for a column that is only given a description or synonyms. */
  readonly expression?: string;
  readonly isTime: boolean;
  /** Policies mask the columns that it reads by these. */
  readonly tags?: readonly string[];
  /** Its times are cut to this grain. */
  readonly grain?: Grain;
}

export interface Dataset extends Entry {
  /** A table's name, or a query. */
  readonly source: string;
  readonly primaryKey: readonly string[];
  readonly uniqueKeys: readonly (readonly string[])[];
  readonly time?: string;
  /** For a dataset, the only paths that lead to it from here, each as the names of its relationships. */
  readonly joinPaths?: readonly { readonly name: string; readonly paths: readonly (readonly string[])[] }[];
  readonly fields: readonly ModelField[];
}

/** From the many side to the one side. */
export interface Relationship extends Entry {
  readonly from: string;
  readonly to: string;
  readonly fromColumns: readonly string[];
  readonly toColumns: readonly string[];
  readonly condition?: string;
}

export const STATUSES = ["certified", "draft", "deprecated"] as const;

/** What people are told about a metric. None of it changes a value. */
export interface MetricLabels {
  readonly unit?: string;
  /** As in a spreadsheet, such as `#,##0.00`. */
  readonly format?: string;
  readonly owner?: string;
  readonly status?: (typeof STATUSES)[number];
}

export interface Metric extends Entry, MetricLabels {
  readonly expression: string;
  /** It is written in a request, so its mistakes are the caller's own, and it must tell them nothing that is hidden. */
  readonly requested?: boolean;
  readonly filter?: string;
  readonly time?: string;
  readonly window?: Window;
  readonly periodValue?: PeriodValue;
  /** A count of 0 goes back to the start of the unit. */
  readonly offset?: Span;
  /** Where that tool's rules differ from ours, the metric follows the tool's. */
  readonly conventions?: "dbt" | "cube" | "bsl" | "sml";
  /** A period with no rows counts, as with dbt's `join_to_timespine`. */
  readonly everyPeriod?: boolean;
  readonly fill?: number;
  /** A row that a relationship gives several times counts only at the last of them. */
  readonly attribution?: "last";
  readonly overTime?: "first" | "last";
  readonly per: readonly string[];
}

export interface VerifiedQuery {
  readonly question: string;
  readonly sql: string;
  readonly description?: string;
  readonly place: string;
}

/** What one file says about itself as a whole. */
export interface ModelNote {
  readonly name?: string;
  readonly description: string;
  readonly datasets: readonly string[];
}

/** All the files of the folder, as written: nothing here has been checked against a table or a caller. */
export interface Model {
  readonly notes: readonly ModelNote[];
  readonly calendar?: ModelCalendar;
  readonly datasets: readonly Dataset[];
  readonly relationships: readonly Relationship[];
  readonly metrics: readonly Metric[];
  readonly verifiedQueries: readonly VerifiedQuery[];
  /** Every mistake that the files alone show, each with its place. */
  readonly problems: readonly string[];
}

/** Names in a model ignore letter case, as in SQL. */
export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

const LONG_LIST = 64;
const indexes = new WeakMap<readonly object[], { readonly length: number; readonly places: Map<string, number[]> }>();

export function named<T extends { readonly name: string }>(entries: readonly T[], name: string): T | undefined {
  const likely = entries.length < LONG_LIST ? entries : placesOf(entries, name).flatMap((at) => entries[at] ?? []);
  return likely.find((entry) => entry.name === name) ?? likely.find((entry) => sameName(entry.name, name));
}

/** With thousands of entries, searching the list for every name that each one mentions would take seconds. */
function placesOf(entries: readonly { readonly name: string }[], name: string): readonly number[] {
  let index = indexes.get(entries);
  // A list that is still being filled has grown since.
  if (index?.length !== entries.length) {
    index = { length: entries.length, places: new Map() };
    for (const [at, entry] of entries.entries()) {
      const key = entry.name.toLowerCase();
      if (!index.places.get(key)?.push(at)) index.places.set(key, [at]);
    }
    indexes.set(entries, index);
  }
  return index.places.get(name.toLowerCase()) ?? [];
}

export const isQuery = (source: string): boolean =>
  /^\s*(\(|--|\/\*|(select|with|from|values|unpivot)\b[\s(*])/i.test(source);

/** Whether these columns include all of a key that the dataset declares. */
export function includesKey({ primaryKey, uniqueKeys }: Dataset, columns: readonly string[]): boolean {
  return [primaryKey, ...uniqueKeys].some(
    (key) => key.length > 0 && key.every((part) => columns.some((column) => sameName(column, part))),
  );
}
