import { type Dataset, GRAINS, type Model, named } from "../../src/semantic/model/model.js";
import { type Case, rendered } from "./metricflow-suite.js";

export interface Request {
  readonly metrics: string[];
  readonly by: string[];
  readonly where?: string;
  readonly from?: string;
  readonly to?: string;
  readonly order_by?: string[];
  readonly max_rows?: number;
}

const GRAIN = new RegExp(`__(${GRAINS.join("|")}|alien_day|extract_\\w+)$`);
/** A field that is kept by such a grain is asked for as it is. */
const SHORT_GRAIN = /__(minute|millisecond)$/;
/** MetricFlow's date parts. A year is shown as its first day here. */
const PARTS: Record<string, string> = {
  extract_year: "year",
  extract_quarter: "quarter_of_year",
  extract_month: "month_of_year",
  extract_day: "day_of_month",
  extract_dow: "day_of_week",
  extract_doy: "day_of_year",
};
const TIME_DIMENSION = /^(metric_time|.*__(ds|ds_partitioned|paid_at))$/;

/** Where a MetricFlow name starts with an entity, ours starts with the dataset that holds the field. */
const DATASETS: Record<string, string[]> = {
  account: ["accounts_source"],
  booking: ["bookings_source"],
  listing: ["listings_latest", "lux_listing_mapping"],
  revenue_instance: ["revenue"],
  user: ["users_latest", "users_ds_source", "companies"],
  visit: ["visits_source"],
  verification: ["id_verifications"],
};

/** `from` and `to` are dates. */
export const beyondInterface = ({ time_constraint }: Case): boolean => Boolean(time_constraint?.[0].includes(":"));

export const groupsOf = ({ group_bys = [], group_by_objs = [] }: Case): string[] => [
  ...group_bys,
  ...group_by_objs.map(({ name, grain, date_part }) =>
    [name, grain ?? [], date_part ? `extract_${date_part}` : []].flat().join("__"),
  ),
];

/** What MetricFlow reads into a bare metric_time, where it is not a day. Here a request always names its grain. */
const DEFAULT_GRAINS: Record<string, string> = {
  bookings_fill_nulls_with_0: "week",
  largest_listing: "month",
  simple_subdaily_metric_default_hour: "hour",
};

/** A case as a user of the imported model would ask it. */
export function requestOf(test: Case, model: Model): Request {
  const metrics = test.metrics ?? [];
  const defaultGrain = DEFAULT_GRAINS[metrics[0] ?? ""] ?? "day";
  const home = homeOf(metrics[0] ?? "", model);
  const field = (name: string): string => {
    const [entity = "", dimension] = name.split("__").slice(-2);
    if (entity === "metric_time") return `${home?.name}.${home?.time}`;
    if (!dimension) return `${home?.name}.${entity}_id`;
    if (dimension === "lux_listing") return "lux_listing_mapping.lux_listing_id";
    const holder = DATASETS[entity]?.find((each) => named(named(model.datasets, each)?.fields ?? [], dimension));
    return `${holder}.${dimension}`;
  };
  const group = (written: string): string => {
    const name = written.replace(GRAIN, "").replace(SHORT_GRAIN, "");
    const suffix = GRAIN.exec(written)?.[1];
    const grain = PARTS[suffix ?? ""] ?? suffix;
    if (name === "metric_time") return `time:${grain ?? defaultGrain}`;
    return TIME_DIMENSION.test(name) ? `${field(name)}:${grain ?? "day"}` : field(name);
  };
  const order = (written: string): string => {
    const name = written.replace(/^-/, "");
    return `${metrics.includes(name) ? name : group(name)} ${written === name ? "asc" : "desc"}`;
  };
  // A filter that is only a range of the metric's own time is what from and to say.
  const range = /^\{\{ render_time_constraint\(.*?(\d{4}-\d\d-\d\d)(?:.*(\d{4}-\d\d-\d\d))?/
    .exec(test.where_filter ?? "")
    ?.slice(1);
  // Its dates are the first days of custom periods, so a test of another field's period is a test of its day.
  const [, other] = /template\('(listing__ds)', 'alien_day'/.exec(test.where_filter ?? "") ?? [];
  const [from, to] = (other ? [] : range) ?? test.time_constraint ?? [];
  const filter = test.where_filter && !range ? rendered(test.where_filter, field) : undefined;
  const where = other ? `${field(other)} >= DATE '${range?.[0]}'` : filter;
  return {
    metrics,
    by: groupsOf(test).map(group),
    where,
    from,
    to,
    order_by: test.order_bys?.map(order),
    max_rows: test.limit,
  };
}

function homeOf(metric: string, model: Model): Dataset | undefined {
  for (const [, word = "", dot] of named(model.metrics, metric)?.expression.matchAll(/(\w+)(\.?)/g) ?? []) {
    const home = dot ? named(model.datasets, word) : homeOf(word, model);
    if (home) return home;
  }
  return undefined;
}
