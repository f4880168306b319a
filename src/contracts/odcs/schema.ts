import { distance } from "fastest-levenshtein";
import { z } from "zod";
import { NUMERAL } from "../contract.js";

const FLAGS = new Map(Object.entries({ true: true, yes: true, on: true, false: false, no: false, off: false }));

/** Keys that we do not use are tolerated, but not a slip of one letter in a key that we do: its rule would vanish. */
function tolerant<Shape extends z.ZodRawShape>(shape: Shape) {
  const guarded = Object.keys(shape).filter((key) => key.length >= 6);
  return z.looseObject(shape).superRefine((value, context) => {
    for (const key of Object.keys(value).filter((each) => !Object.hasOwn(shape, each))) {
      const meant = guarded.find((each) => resembles(key, each, 1));
      if (meant)
        context.addIssue({ code: "custom", path: [key], message: `is an unknown key. Did you mean "${meant}"?` });
    }
  });
}

export function resembles(written: string, key: string, slips: number): boolean {
  return distance(written.toLowerCase().replace(/[-_ ]/g, ""), key.toLowerCase()) <= slips;
}

const text = z.union([z.string(), z.number()]).transform(String);
const name = text.pipe(z.string().trim().min(1));
const list = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
const scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);
/** Numbers such as `0.10` and `007` come as they were written, since among a column's values they may be text. */
const numeric = <Result extends z.ZodType>(result: Result) =>
  z.preprocess((value) => (typeof value === "string" && NUMERAL.test(value) ? Number(value) : value), result);
/** Most tools for contracts read YAML 1.1, where `yes` and `no` are booleans. */
const flag = z.preprocess((value) => FLAGS.get(String(value).toLowerCase()) ?? value, z.boolean()).optional();
const count = numeric(z.int().min(0)).optional();
const bound = z.union([z.string(), z.number()]).optional();
/** Before version 3.1 the exclusive bounds were flags on the plain ones. */
const exclusiveBound = z.union([z.string(), z.number(), z.boolean()]).optional();
const limit = z.union([numeric(z.number()), z.boolean().transform(Number)], "must be a number");
const range = z.tuple([limit, limit]).optional();
const reference = z.union([name.transform((one) => [one]), z.array(name).min(1)]);

const customProperties = list(z.looseObject({ property: text.optional(), value: z.unknown().optional() }));

const quality = tolerant({
  type: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["library", "sql", "text", "custom"]))
    .optional(),
  name: text.optional(),
  description: text.nullish(),
  metric: z.enum(["nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount"]).optional(),
  rule: name.optional(),
  query: name.optional(),
  engine: text.optional(),
  unit: text.optional(),
  severity: text.optional(),
  validValues: z.array(scalar).optional(),
  arguments: tolerant({
    validValues: z.array(scalar).optional(),
    missingValues: z.array(scalar).optional(),
    pattern: text.optional(),
    properties: z.array(name).min(1).optional(),
  }).nullish(),
  mustBe: limit.optional(),
  mustNotBe: limit.optional(),
  mustBeGreaterThan: limit.optional(),
  mustBeGreaterOrEqualTo: limit.optional(),
  mustBeLessThan: limit.optional(),
  mustBeLessOrEqualTo: limit.optional(),
  mustBeBetween: range,
  mustNotBeBetween: range,
});

const relationship = z.looseObject({ from: reference.optional(), to: reference });

const options = tolerant({
  minLength: count,
  maxLength: count,
  pattern: text.optional(),
  format: text.optional(),
  defaultTimezone: text.optional(),
  minimum: bound,
  maximum: bound,
  exclusiveMinimum: exclusiveBound,
  exclusiveMaximum: exclusiveBound,
  multipleOf: numeric(z.number().positive()).optional(),
  minItems: count,
  maxItems: count,
  uniqueItems: flag,
  minProperties: count,
  maxProperties: count,
  required: z.array(name).optional(),
});

const LOGICAL_TYPES = ["string", "date", "timestamp", "time", "number", "integer", "object", "array", "boolean", "map"];

const propertyShape = {
  id: text.optional(),
  name: name.optional(),
  physicalName: name.optional(),
  logicalType: z.string().toLowerCase().pipe(z.enum(LOGICAL_TYPES)).optional(),
  physicalType: name.optional(),
  logicalTypeOptions: options.nullish(),
  required: flag,
  unique: flag,
  primaryKey: flag,
  enum: z.array(z.union([scalar, z.looseObject({ value: scalar }).transform(({ value }) => value)])).optional(),
  relationships: list(relationship),
  quality: list(quality),
};

export interface Property extends z.output<z.ZodObject<typeof propertyShape>> {
  readonly properties: readonly Property[];
  readonly items?: Property;
  readonly map?: { readonly key?: Property; readonly value?: Property };
}

const member: z.ZodType<Property> = z.lazy(() => property);
const property: z.ZodType<Property> = tolerant({
  ...propertyShape,
  properties: list(member),
  items: member.optional(),
  map: z.looseObject({ key: member.optional(), value: member.optional() }).optional(),
});

const schemaObject = tolerant({
  id: text.optional(),
  name: name.optional(),
  physicalName: name.optional(),
  properties: list(property),
  relationships: list(relationship),
  quality: list(quality),
  customProperties,
});

const person = z.looseObject({
  username: text.optional(),
  name: text.optional(),
  role: text.optional(),
  dateOut: text.nullish(),
});

/** The parts of the Open Data Contract Standard 3.x that we act on. */
export const odcs = tolerant({
  kind: z.literal("DataContract").optional(),
  apiVersion: text
    .pipe(z.string().regex(/^v?3(\.|$)/, "must be a version 3 of the standard, such as v3.1.0"))
    .optional(),
  id: text.optional(),
  name: text.optional(),
  schema: z.array(schemaObject),
  servers: list(
    z.looseObject({
      catalog: text.nullish(),
      database: text.nullish(),
      schema: text.nullish(),
      namespace: text.nullish(),
      dataset: text.nullish(),
    }),
  ),
  team: z.union([z.array(person), z.looseObject({ name: text.optional(), members: list(person) })]).nullish(),
  slaDefaultElement: text.optional(),
  slaProperties: list(
    z.looseObject({ property: name, value: z.unknown().optional(), unit: text.optional(), element: text.optional() }),
  ),
  customProperties,
});

export type Odcs = z.output<typeof odcs>;
export type SchemaObject = z.output<typeof schemaObject>;
export type Quality = z.output<typeof quality>;
export type Relationship = z.output<typeof relationship>;
export type Options = z.output<typeof options>;
