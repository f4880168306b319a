import type { Relation } from "../../engine/engine.js";
import { withSqlNames } from "../../sql/column-types.js";
import { quoteName } from "../../sql/quote.js";
import type { Field } from "../../table/types.js";
import { columnOf, type Definition } from "./definition.js";
import type { FileRollup } from "./store.js";

/** A rollup's rows: its keys and then its measures, over the rows of `from`, whose columns are `fields`. */
export function rollupSql(
  definition: Definition,
  fields: readonly Field[],
  from: string,
  { stored = false } = {},
): string {
  const renamed = withSqlNames(fields).map((field) => `${quoteName(field.name)} AS ${columnOf(field)}`);
  return grouped(definition, `SELECT ${renamed.join(", ") || 1} FROM ${from}`, stored);
}

/** The same rows as they are stored, from a wider rollup that `rollupRelation` shows as `from`. */
export function regroupedSql({ keys, measures }: Definition, fields: readonly Field[], from: string): string {
  const renamed = keys.map((key) => `${nameIn(fields, key)} AS ${columnOf(key)}`);
  const merged = measures.map((each) => ({
    ...each,
    sql: `${each.kind === "count" ? "sum" : each.kind}(facts.${each.name})`,
  }));
  const columns = [...renamed, ...measures.map(({ name }) => name)];
  return grouped({ keys, measures: merged }, `SELECT ${columns.join(", ")} FROM ${from}`, true);
}

/** Has a stand-in with these `fields` show the keys and measures of `definition`, which the files must hold. */
export function rollupRelation(
  definition: Definition,
  fields: readonly Field[],
  files: readonly FileRollup[],
): NonNullable<Relation["rollup"]> {
  const { keys } = definition;
  const measures = definition.measures.map(({ name }) => name);
  return {
    files: files.map(({ path }) => path),
    stored: [...keys.map(columnOf), ...measures],
    shown: [...keys.map((key) => `CAST(${columnOf(key)} AS ${key.type}) AS ${nameIn(fields, key)}`), ...measures],
    over: (rows) => rollupSql(definition, fields, `(${rows})`),
  };
}

const nameIn = (fields: readonly Field[], key: Pick<Field, "id">): string =>
  quoteName(withSqlNames(fields).find(({ id }) => id === key.id)?.name ?? "");

function grouped({ keys, measures }: Definition, facts: string, stored: boolean): string {
  const groups = keys.flatMap((key) => {
    const column = `facts.${columnOf(key)}`;
    const day = `CAST(${column} AS DATE)`;
    // Where clocks go back over midnight, a day starts twice, and a comparison with its date means only one of them.
    return key.byDay ? [day, `${column} >= CAST(${day} AS ${key.type})`] : [column];
  });
  const values = [
    ...keys.map((key) => `${key.byDay ? "min" : ""}(facts.${columnOf(key)}) AS ${columnOf(key)}`),
    ...measures.map(({ name, sql, storedAs }) => `${stored ? `CAST(${sql} AS ${storedAs})` : sql} AS ${name}`),
  ];
  return `SELECT ${values.join(", ")} FROM (${facts}) AS facts GROUP BY ${groups.join(", ") || "()"} HAVING count(*) > 0`;
}
