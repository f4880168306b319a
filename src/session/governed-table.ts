import { LOST_NAMES_FIX, lostNamesProblem, type Masks, masksFor } from "../access/masks.js";
import { covers } from "../access/rules.js";
import type { Policy } from "../config/config.js";
import { aboutTable, LakehouseError } from "../errors.js";
import type { Analyzer } from "../sql/analyzer.js";
import { joinName, type TableName } from "../table/names.js";
import type { Table, TableMetadata } from "../table/table.js";
import type { CallCoverage } from "./coverage-tracker.js";
import type { Directory, Path } from "./directory.js";
import type { Permissions } from "./permissions.js";
import { withoutAbsentFilters } from "./policy-filters.js";

/** What a call touched, for its audit record. */
export interface Trail {
  readonly tables: Set<string>;
  readonly snapshots: Set<string>;
  readonly policies: Set<string>;
  /** In full. `masked` are those among them that the caller did not get as they are. */
  readonly columns: Set<string>;
  readonly masked: Set<string>;
  /** Of the files that its queries were planned to read. */
  bytes?: number;
  found?: number;
}

export const emptyTrail = (): Trail => ({
  tables: new Set(),
  snapshots: new Set(),
  policies: new Set(),
  columns: new Set(),
  masked: new Set(),
});

export type TableData = Pick<Table, "planScan">;

/** A table that one caller may know of, with what binds that caller. No tool is given one. */
export interface GovernedTable extends TableName {
  readonly metadata: TableMetadata;
  /** Absent when the caller may only describe it. */
  readonly data?: TableData;
  /** Why there is no `data`, when it is the catalog that withholds it. */
  readonly refusal?: LakehouseError;
  readonly policies: readonly Policy[];
  readonly masks: Masks;
  /** The caller gets no counts, sizes or summaries, since they cover what that caller may not read. */
  readonly restricted: boolean;
}

export async function governTable(
  parts: Path,
  {
    directory,
    permissions,
    coverage,
    trail,
    analyzer,
    signal,
  }: {
    directory: Directory;
    permissions: Permissions;
    coverage?: CallCoverage;
    trail: Trail;
    analyzer: Analyzer;
    signal: AbortSignal;
  },
): Promise<GovernedTable> {
  const name = joinName(parts);
  trail.tables.add(name);
  for (const policy of permissions.policiesOn(parts)) if (!policy.ifPresent) trail.policies.add(joinName(policy.on));

  const privilege = await permissions.privilegeOn(parts);
  const loaded = privilege && (await aboutTable(name, () => directory.load(parts)));
  if (!loaded)
    throw new LakehouseError("NOT_FOUND", `There is no table ${name}. Use list-tables to see what there is.`);
  return aboutTable(name, async () => {
    await coverage?.record(parts, loaded);
    await permissions.requireOpen(parts, coverage);
    const others = permissions.hasPoliciesBeyond(parts) ? await coverage?.otherNames(parts, loaded) : [];
    const names = [parts, ...(others ?? [])];
    const covering = permissions.policiesOn(...names);
    if (covering.length) await loaded.readAllSchemas?.();
    const doubt = lostNamesProblem(covering, loaded);
    if (doubt) {
      const message =
        "It is closed, because a policy may name its columns as they once were. Tell the lake's operator.";
      throw new LakehouseError("DENIED", message, { cause: new Error(`${doubt}. ${LOST_NAMES_FIX}`) });
    }
    const { binding, skipped } = await withoutAbsentFilters(covering, names, loaded, { permissions, analyzer, signal });
    const policies = permissions.withTags(binding, names);
    for (const policy of policies) trail.policies.add(joinName(policy.on));
    // Masks are stricter in a policy on a table than on a namespace, and a move may have changed the table's depth.
    const aimed = policies.map((policy) => {
      const onTable = names.some((each) => each.length === policy.on.length && covers(policy.on, each));
      return { ...policy, on: onTable ? parts : parts.slice(0, 1) };
    });
    const data = privilege === "read" && loaded.readable ? loaded : undefined;
    const masks = masksFor(aimed, parts, loaded);
    await permissions.requireSpelt("mask", binding, parts, loaded);
    await permissions.requireSpelt("filter", skipped, parts, loaded);
    return {
      name,
      parts,
      metadata: loaded,
      data,
      refusal: privilege === "read" ? loaded.refusal : undefined,
      policies,
      masks,
      // A view's rows come from other tables, which may be restricted.
      restricted: !data || policies.length > 0 || (loaded.view !== undefined && !(await permissions.readsEverything())),
    };
  });
}

export function dataOf(table: GovernedTable): TableData {
  const { data, refusal } = table;
  if (data) return data;
  if (refusal) throw new LakehouseError(refusal.code, `${table.name}: ${refusal.message}`, { cause: refusal.cause });
  throw new LakehouseError("DENIED", `You may describe ${table.name}, but not read its rows. Ask for a read grant.`);
}
