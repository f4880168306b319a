import { z } from "zod";
import { dependent, isRecord, listOf, text, yesOrNo } from "../../../text-files/validation.js";

// One shape for dbt's YAML and its manifest. Whatever computes a number is strict, since a key that is not known here
// could change that number.

const ignored = z.unknown().optional();
const flag = yesOrNo.optional();
const keyword = text.transform((value) => value.toLowerCase());
const sql = dependent((value) => (typeof value === "boolean" ? z.boolean().transform(String) : text));

const documentation = {
  name: text,
  description: z.string().optional(),
  label: z.string().optional(),
  config: z.looseObject({ enabled: flag }).optional(),
  meta: ignored,
  metadata: ignored,
};

const filter = dependent<string[]>((value) =>
  isRecord(value)
    ? z
        .object({ where_filters: z.array(z.object({ where_sql_template: text })) })
        .transform(({ where_filters }) => where_filters.map((each) => each.where_sql_template))
    : listOf(text),
).default([]);

const span = dependent((value) =>
  isRecord(value)
    ? z.object({ count: z.number(), granularity: text }).transform((each) => `${each.count} ${each.granularity}`)
    : text,
).optional();

/** `name` is short for `{ name }`. */
const byName = <T>(schema: z.ZodType<T>) => z.preprocess((name) => (isRecord(name) ? name : { name }), schema);

const filling = { join_to_timespine: flag, fill_nulls_with: z.number().optional() };
const measureInput = byName(z.strictObject({ name: text, filter, alias: ignored, ...filling }));
const metricInput = byName(
  z.strictObject({ name: text, filter, alias: text.optional(), offset_window: span, offset_to_grain: text.optional() }),
);

const nonAdditive = z
  .strictObject({
    name: text,
    window_choice: keyword.optional(),
    window_groupings: listOf(text).optional(),
    window_agg: keyword.optional(),
    group_by: listOf(text).optional(),
  })
  .transform((each) => ({
    name: each.name,
    choice: each.window_choice ?? each.window_agg ?? "min",
    per: each.window_groupings ?? each.group_by ?? [],
  }));

const aggregation = {
  agg: keyword,
  expr: sql.optional(),
  agg_params: z
    .strictObject({
      percentile: z.number().optional(),
      use_discrete_percentile: flag,
      use_approximate_percentile: flag,
    })
    .optional(),
  agg_time_dimension: text.optional(),
  non_additive_dimension: nonAdditive.optional(),
};

export const measureSchema = z.strictObject({
  ...documentation,
  ...aggregation,
  create_metric: flag,
  create_metric_display_name: ignored,
});

export const entitySchema = z.object({
  ...documentation,
  type: keyword.pipe(z.enum(["primary", "unique", "foreign", "natural"])),
  expr: sql.optional(),
});

const timing = {
  time_granularity: keyword.optional(),
  validity_params: z.object({ is_start: flag, is_end: flag }).optional(),
};

export const dimensionSchema = z.object({
  ...documentation,
  type: keyword,
  expr: sql.optional(),
  is_partition: flag,
  type_params: z.object(timing).optional(),
});

const nodeRelation = z.object({ alias: text, schema_name: z.string().optional() });
const customGrains = z.array(z.object({ name: text, column_name: text.optional() }));

/** As a manifest has it. */
export const timeSpineSchema = z
  .object({
    node_relation: nodeRelation,
    primary_column: z.object({ name: text, time_granularity: keyword }),
    custom_granularities: customGrains,
  })
  .transform(({ node_relation, primary_column: column, custom_granularities: grains }) => {
    return { name: node_relation.alias, node_relation, date: column.name, grain: column.time_granularity, grains };
  });

/** A dbt model that is marked as a time spine. */
export const timeSpineModelSchema = z
  .object({
    name: text,
    time_spine: z.object({ standard_granularity_column: text, custom_granularities: customGrains }),
    columns: z.array(z.object({ name: text, granularity: keyword.optional() })).default([]),
  })
  .transform(({ name, columns, time_spine: { standard_granularity_column: date, custom_granularities: grains } }) => {
    return {
      name,
      model: `ref('${name}')`,
      date,
      grain: columns.find((each) => each.name === date)?.granularity,
      grains,
    };
  });

