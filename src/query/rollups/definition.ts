import { createHash } from "node:crypto";
import { inspect } from "node:util";
import { z } from "zod";
import type { Analyzer } from "../../sql/analyzer.js";
import { sqlType } from "../../sql/column-types.js";
import { printQuery } from "../../sql/parse.js";
import { descendants, type Node, selectOf, textsAt } from "../../sql/tree.js";
import type { Field } from "../../table/types.js";

const WHOLE_NUMBER = /^(BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT))$/;
/** A float's sum depends on the order of its rows, and its least value on that of its zeros. */
const HAS_EXACT_EXTREMES =
  /^(BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|DECIMAL\(.*|DATE|TIME|TIMESTAMP( WITH TIME ZONE)?|VARCHAR)$/;
/** Sums with up to this many decimals are stored in 64 bits, which read several times faster. */
const MAX_NARROW_SCALE = 6;

export interface Key {
  readonly field: Field;
  /** A timestamp, of which one instant may stand for its whole local day. */
  readonly byDay: boolean;
}

/** One aggregate of the facts. Its trees name each column by its id. */
export interface Measure {
  /** The same for the same aggregate of the same columns, whatever they are called. */
  readonly name: string;
  readonly kind: "sum" | "count" | "min" | "max";
  readonly operand?: Node;
  readonly filter?: Node;
  readonly fields: readonly Field[];
  /** A sum of floats will do, though its last digits depend on how its rows are stored. */
  readonly mayBeFloat?: boolean;
}

/** What one question needs of a rollup. */
export interface Need {
  readonly keys: readonly Key[];
  readonly measures: readonly Measure[];
}

/** What a rollup holds. It is kept in the cache, so that other processes find the rollup too. */
export const definitionSchema = z.object({
  /** `identity` changes with the column's type. */
  keys: z.array(z.object({ id: z.number(), identity: z.string(), byDay: z.boolean(), type: z.string() })),
  measures: z.array(
    z.object({
      name: z.string(),
      kind: z.enum(["sum", "count", "min", "max"]),
      sql: z.string(),
      storedAs: z.string(),
      operandType: z.string(),
      fields: z.array(z.object({ id: z.number(), identity: z.string() })),
    }),
  ),
});
export type Definition = z.infer<typeof definitionSchema>;

/** JSON would refuse a bigint, and confuse NaN with infinity and 0 with -0. A number must not pass for its text either. */
export function digestOf(value: unknown): string {
  const exact = (_: string, each: unknown) =>
    typeof each === "bigint" || typeof each === "number" ? { [typeof each]: inspect(each) } : each;
  return createHash("sha256").update(JSON.stringify(value, exact)).digest("hex");
}

/** All that decides the values that a column is read as. */
export const identityOf = ({ id, type, initialDefault }: Field): string =>
  digestOf([id, sqlType(type), initialDefault]).slice(0, 24);

export const columnOf = ({ id }: Pick<Field, "id">): string => `__column${id}`;

export const reference = (name: string): Node => ({
  class: "COLUMN_REF",
  type: "COLUMN_REF",
  alias: "",
  column_names: [name],
});

/** The fields that these formulas read. */
export function fieldsIn(formulas: readonly (Node | undefined)[], fields: readonly Field[]): Field[] {
  const names = formulas.flatMap((each) => descendants(each ?? {})).flatMap((node) => textsAt(node, "column_names"));
  return [...new Set(names)].flatMap((name) => fields.find((field) => columnOf(field) === name) ?? []);
}

export function measureOf(
  kind: Measure["kind"],
  operand: Node | undefined,
  filter: Node | undefined,
  tableFields: readonly Field[],
): Measure {
  const fields = fieldsIn([operand, filter], tableFields);
  const name = `__measure_${digestOf([kind, operand, filter, fields.map(identityOf)]).slice(0, 24)}`;
  return { name, kind, operand, filter, fields };
}

export const ROW_COUNT = measureOf("count", undefined, undefined, []);

export function unionOf(needs: readonly Need[]): Need {
  const keys = new Map<string, Key>();
  for (const { field, byDay } of needs.flatMap((need) => need.keys)) {
    keys.set(identityOf(field), { field, byDay: byDay && keys.get(identityOf(field))?.byDay !== false });
  }
  const measures = new Map(needs.flatMap((need) => need.measures).map((measure) => [measure.name, measure]));
  return { keys: [...keys.values()], measures: [...measures.values()] };
}

export function covers(definition: Definition, { keys, measures }: Need): boolean {
  const hasKey = ({ field, byDay }: Key) => {
    const identity = identityOf(field);
    return definition.keys.some((key) => key.identity === identity && (byDay || !key.byDay));
  };
  const hasMeasure = ({ name, mayBeFloat }: Measure) =>
    definition.measures.some((each) => each.name === name && (mayBeFloat || each.storedAs !== "DOUBLE"));
  return measures.every(hasMeasure) && keys.every(hasKey);
}

/** Whether the narrower rollup can be made from the wider one. */
export const holds = (wider: Definition, { keys, measures }: Definition): boolean =>
  keys.every(({ identity, byDay }) => wider.keys.some((key) => key.identity === identity && (byDay || !key.byDay))) &&
  measures.every(({ name }) => wider.measures.some((each) => each.name === name));

/** The columns that it reads. Undefined when one of them is gone from these, or has changed. */
export function fieldsOf({ keys, measures }: Definition, fields: readonly Field[]): Field[] | undefined {
  const wanted = new Map(
    [...keys, ...measures.flatMap((each) => each.fields)].map(({ id, identity }) => [identity, id]),
  );
  const ids = new Set(wanted.values());
  const found = fields.filter((field) => ids.has(field.id) && wanted.has(identityOf(field)));
  return found.length === wanted.size ? found : undefined;
}

/** Undefined when a measure cannot be merged exactly. */
export async function define(need: Need, analyzer: Analyzer, signal: AbortSignal): Promise<Definition | undefined> {
  const print = async (node: Node) => (await printQuery(selectOf([node]), analyzer, signal)).replace(/^SELECT /, "");
  const measures: Definition["measures"] = [];
  for (const measure of need.measures.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    const { name, kind, operand, filter, fields } = measure;
    const value = operand ? await print(operand) : "true";
    const columns = fields.map((field) => `CAST(NULL AS ${sqlType(field.type)}) AS ${columnOf(field)}`);
    const binding = await analyzer.bind(
      { sql: `SELECT ${value} FROM (SELECT ${columns.join(", ") || 1})`, standIns: [] },
      signal,
    );
    const operandType = "failure" in binding ? undefined : binding.columns[0]?.type;
    const storedAs = operandType && storedType(measure, operandType);
    if (!operandType || !storedAs) return undefined;
    const sql = `${kind}(${value})${filter ? ` FILTER (${await print(filter)})` : ""}`;
    measures.push({
      name,
      kind,
      sql,
      storedAs,
      operandType,
      fields: fields.map((field) => ({ id: field.id, identity: identityOf(field) })),
    });
  }
  const keys = need.keys.map(({ field, byDay }) => ({
    id: field.id,
    identity: identityOf(field),
    byDay,
    type: sqlType(field.type),
  }));
  return { keys: keys.sort((a, b) => a.id - b.id), measures };
}

export const scaleOf = (type: string): number | undefined =>
  WHOLE_NUMBER.test(type) ? 0 : /^DECIMAL/.test(type) ? Number(/,(\d+)\)$/.exec(type)?.[1]) : undefined;

/** A sum that does not fit its stored type fails the build, and that file is then scanned. */
function storedType({ kind, mayBeFloat }: Measure, operandType: string): string | undefined {
  if (kind === "count") return "BIGINT";
  if (kind !== "sum") return HAS_EXACT_EXTREMES.test(operandType) ? operandType : undefined;
  const scale = scaleOf(operandType);
  if (scale === undefined) return mayBeFloat && operandType === "DOUBLE" ? operandType : undefined;
  return WHOLE_NUMBER.test(operandType) ? "BIGINT" : `DECIMAL(${scale > MAX_NARROW_SCALE ? 38 : 18},${scale})`;
}
