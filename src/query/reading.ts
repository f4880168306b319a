import type { Masks } from "../access/masks.js";
import type { Limits } from "../config/config.js";
import type { Relation } from "../engine/engine.js";
import { aboutTable, LakehouseError } from "../errors.js";
import { differingTasks } from "../iceberg/changes.js";
import { allOf, EVERY_ROW, onlyAbout } from "../iceberg/filter.js";
import { planScan } from "../iceberg/plan.js";
import type { ScanTask } from "../iceberg/scan-task.js";
import type { TableVersion } from "../iceberg/table.js";
import { type Field, pathTo } from "../iceberg/types.js";
import type { Demand } from "../sql/analyzer.js";
import type { ResolvedReference } from "../sql/rewrite.js";
import type { TableFiles } from "../storage/table-files.js";
import type { QueryContext } from "./context.js";
import type { GovernedTable } from "./governed-table.js";
import type { Ruling } from "./judge.js";
import type { RowPolicy } from "./row-policy.js";

const SMALL_TABLE_BYTES = 32 * 2 ** 20;

/** One authorised mention of a table in a query. */
export interface Reading {
  readonly reference: ResolvedReference;
  readonly table: GovernedTable;
  readonly files: TableFiles;
  readonly version: TableVersion;
  /** When given, the mention reads the net changes from here to `version`. */
  readonly since?: TableVersion;
  /** On `version`, then on `since`. */
  readonly rulings: readonly Ruling[];
  /** Settled for the version's schema. */
  readonly masks: Masks;
  readonly rowPolicy?: RowPolicy;
  /** The columns that the query can name. */
  readonly fields: readonly Field[];
}

export interface PlannedReading extends Reading {
  readonly relation: Relation;
  readonly filesTotal: number;
}

export async function planReading(
  reading: Reading,
  standIn: string,
  demand: Demand,
  { signal, limits }: Pick<QueryContext, "signal" | "limits">,
): Promise<PlannedReading> {
  const { table, files, version, since, masks, rowPolicy, fields } = reading;
  const { metadata, name, parts } = table;
  // A filter on a masked value says nothing about the stored one, and pruning by it would tell the caller what is stored.
  const unmasked = (id: number): boolean =>
    pathTo(version.schema.fields, id)?.every((field) => !masks.has(field.id)) ?? false;
  const filter = allOf([onlyAbout(demand.filter, unmasked), rowPolicy?.filter ?? EVERY_ROW]);
  const discreet = rowPolicy && [version, since ?? version].every((each) => isSmall(each, limits));
  const pruning = discreet ? rowPolicy.filter : filter;
  const plan = ({ snapshot }: TableVersion) =>
    aboutTable(name, () => planScan({ metadata, files }, { snapshot, schema: version.schema }, pruning, signal));

  const whole = await plan(version);
  const changed = since && differingTasks(await plan(since), whole);
  const tasks = changed?.after ?? whole.tasks;
  const relation: Relation = {
    standIn,
    table: name,
    parts,
    metadata,
    files,
    version,
    fields,
    // Whether a row changed depends on all of it.
    columns: changed ? new Set(fields.map(({ id }) => id)) : demand.columns,
    filter,
    masks,
    rowCondition: rowPolicy?.condition,
    leakproof: demand.leakproof && !discreet && !since,
    tasks: rowPolicy ? tasks.toSorted(byCommitAndPath) : tasks,
    tasksBefore: changed?.before,
    snapshotBefore: since?.snapshot?.id,
  };
  return { ...reading, relation, filesTotal: whole.filesTotal };
}

/**
 * Statistics cover hidden rows, and the files that they prune shape the engine's plan, which a caller can detect. So a
 * caller's own conditions prune a filtered table only when it is large enough for the time saved to tell as much.
 */
function isSmall({ snapshot }: TableVersion, limits: Limits): boolean {
  return Number(snapshot?.summary["total-files-size"]) <= Math.min(SMALL_TABLE_BYTES, limits.maxScanBytes / 100);
}

/** Writers list a commit's partitions in an order that depends on all of its rows, the hidden ones too. */
function byCommitAndPath({ file: a }: ScanTask, { file: b }: ScanTask): number {
  return a.sequenceNumber - b.sequenceNumber || (a.path < b.path ? -1 : 1);
}

export function requireUnredacted({ table, fields, masks, relation }: PlannedReading): void {
  const field = fields.find(({ id }) => relation.columns.has(id) && masks.get(id) === "redact");
  if (field) throw new LakehouseError("DENIED", `This needs ${table.name}.${field.name}, which is redacted for you.`);
}