export const semanticModelSchema = z.object({
  ...documentation,
  model: text.optional(),
  node_relation: nodeRelation.optional(),
  defaults: z.object({ agg_time_dimension: text.optional() }).optional(),
  primary_entity: text.optional(),
  entities: z.array(entitySchema).default([]),
  dimensions: z.array(dimensionSchema).default([]),
});

const accumulation = {
  window: span,
  grain_to_date: text.optional(),
  period_agg: keyword.pipe(z.enum(["first", "last", "average"])).optional(),
};
const combination = { numerator: metricInput.optional(), denominator: metricInput.optional(), expr: sql.optional() };
const conversion = {
  base_metric: metricInput.optional(),
  conversion_metric: metricInput.optional(),
  entity: text.optional(),
  calculation: keyword.pipe(z.enum(["conversion_rate", "conversions"])).optional(),
  constant_properties: z.array(z.strictObject({ base_property: text, conversion_property: text })).default([]),
};
const conversionParams = z.strictObject({
  ...conversion,
  entity: text,
  window: span,
  base_measure: measureInput.optional(),
  conversion_measure: measureInput.optional(),
});
const metricWords = {
  ...documentation,
  type: keyword.default("simple"),
  filter,
  time_granularity: ignored,
  group: ignored,
  tags: ignored,
};

export const metricSchema = z.strictObject({
  ...metricWords,
  type_params: z.strictObject({
    ...accumulation,
    ...combination,
    ...filling,
    measure: measureInput.optional(),
    metrics: z.array(metricInput).optional(),
    cumulative_type_params: z.strictObject({ ...accumulation, metric: metricInput.optional() }).optional(),
    metric_aggregation_params: z.strictObject({ ...aggregation, semantic_model: text }).optional(),
    conversion_type_params: conversionParams.optional(),
    input_measures: ignored,
    is_private: ignored,
  }),
});

/** A metric of the spec that dbt 1.12 introduced, which has no `type_params` and no measures. */
export const flatMetricSchema = z.strictObject({
  ...metricWords,
  ...aggregation,
  ...accumulation,
  ...combination,
  ...conversion,
  ...filling,
  agg: keyword.optional(),
  percentile: z.number().optional(),
  percentile_type: keyword.pipe(z.enum(["discrete", "continuous"])).optional(),
  use_approximate_percentile: flag,
  input_metric: metricInput.optional(),
  input_metrics: z.array(metricInput).optional(),
  hidden: ignored,
});

const mark = <T>(schema: z.ZodType<T>) => z.preprocess((type) => (isRecord(type) ? type : { type }), schema).optional();
const optionalName = { name: text.optional() };
const flatDimension = dimensionSchema.extend({
  granularity: keyword.optional(),
  validity_params: timing.validity_params,
});

/** A dbt model of that spec, whose columns are marked as entities and dimensions. */
export const annotatedModelSchema = z.object({
  ...documentation,
  semantic_model: dependent<{ name?: string; enabled?: boolean }>((value) =>
    isRecord(value) ? z.object({ ...optionalName, enabled: flag }) : z.boolean().transform((enabled) => ({ enabled })),
  ),
  agg_time_dimension: text.optional(),
  primary_entity: text.optional(),
  columns: z
    .array(
      z.object({
        ...documentation,
        granularity: keyword.optional(),
        entity: mark(entitySchema.extend(optionalName)),
        dimension: mark(flatDimension.extend(optionalName)),
      }),
    )
    .default([]),
  derived_semantics: z
    .object({ entities: z.array(entitySchema).default([]), dimensions: z.array(flatDimension).default([]) })
    .default({ entities: [], dimensions: [] }),
});

type Placed<Schema extends z.ZodType> = z.output<Schema> & { readonly place: string };

export type ConversionParams = z.output<typeof conversionParams>;
export type DbtEntity = z.output<typeof entitySchema>;
export type DbtDimension = z.output<typeof dimensionSchema>;
export type DbtMeasure = Placed<typeof measureSchema>;
export type DbtMetric = Placed<typeof metricSchema>;
export type DbtModel = Placed<typeof semanticModelSchema> & { readonly measures: readonly DbtMeasure[] };
export type MetricInput = z.output<typeof metricInput>;
