import { personalColumn, suggestedMask } from "../../access/personal-columns.js";
import { LakehouseError } from "../../errors.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import type { Rights } from "../../session/rights.js";
import { quoteName } from "../../sql/quote.js";
import { childrenOf, type Field } from "../../table/types.js";
import type { Operator } from "./operator.js";
import { type Grantee, type RightsByTable, rightsByTable } from "./rights.js";

const SAMPLE_ROWS = 100;

export type Surveyed = Grantee & { readonly rights: RightsByTable };

/** The readable columns that look personal. One that a policy masks is protected, though those in its `except` read it. */
export async function unprotected(operator: Operator, surveyed: readonly Surveyed[], sample: boolean) {
  const readers = new Map<string, string[]>();
  for (const { name, rights } of surveyed) {
    for (const [table, each] of rights) {
      if (!(each instanceof LakehouseError) && each.privilege === "read")
        readers.set(table, [...(readers.get(table) ?? []), name]);
    }
  }
  const found = [];
  const strictest = await rightsByTable(
    operator,
    { caller: operator.boundByAll, isListed: false },
    [...readers.keys()].sort(),
  );
  for (const [table, rights] of strictest) {
    // A policy that cannot be applied closes the table to all whom it binds.
    if (rights instanceof LakehouseError) continue;
    const columns = await operator.stepWithoutContracts((context) => personalIn(table, rights, sample, context));
    found.push(...columns.map((column) => ({ table, ...column, readers: readers.get(table) ?? [] })));
  }
  return found;
}

async function personalIn(table: string, { masks }: Rights, sample: boolean, { session }: CallContext) {
  const view = await session.table(table);
  // Reading a view takes a grant on its tables, and those are where a mask belongs.
  if (view.isView) return [];
  const unmasked = (fields: readonly Field[], above: readonly Field[]): { field: Field; line: Field[] }[] =>
    fields.flatMap((field) => {
      const line = [...above, field];
      if (masks.has(line.map(({ name }) => name).join("."))) return [];
      const members = childrenOf(field.type);
      return members.length ? unmasked(members, line) : [{ field, line }];
    });
  const leaves = unmasked((await view.shape()).fields, []);
  const texts = leaves.filter(({ line }) => line.every(({ type }) => type.kind === "struct" || type.kind === "string"));
  const list = texts.map(({ line }) => `left(t.${line.map(({ name }) => quoteName(name)).join(".")}, 200)`).join(", ");
  const sql = `SELECT ${list} FROM ${view.parts.map(quoteName).join(".")} AS t LIMIT ${SAMPLE_ROWS}`;
  // Names and comments still say something about a table that cannot be read.
  const rows =
    sample && list
      ? await session.query({ sql, maxRows: SAMPLE_ROWS }).then(
          ({ rows }) => rows,
          () => [],
        )
      : [];

  return leaves.flatMap((leaf) => {
    const values = rows.map((row) => row[texts.indexOf(leaf)]).filter((value) => typeof value === "string");
    // A list's `element` goes by the list's name, and `address.street` or `email.work` by either part.
    const guess = leaf.line
      .toReversed()
      .map(({ name, doc }) => personalColumn({ name, doc, type: leaf.field.type, table: view.parts.at(-1), values }))
      .find(Boolean);
    const column = leaf.line.map(({ name }) => name).join(".");
    return guess ? [{ column, ...guess, suggested_mask: suggestedMask(guess.kind) }] : [];
  });
}
