import { z } from "zod";
import { dependent, isRecord, listOf, refuse, text, yesOrNo } from "../../text-files/validation.js";
import { GRAINS, type Grain, type Span, STATUSES, type Window } from "./model.js";

// Apache Ossie's keys, with shorthand and our own few. A key that is not known is an error: a misspelt `filter`
// would otherwise change a number.

const MAX_SPAN = 100_000;
const prose = z.string().nullish();
const names = listOf(text).default([]);
const label = text.refine((value) => value.length <= 100, "must have at most 100 characters.").optional();

const aiContext = dependent<{ instructions?: string | null; synonyms: string[] }>((value) =>
  isRecord(value)
    ? z.looseObject({ instructions: prose, synonyms: names })
    : prose.transform((instructions) => ({ instructions, synonyms: [] })),
);

const dialects = z
  .strictObject({ dialects: z.array(z.strictObject({ dialect: text, expression: text })) })
  .transform(({ dialects }, context) => {
    const chosen = ["DUCKDB", "ANSI_SQL"].flatMap((name) =>
      dialects.filter((each) => each.dialect.toUpperCase() === name),
    );
    return chosen[0]?.expression ?? refuse(context, "has no ANSI_SQL dialect, and another could mean something else.");
  });

const sql = dependent((value) =>
  isRecord(value) ? dialects : typeof value === "boolean" ? z.boolean().transform(String) : text,
);

const words = {
  name: text,
  description: prose,
  label: prose,
  synonyms: names,
  ai_context: aiContext.default({ synonyms: [] }),
  custom_extensions: z.unknown().optional(),
};

function grainIn(word: string): Grain | undefined {
  return GRAINS.find((grain) => word.trim().toLowerCase().replace(/s$/, "") === grain);
}

function spanIn(written: string): Span | undefined {
  const [, count, word = ""] = /^\s*(\d+)\s*([a-z]+)\s*$/i.exec(written) ?? [];
  const unit = grainIn(word);
  return unit && Number(count) > 0 && Number(count) <= MAX_SPAN ? { count: Number(count), unit } : undefined;
}

const UNITS = `The units are ${GRAINS.join(", ")}.`;
const span = text.transform((value, context) => spanIn(value) ?? refuse(context, `must be like "1 month". ${UNITS}`));
const grain = text.transform(
  (value, context) => grainIn(value) ?? refuse(context, `must be one of ${GRAINS.join(", ")}.`),
);
const toDate = grain.transform((grain): Window => ({ kind: "to-date", grain }));
const trailing = text.transform((value, context): Window => {
  if (value.trim().toLowerCase() === "all") return { kind: "all" };
  const length = spanIn(value);
  return length ? { kind: "span", span: length } : refuse(context, `must be "all" or like "3 months". ${UNITS}`);
});
const window = dependent((value) =>
  isRecord(value) ? z.strictObject({ to_date: toDate }).transform(({ to_date }) => to_date) : trailing,
);

export const fieldSchema = z.strictObject({
  ...words,
  expression: sql.optional(),
  grain: grain.optional(),
  datatype: prose,
  dimension: z.strictObject({ is_time: yesOrNo.optional() }).nullish(),
});

export const datasetSchema = z.strictObject({
  ...words,
  source: text,
  primary_key: names,
  unique_keys: listOf(names).default([]),
  time: text.optional(),
  join_paths: z.record(z.string(), names).optional(),
  // Ossie's compliance suite marks bridges. The relationships already say all that the mark does.
  role: prose,
  fields: z.array(z.unknown()).nullish(),
});

export const relationshipSchema = z
  .strictObject({ ...words, from: text, to: text, from_columns: names, to_columns: names, condition: sql.optional() })
  .superRefine(({ from_columns, to_columns, condition }, context) => {
    if (from_columns.length !== to_columns.length) refuse(context, "must be as many as from_columns.", ["to_columns"]);
    else if (!from_columns.length && !condition) refuse(context, "must name at least one column.", ["from_columns"]);
  });

export const metricSchema = z
  .strictObject({
    ...words,
    expression: sql,
    datatype: prose,
    filter: sql.optional(),
    time: text.optional(),
    window: window.optional(),
    to_date: toDate.optional(),
    period_value: z.enum(["first", "last", "average"]).optional(),
    offset: span.optional(),
    every_period: z.boolean().optional(),
    conventions: z.enum(["dbt", "cube"]).optional(),
    fill: z.number().optional(),
    over_time: z.enum(["first", "last"]).optional(),
    per: names,
    unit: label,
    format: label,
    owner: label,
    status: z.enum(STATUSES).optional(),
  })
  .superRefine((metric, context) => {
    if (metric.window && metric.to_date) refuse(context, "cannot stand beside window. Keep one.", ["to_date"]);
    if (metric.period_value && !metric.window && !metric.to_date)
      refuse(context, "needs window or to_date.", ["period_value"]);
    if (metric.per.length && !metric.over_time) refuse(context, "needs over_time: first or last.", ["per"]);
  });

export const verifiedQuerySchema = z.strictObject({ question: text, sql: text, name: prose, description: prose });

const entries = z.array(z.unknown()).nullish();

/** Entries are checked one by one, so that a mistake disables only its own. */
export const modelSchema = z.strictObject({
  ...words,
  name: text.optional(),
  version: z.unknown().optional(),
  dialects: z.unknown().optional(),
  vendors: z.unknown().optional(),
  $schema: z.unknown().optional(),
  semantic_model: z.unknown().optional(),
  datasets: entries,
  relationships: entries,
  metrics: entries,
  verified_queries: entries,
});
