import { z } from "zod";
import { isRecord, listOf, text, yesOrNo } from "../../../text-files/validation.js";

// Whatever computes a number is strict, since a key that is not known here could change that number.

const ignored = z.unknown().optional();
const description = z.string().optional();

export const modelSchema = z.strictObject({
  table: text,
  database: listOf(text).default([]),
  filter: text.optional(),
  description,
  profile: ignored,
  dimensions: ignored,
  measures: ignored,
  calculated_measures: ignored,
  joins: ignored,
});

/** An expression alone is short for `{ expr }`. */
const byExpression = <T>(schema: z.ZodType<T>) => z.preprocess((expr) => (isRecord(expr) ? expr : { expr }), schema);
const member = { expr: text, description, metadata: z.record(z.string(), z.unknown()).optional() };

export const measureSchema = byExpression(z.strictObject(member));

export const dimensionSchema = byExpression(
  z.strictObject({
    ...member,
    is_time_dimension: yesOrNo.optional(),
    is_event_timestamp: yesOrNo.optional(),
    derived_dimensions: listOf(z.enum(["year", "month", "day"])).default([]),
    // The first limits what may be asked, and cuts no time. Keys are taken from the joins.
    smallest_time_grain: ignored,
    is_entity: ignored,
  }),
);

export const joinSchema = z.strictObject({
  model: text,
  type: z.enum(["one", "many"]).default("one"),
  how: z.literal("left").optional(),
  left_on: text,
  right_on: text,
  description,
});
