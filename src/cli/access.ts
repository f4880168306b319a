import { personalColumn, suggestedMask } from "../access/personal-columns.js";
import { loadConfig } from "../config/load.js";
import { LakehouseError } from "../errors.js";
import type { CallContext } from "../lakehouse/lakehouse.js";
import type { Rights } from "../session/rights.js";
import { quoteName } from "../sql/quote.js";
import { childrenOf, type Field } from "../table/types.js";
import { explained } from "./check/finding.js";
import { Operator } from "./check/operator.js";
import { filterText, type Grantee, granteesOf, type RightsByTable, rightsByTable } from "./check/rights.js";
import { type LakeFlags, stopSignal } from "./lake.js";
import { print, printable } from "./output.js";

const SAMPLE_ROWS = 100;

interface Options {
  readonly json?: boolean;
  /** Whether to read the first rows of each table, to find personal data under names that say nothing. */
  readonly sample: boolean;
}

type Surveyed = Grantee & { readonly rights: RightsByTable };

/** Who sees which tables under which filters and masks, and the columns that look personal and have no mask. */
export async function access({ as, ...source }: LakeFlags, { json, sample }: Options): Promise<void> {
  process.env.LAKEHOUSE_LOG_LEVEL ??= "error";
  const config = loadConfig(source);
  const operator = new Operator(config, as, stopSignal());
  try {
    await operator.tags();
    const all = granteesOf(config);
    const chosen = as === undefined || !config.access ? all : all.filter(({ name }) => name === as);
    if (!chosen.length) throw new Error(`--as names "${as}", who is not a principal. Leave it out to see each role.`);
    const surveyed: Surveyed[] = [];
    for (const grantee of chosen) surveyed.push({ ...grantee, rights: await rightsByTable(operator, grantee) });
    const report = {
      principals: surveyed.map(({ name, caller, rights }) => ({
        principal: name,
        roles: config.access?.principals.get(name)?.roles ?? caller.roles,
        tables: [...rights].map(([table, each]) => ({ table, ...entryOf(each) })),
      })),
      unprotected: await unprotected(operator, surveyed, sample),
    };
    operator.audit("access", {});
    if (json) return print(printable(JSON.stringify(report)));

    const lines = report.principals.flatMap(({ principal, roles, tables }) => [
      `${principal}${roles.length ? ` (${roles.join(", ")})` : ""}${tables.length ? "" : ": no table"}`,
      ...tables.flatMap(({ table, privilege, filters, masks, refused }) => [
        `  ${privilege.padEnd(8)}  ${table}`,
        ...[
          ...filters.map((filter) => `rows: ${filter}`),
          ...Object.entries(masks).map(([column, mask]) => `${column}: ${mask}`),
          ...(refused ? [refused] : []),
        ].map((line) => `              ${line}`),
      ]),
      "",
    ]);
    lines.push(
      report.unprotected.length
        ? "Unprotected columns, which look personal and have no mask:"
        : "No column that looks personal is left without a mask.",
      ...report.unprotected.map(
        ({ table, column, kind, by, readers, suggested_mask }) =>
          `  ${table}.${column}: ${kind}, by its ${by}; read by ${readers.join(", ")}. Suggested mask: ${suggested_mask}`,
      ),
    );
    print(printable(lines.join("\n")));
  } finally {
    await operator.close();
  }
}

function entryOf(rights: Rights | LakehouseError) {
  return rights instanceof LakehouseError
    ? { privilege: "none", filters: [], masks: {}, refused: explained(rights) }
    : { privilege: rights.privilege, filters: rights.filters.map(filterText), masks: Object.fromEntries(rights.masks) };
}

/** A column that a policy masks is protected, even though those in its `except` read it. */
async function unprotected(operator: Operator, surveyed: readonly Surveyed[], sample: boolean) {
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
