import { loadConfig } from "../config/load.js";
import { LakehouseError } from "../errors.js";
import type { Rights } from "../session/rights.js";
import { explained } from "./check/finding.js";
import { Operator } from "./check/operator.js";
import { filterText, granteesOf, rightsByTable } from "./check/rights.js";
import { type Surveyed, unprotected } from "./check/unprotected.js";
import { type LakeFlags, stopSignal } from "./lake.js";
import { print, printable } from "./output.js";

interface Options {
  readonly json?: boolean;
  /** Whether to read the first rows of each table, to find personal data under names that say nothing. */
  readonly sample: boolean;
}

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
