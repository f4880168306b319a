import { effectiveMasks, outermostMasks } from "../access/masks.js";
import type { Privilege } from "../access/rules.js";
import type { AttributeValue } from "../caller.js";
import type { Mask } from "../config/config.js";
import { hasCode, type LakehouseError } from "../errors.js";
import type { SessionContext } from "./context.js";
import type { GovernedTable } from "./governed-table.js";
import { isBadFilter, rowFilterOf } from "./policy-filters.js";
import { attributeOf, rowPolicyFor } from "./row-policy.js";
import { versionAt } from "./versions.js";
import { openView } from "./views/open-view.js";

export interface BoundFilter {
  /** As the policy has it. */
  readonly rows: string;
  /** As DuckDB prints it, which is the same however it was spaced. */
  readonly sql: string;
  readonly attributes: Readonly<Record<string, AttributeValue | null>>;
}

/** What the rules give one caller of one table today. It names hidden columns, so it is never part of a reply. */
export interface Rights {
  readonly privilege: Privilege;
  readonly filters: readonly BoundFilter[];
  /** By dotted name. */
  readonly masks: ReadonlyMap<string, Mask>;
  /** Why no row can be read all the same, as when a filter does not fit. */
  readonly refusal?: LakehouseError;
}

export async function rightsOf(table: GovernedTable, context: SessionContext): Promise<Rights> {
  const filters: BoundFilter[] = [];
  for (const policy of table.policies) {
    const { rows } = policy;
    if (rows === undefined) continue;
    const filter = await rowFilterOf(policy, context.analyzer, context.signal).catch((error: unknown) => {
      if (!isBadFilter(error)) throw error;
    });
    const values = filter?.attributes.map((name) => [name, attributeOf(context.caller, name) ?? null]);
    filters.push({ rows, sql: filter?.sql ?? rows, attributes: Object.fromEntries(values ?? []) });
  }
  let read = table;
  let refusal: LakehouseError | undefined;
  try {
    // A view's columns also take the masks of its tables.
    if (table.metadata.view) read = (await openView(table, {}, context)).table;
    else await rowPolicyFor(table, [await versionAt(table, undefined, context)], context);
  } catch (error) {
    if (!hasCode(error, "DENIED", "INVALID_SQL", "LIMIT_EXCEEDED")) throw error;
    refusal = error;
  }
  const { fields } = read.metadata.currentSchema;
  const masks = outermostMasks(fields, effectiveMasks(read.masks, fields));
  return {
    privilege: table.data ? "read" : "describe",
    filters,
    masks: new Map(masks.map(({ name, mask }) => [name, mask])),
    refusal,
  };
}
