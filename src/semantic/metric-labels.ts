import type { QueryResult } from "../query/result.js";
import type { MetricRequest } from "./metrics/request.js";
import { type Metric, type MetricLabels, type Model, named } from "./model/model.js";
import type { ModelView } from "./model-view.js";

const STATUS_ORDER = ["certified", undefined, "draft", "deprecated"];

/** Lower comes first in a list. */
export const statusRank = ({ status }: MetricLabels): number => STATUS_ORDER.indexOf(status);

/** Only those that are set. A metric that is another with a filter, window or offset has that one's unit and format. */
export function labelsOf(metric: Metric, model: Model): MetricLabels {
  const base = named(model.metrics, metric.expression.trim());
  const inherited = base && labelsOf(base, { ...model, metrics: model.metrics.filter((each) => each !== base) });
  const { unit = inherited?.unit, format = inherited?.format, owner, status } = metric;
  return { ...(unit && { unit }), ...(format && { format }), ...(owner && { owner }), ...(status && { status }) };
}

/**
 * Gives each of the model's metrics its unit and format, in its `_before` and `_change` columns too. A metric that is
 * written in the request has neither, since a share or a ratio is not in the unit of its parts.
 */
export function labelColumns(columns: QueryResult["columns"], asked: readonly string[], model: Model) {
  const labels = new Map<string, MetricLabels>();
  for (const name of asked) {
    const metric = named(model.metrics, name);
    if (!metric) continue;
    const { owner: _, status: __, ...shown } = labelsOf(metric, model);
    // From 10% to 12% is not a change of 2%.
    const change = /^(%|percent)$/i.test(shown.unit ?? "") ? { ...shown, unit: "percentage points" } : shown;
    if (!asked.includes(`${name}_before`)) labels.set(`${name}_before`, shown);
    if (!asked.includes(`${name}_change`)) labels.set(`${name}_change`, change);
    labels.set(name, shown);
  }
  return columns.map((column) => ({ ...column, ...labels.get(column.name) }));
}

/** The model's metrics whose names stand in an expression. */
export function metricsIn(sql: string, model: Model): Metric[] {
  const tokens = sql.match(/'[^']*'|(?:"[^"]*"|[\p{L}\p{N}_.])+/gu) ?? [];
  return tokens.flatMap((token) => named(model.metrics, token.replaceAll('"', "")) ?? []);
}

type Naming = Pick<MetricRequest, "metrics" | "where" | "having">;

/** Those that a request names, alone or in an expression. */
export function metricsNamed({ metrics, where, having }: Naming, model: Model): Metric[] {
  const sql = [...metrics.map((entry) => entry.replace(/^[^=]*=?/, "")), where, having].join(" ");
  return [...metrics.flatMap((name) => named(model.metrics, name) ?? []), ...metricsIn(sql, model)];
}

/** One for each draft or deprecated metric that the request names. */
export async function statusNotices(request: Naming, view: ModelView): Promise<string[]> {
  const used = metricsNamed(request, view.model).filter(({ status }) => status === "draft" || status === "deprecated");
  return (await view.metrics([...new Set(used)])).map(({ metric: { name, status, owner } }) => {
    const advice =
      status === "draft"
        ? "a draft, so its definition may change"
        : "deprecated: see list-metrics for what to use instead";
    return `The metric ${name} is ${advice}.${owner ? ` Its owner is ${owner}.` : ""}`;
  });
}
