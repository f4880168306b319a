import { z } from "zod";
import { dependent, isRecord, listOf, named, refuse, text, yesOrNo } from "../../text-files/validation.js";
import {
  FISCAL_GRAINS,
  GRAINS,
  grainCalled,
  MONTH_NAMES,
  PART_NAMES,
  type Span,
  STATUSES,
  type Window,
} from "./model.js";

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

/** Any word may be a grain of the calendar, which another file can hold. So units are checked once all files are read. */
const unitIn = (word: string): string => grainCalled(word, GRAINS) ?? word.trim();

function spanIn(written: string): Span | undefined {
  const [, count, word] = /^\s*(\d+)\s*([a-z][\w ]*?)\s*$/i.exec(written) ?? [];
  return word && Number(count) > 0 && Number(count) <= MAX_SPAN
    ? { count: Number(count), unit: unitIn(word) }
    : undefined;
}

const UNITS = `The units are ${GRAINS.join(", ")}, and the calendar's.`;
const offset = text.transform((value, context): Span => {
  const [, unit] = /^\s*start of (.+)/i.exec(value) ?? [];
  const start = grainCalled(unit ?? "", GRAINS);
  if (start) return { count: 0, unit: start };
  return spanIn(value) ?? refuse(context, `must be like "1 month" or "start of month". ${UNITS}`);
});
const grain = text.transform(
  (value, context) => grainCalled(value, GRAINS) ?? refuse(context, `must be one of ${GRAINS.join(", ")}.`),
);
const toDate = text.transform((word): Window => ({ kind: "to-date", grain: unitIn(word) }));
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
  tags: listOf(text).optional(),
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
    offset: offset.optional(),
    every_period: z.boolean().optional(),
    conventions: z.enum(["dbt", "cube", "bsl", "sml"]).optional(),
    fill: z.number().optional(),
    attribution: z.literal("last").optional(),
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
    if (metric.attribution && metric.over_time) refuse(context, "cannot stand beside over_time.", ["attribution"]);
    if (metric.per.length && !metric.over_time) refuse(context, "needs over_time: first or last.", ["per"]);
  });

/** A name from the list, or its first three letters, as its place from 1. */
const oneOf = (all: readonly string[], message: string, digits = false) =>
  text.transform((value, context) => {
    const word = value.trim().toLowerCase();
    const forms = (name: string, index: number) => [name, name.slice(0, 3), ...(digits ? [String(index + 1)] : [])];
    return (
      all.findIndex((name, index) => forms(name, index).includes(word.replace(/^0/, ""))) + 1 ||
      refuse(context, message)
    );
  });
export const WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split(" ");

export const calendarSchema = z
  .strictObject({
    fiscal_year_starts: oneOf(MONTH_NAMES, "must be a month, from 1 to 12.", true).optional(),
    fiscal_year_named_by: z.enum(["start", "end"]).optional(),
    week_starts: oneOf(WEEKDAYS, "must be a day of the week, such as sunday.").optional(),
    dataset: text.optional(),
    date: text.optional(),
    grains: named(text).optional(),
  })
  .superRefine(({ fiscal_year_starts, dataset, date, grains }, context) => {
    const table = { dataset, date, grains: grains?.size };
    for (const [key, value] of Object.entries(table))
      if (!value && Object.values(table).some(Boolean)) refuse(context, "is required for a calendar table.", [key]);
    for (const name of grains?.keys() ?? []) {
      const taken = [...GRAINS, ...PART_NAMES, ...(fiscal_year_starts ? FISCAL_GRAINS : [])];
      if (!/^[a-z][a-z\d_]*$/.test(name)) refuse(context, "must be a name like fiscal_period.", ["grains", name]);
      else if (grainCalled(name, taken)) refuse(context, "is a grain already. Give it another name.", ["grains", name]);
    }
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
  calendar: z.unknown().optional(),
  datasets: entries,
  relationships: entries,
  metrics: entries,
  verified_queries: entries,
  // Only `check` reads these, so that no test and no mistake in one can reach a caller.
  tests: z.unknown().optional(),
});
