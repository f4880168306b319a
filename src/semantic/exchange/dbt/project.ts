import type { z } from "zod";
import { sqlName } from "../../metrics/sql-text.js";
import { named } from "../../model/model.js";
import type { Warnings } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import {
  annotatedModelSchema,
  type DbtMetric,
  type DbtModel,
  flatMetricSchema,
  measureSchema,
  metricSchema,
  semanticModelSchema,
} from "./schema.js";

export interface DbtProject {
  readonly models: readonly DbtModel[];
  readonly metrics: readonly DbtMetric[];
}

/** Every way that dbt writes semantic models and metrics, in the shape of its manifest. */
export function readProject(documents: readonly YamlItem[], warnings: Warnings): DbtProject {
  const all = (...keys: string[]) => documents.flatMap((document) => keys.flatMap((key) => document.list(key)));
  const models: DbtModel[] = all("semantic_models", "semantic_model").flatMap((item) =>
    item.read("semantic model", semanticModelSchema, warnings).map((model) => ({
      ...model,
      measures: item.list("measures").flatMap((measure) => measure.read("measure", measureSchema, warnings)),
    })),
  );
  const metrics = all("metrics", "metric").flatMap((item) => readMetric(item, undefined, warnings));
  for (const item of all("models").filter((each) => each.at("semantic_model").value)) {
    for (const model of item.read("semantic model", annotatedModelSchema, warnings)) {
      if (model.semantic_model.enabled === false) continue;
      const converted = fromAnnotated(model);
      models.push(converted);
      metrics.push(...item.list("metrics").flatMap((metric) => readMetric(metric, converted.name, warnings)));
    }
  }
  for (const query of all("saved_queries", "saved_query")) {
    warnings.leftOut("saved query", query, "Ask query-metrics for its metrics, or add it to verified_queries as SQL.");
  }

  const enabled = ({ config }: DbtModel | DbtMetric) => config?.enabled !== false;
  const kept = warnings.distinct("semantic model", models.filter(enabled));
  // A metric that is declared, even one that could not be read, is never replaced by the measure of its name.
  const declared = [...all("metrics", "metric"), ...metrics];
  const implied = kept
    .flatMap(({ measures }) => measures)
    .filter(({ name, create_metric }) => create_metric && !named(declared, name))
    .map(({ name, label, place }) => ({
      name,
      label,
      place,
      type: "simple",
      filter: [],
      type_params: { measure: { name, filter: [] } },
    }));
  return { models: kept, metrics: warnings.distinct<DbtMetric>("metric", [...metrics.filter(enabled), ...implied]) };
}

function readMetric(item: YamlItem, model: string | undefined, warnings: Warnings): DbtMetric[] {
  if (item.at("type_params").value) return item.read("metric", metricSchema, warnings).map(withExactPercentile);
  return item.read("metric", flatMetricSchema, warnings).map((flat) => {
    const { agg, percentile, percentile_type, use_approximate_percentile, agg_time_dimension, non_additive_dimension } =
      flat;
    const agg_params = flat.agg_params ?? {
      percentile: fractionOf(percentile),
      use_approximate_percentile,
      use_discrete_percentile: percentile_type === "discrete",
    };
    const aggregation = { agg_params, agg_time_dimension, non_additive_dimension };
    const type_params = {
      ...flat,
      metrics: flat.input_metrics,
      cumulative_type_params: { metric: flat.input_metric },
      conversion_type_params: flat.entity ? { ...flat, entity: flat.entity } : undefined,
      metric_aggregation_params: agg && model ? { ...aggregation, agg, semantic_model: model } : undefined,
    };
    return { ...flat, type_params };
  });
}

/** dbt 1.12's guide writes the 95th as 95.0, and MetricFlow takes 0.95. So 1 could be the first or the hundredth. */
const fractionOf = (percentile = 1): number | undefined =>
  percentile === 1 ? undefined : percentile > 1 ? Number(`${percentile}e-2`) : percentile;

/** dbt 1.12 copies a percentile into the manifest as written, and marks `percentile_type: continuous` as approximate. */
function withExactPercentile(metric: DbtMetric): DbtMetric {
  const { measure, metric_aggregation_params: inline } = metric.type_params;
  if (measure || !inline?.agg_params) return metric;
  const { percentile, use_discrete_percentile } = inline.agg_params;
  const agg_params = { percentile: fractionOf(percentile), use_discrete_percentile };
  return { ...metric, type_params: { ...metric.type_params, metric_aggregation_params: { ...inline, agg_params } } };
}

function fromAnnotated(model: z.output<typeof annotatedModelSchema> & { place: string }): DbtModel {
  const { columns, derived_semantics: derived } = model;
  const entities = columns.flatMap(({ name, entity }) => (entity ? { name, ...entity, expr: sqlName(name) } : []));
  const dimensions = columns.flatMap(({ name, description, granularity, dimension }) =>
    dimension ? { name, description, granularity, ...dimension, expr: sqlName(name) } : [],
  );
  return {
    ...model,
    name: model.semantic_model.name ?? model.name,
    model: `ref('${model.name}')`,
    defaults: { agg_time_dimension: model.agg_time_dimension },
    entities: [...entities, ...derived.entities],
    dimensions: [...dimensions, ...derived.dimensions].map((each) => ({
      ...each,
      type_params: { time_granularity: each.granularity, validity_params: each.validity_params },
    })),
    measures: [],
  };
}
