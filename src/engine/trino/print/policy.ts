import { foldName } from "../../../sql/quote.js";
import { descendants, type Node, textsAt } from "../../../sql/tree.js";
import type { Filter } from "../../../table/filter.js";
import type { Field } from "../../../table/types.js";
import type { Relation, RowCondition } from "../../engine.js";
import { convert } from "./casts.js";
import { argumentsOf, condition, expression, nameOf } from "./expression.js";
import { requireKnownSyntax } from "./known-syntax.js";
import { columnValue } from "./literals.js";
import { type PrintScope, resolveColumn } from "./scope.js";
import { hasTrinoType, isExact, opaque, refuse, sqlOf, type Term, Unportable, VARCHAR } from "./term.js";

/** Not `/`, which divides as floats. */
const CHECKED_ARITHMETIC = new Set(["+", "-", "*", "//", "%", "abs"]);

/** The printer's own words would tell the caller about a policy's columns and types. */
export function unlessUnportable<T>(what: string, print: () => T): T {
  try {
    return print();
  } catch (error) {
    if (error instanceof Unportable) refuse(what);
    throw error;
  }
}

/** A value of four characters or fewer, such as a PIN, would be shown whole. */
export function lastFour(value: Term, zone: string): string {
  const { sql } = convert(value, VARCHAR, zone);
  return `CASE WHEN length(${sql}) > 4 THEN substr(${sql}, -4) WHEN ${sql} IS NOT NULL THEN '****' END`;
}

/**
 * A query for these values of the rows that meet a row filter. `stored` gives SQL for a top-level field of the table.
 *
 * Trino would run the caller's conditions beside ours, where an error or a skipped file tells of hidden rows, so each
 * value is made opaque. It is also NULL in a hidden row, which leaves nothing to read should a condition get through.
 */
export function visibleRows(
  values: readonly string[],
  from: string,
  { table, parts, version, publicFilter }: Relation,
  { trees, fields }: RowCondition,
  stored: (field: Field) => string,
  scope: PrintScope,
): string {
  const [isVisible, skipping] = unlessUnportable(`the row filter on ${table}`, () => {
    const columns = fields.map((field) => ({
      name: foldName(field.name),
      table: foldName(parts.at(-1) ?? ""),
      sql: stored(field),
      type: field.type,
    }));
    trees().forEach(requireKnownSyntax);
    const rows = { ...scope, columns };
    const sql = trees()
      .map((tree) => condition(tree, rows))
      .join(" AND ");
    const nodes = trees().flatMap((tree) => descendants(tree));
    if (!sql || nodes.some((node) => mayFailOnRow(node, rows))) refuse("this filter");
    return [`try(${sql})`, filterSql(publicFilter, version.schema.fields, stored)];
  });
  const names = values.map(scope.newName);
  const visible = scope.newName();
  // Without an alias, Trino takes `"address"."city"` for a column of the table `address`, though a struct has that name.
  return (
    `SELECT ${names.map((name) => opaque(name, visible)).join(", ")} ` +
    `FROM (SELECT ${values.join(", ")}, ${isVisible} ${from} AS "$stored" WHERE ${skipping}) ` +
    `AS ${scope.newName()}(${names.join(", ")}, ${visible}) WHERE ${visible}`
  );
}

/**
 * A row on which a filter fails is hidden, and the engines fail on different rows. They overflow at different values, and
 * only Trino passes over the rest of an OR once a term holds.
 */
function mayFailOnRow(node: Node, scope: PrintScope): boolean {
  const name = node.class === "FUNCTION" ? nameOf(node) : "";
  if (node.class !== "CAST" && !CHECKED_ARITHMETIC.has(name)) return false;
  if (
    !descendants(node).some(
      (each) => each.class === "COLUMN_REF" && resolveColumn(textsAt(each, "column_names"), scope),
    )
  )
    return false;
  if (node.class === "CAST") return isExact(expression(node, scope).type);
  const divisor = name === "%" || name === "//" ? expression(argumentsOf(node)[1], scope).integer : undefined;
  return divisor === undefined || divisor < 1n;
}

/** It only lets Trino skip files, so a term that has no plain form there is left out. */
function filterSql(filter: Filter, fields: readonly Field[], stored: (field: Field) => string): string {
  if ("terms" in filter) {
    const terms = filter.terms.map((term) => filterSql(term, fields, stored));
    return terms.length ? `(${terms.join(` ${filter.kind.toUpperCase()} `)})` : `${filter.kind === "and"}`;
  }
  const field = fields.find(({ id }) => id === filter.fieldId);
  if (!field || !hasTrinoType(field.type)) return "true";
  const column = stored(field);
  if (filter.kind !== "compare" && filter.kind !== "in")
    return `${column} IS ${filter.kind === "is-null" ? "NULL" : "NOT NULL"}`;
  const given = filter.kind === "in" ? filter.values : [filter.value];
  const literals = given.flatMap((value) => columnValue(value, field.type) ?? []);
  if (!literals.length || literals.length < given.length) return "true";
  return `${column} ${filter.kind === "in" ? "IN" : filter.op} (${sqlOf(literals)})`;
}
