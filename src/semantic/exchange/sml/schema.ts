import { z } from "zod";
import { listOf, text, yesOrNo } from "../../../text-files/validation.js";

// Metrics and relationships are strict, since a key that is not known here could change a number. Datasets and
// attributes have many keys for BI tools and aggregate tables, which cannot.

const ignored = z.unknown().optional();
const flag = yesOrNo.optional();
const columns = listOf(text);

const words = { unique_name: text, label: z.string().optional(), description: z.string().optional() };
const display = {
  format: z.string().optional(),
  object_type: ignored,
  is_hidden: ignored,
  folder: ignored,
  modeler_metadata: ignored,
};

const sql = { sql: text.optional(), dialects: z.array(z.object({ dialect: text, sql: text })).default([]) };

export const connectionSchema = z.object({ ...words, database: text.optional(), schema: text.optional() });

export const datasetSchema = z.object({
  ...words,
  ...sql,
  connection_id: text,
  table: text.optional(),
  columns: z.array(z.object({ name: text, data_type: text.optional(), ...sql, parent_column: ignored })).default([]),
});

const binding = { dataset: text, name_column: text, key_columns: columns.default([]), is_unique_key: flag };

export const attributeSchema = z.object({
  ...words,
  ...binding,
  dataset: text.optional(),
  name_column: text.optional(),
  shared_degenerate_columns: z.array(z.object(binding)).optional(),
  contains_unique_names: flag,
  custom_empty_member: ignored,
  time_unit: text.optional(),
});

export const relationshipSchema = z.strictObject({
  ...words,
  unique_name: text.optional(),
  from: z.strictObject({ dataset: text, join_columns: columns, hierarchy: ignored, level: ignored }),
  to: z.strictObject({ dimension: text.optional(), level: text }),
  role_play: text.optional(),
  m2m: flag,
  type: ignored,
  constraint_translation: ignored,
  modeler_metadata: ignored,
});

export const metricSchema = z.strictObject({
  ...words,
  ...display,
  calculation_method: text,
  dataset: text,
  column: text,
  semi_additive: z
    .strictObject({
      position: text,
      relationships: z.array(z.unknown()).default([]),
      degenerate_dimensions: z.array(z.strictObject({ name: text, level: text })).default([]),
    })
    .optional(),
  unrelated_dimensions_handling: ignored,
  compression: ignored,
  named_quantiles: ignored,
  custom_quantiles: ignored,
  is_aggregatable: ignored,
  exclude_from_dim_agg: ignored,
  exclude_from_fact_agg: ignored,
  custom_empty_member: ignored,
});

export const calculationSchema = z.strictObject({
  ...words,
  ...display,
  expression: text,
  mdx_aggregation_function: ignored,
});

type Placed<Schema extends z.ZodType> = z.output<Schema> & { readonly name: string; readonly place: string };

export type SmlAttribute = Placed<typeof attributeSchema>;
export type SmlCalculation = Placed<typeof calculationSchema>;
export type SmlDataset = Placed<typeof datasetSchema>;
export type SmlMetric = Placed<typeof metricSchema>;
export type SmlRelationship = Placed<typeof relationshipSchema>;
