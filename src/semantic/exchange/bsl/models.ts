import type { z } from "zod";
import { splitName } from "../../../table/names.js";
import { sqlPath } from "../../metrics/sql-text.js";
import { named, sameName } from "../../model/model.js";
import { type ImportContext, LeftOut, type Warnings } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import { DatasetDraft, documentationOf } from "../draft.js";
import { parseExpression, tableName, tidied } from "../imported-sql.js";
import { type Scope, translate } from "./ibis.js";
import { parsePython } from "./python.js";
import { dimensionSchema, modelSchema } from "./schema.js";

/** A model of Boring Semantic Layer, which is one table, and the dataset that it became. */
export interface BslModel {
  readonly name: string;
  readonly item: YamlItem;
  readonly draft: DatasetDraft;
}

/** The entries of a mapping that fit the schema, with their names. */
export const readEntries = <T extends object>(
  what: string,
  mapping: YamlItem,
  schema: z.ZodType<T>,
  warnings: Warnings,
) =>
  mapping
    .entries()
    .flatMap((item) => item.read(what, schema, warnings).map((entry) => ({ ...entry, name: item.name })));

/** A field's bare names mean what a dimension's do: a column if there is one, and otherwise another field. */
const COLUMNS: Scope = { resolve: (path) => ({ sql: sqlPath(path) }) };

export async function readModel(item: YamlItem, context: ImportContext): Promise<BslModel | undefined> {
  const { warnings, parser } = context;
  const { name } = item;
  const [head] = item.read("model", modelSchema, warnings);
  if (!head) return undefined;
  const source = await warnings.attempt("model", item, () => {
    const table = tableName([...head.database, head.table], context);
    return head.filter ? `SELECT * FROM ${sqlPath(splitName(table))} WHERE ${filterSql(head.filter, item)}` : table;
  });
  if (!source) return undefined;

  const draft = new DatasetDraft(name, source, documentationOf(name, undefined, head.description));
  const dimensions = warnings.distinct(
    "dimension",
    readEntries("dimension", item.at("dimensions"), dimensionSchema, warnings),
  );
  for (const dimension of dimensions) {
    await warnings.attempt("dimension", { ...dimension, name: `${name}.${dimension.name}` }, async () => {
      const { sql, path } = translate(parsePython(dimension.expr), COLUMNS);
      await parseExpression(sql, parser);
      draft.fields.push({
        name: dimension.name,
        expression: sameName(path?.join(".") ?? "", dimension.name) ? undefined : tidied(sql),
        ...documentationOf(dimension.name, undefined, dimension.description),
      });
      for (const part of dimension.derived_dimensions) {
        const derived = `${dimension.name}_${part}`;
        if (!named(dimensions, derived)) draft.fields.push({ name: derived, expression: `${part}(${sql})` });
      }
    });
  }
  const events = dimensions.filter((each) => each.is_event_timestamp);
  const [time, ...others] = events.length ? events : dimensions.filter((each) => each.is_time_dimension);
  if (time && !others.length) draft.time = named(draft.fields, time.name)?.name;
  return { name, item, draft };
}

/** In a filter, unlike anywhere else, a dimension wins over the column of its name. */
function filterSql(filter: string, model: YamlItem): string {
  const dimensions = model.at("dimensions").entries();
  const resolve: Scope["resolve"] = ([name = "", ...members]) => {
    const dimension = dimensions.find((each) => each.name === name);
    if (!dimension) return COLUMNS.resolve([name, ...members]);
    const expr = dimension.at("expr").value ?? dimension.value;
    if (typeof expr !== "string") throw new LeftOut(`Its filter uses the dimension ${name}, which has no expr.`);
    const value = translate(parsePython(expr), COLUMNS);
    return members.length ? { sql: `(${value.sql}).${sqlPath(members)}` } : value;
  };
  return tidied(translate(parsePython(filter), { resolve }).sql);
}
