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

const GRAIN = new RegExp(`__(${GRAINS.join("|")})$`);
const TIME_DIMENSION = /^(metric_time|.*__(ds|ds_partitioned|paid_at))$/;

/** Where a MetricFlow name starts with an entity, ours starts with the dataset that holds the field. */
const DATASETS: Record<string, string[]> = {
  account: ["accounts_source"],
  booking: ["bookings_source"],
  listing: ["listings_latest", "lux_listing_mapping"],
  revenue_instance: ["revenue"],
  user: ["users_latest", "users_ds_source", "companies"],
  verification: ["id_verifications"],
};

/** Why `query-metrics` has no way to ask this, if it has none. */
export function beyondInterface({
  group_bys,
  group_by_objs,
  where_filter = "",
  time_constraint,
}: Case): string | undefined {
  const text = JSON.stringify([group_bys, group_by_objs, where_filter]);
  if (text.includes("alien_day")) return "a custom grain";
  if (text.includes("date_part")) return "a date part";
  if (text.includes("render_metric_template")) return "a metric in a filter";
  if (/__(minute|second|millisecond)/.test(text) || time_constraint?.[0].includes(":"))
    return "finer than the interface's times";
  return undefined;
}

export const groupsOf = ({ group_bys = [], group_by_objs = [] }: Case): string[] => [
  ...group_bys,
  ...group_by_objs.map(({ name, grain }) => (grain ? `${name}__${grain}` : name)),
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
    const [entity = "", dimension] = name.split("__");
    if (entity === "metric_time") return `${home?.name}.${home?.time}`;
    if (!dimension) return `${home?.name}.${entity}_id`;
    if (dimension === "lux_listing") return "lux_listing_mapping.lux_listing_id";
    const holder = DATASETS[entity]?.find((each) => named(named(model.datasets, each)?.fields ?? [], dimension));
    return `${holder}.${dimension}`;
  };
  const group = (written: string): string => {
    const name = written.replace(GRAIN, "");
    const grain = GRAIN.exec(written)?.[1];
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
  const [from, to] = range ?? test.time_constraint ?? [];
  const where = test.where_filter && !range ? rendered(test.where_filter, field) : undefined;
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
