import type { Isolation, Relation } from "../engine/engine.js";
import { aboutTable } from "../errors.js";
import type { Demand, PlanTraits } from "../sql/analyzer.js";
import { allOf, EVERY_ROW, type Filter, onlyAbout, type Predicate, predicatesIn } from "../table/filter.js";
import { differingTasks, type ScanTask } from "../table/scan-task.js";
import { ancestry, type TableVersion } from "../table/table.js";
import { pathTo } from "../table/types.js";
import type { PlannedScan } from "./cost.js";
import type { TableScan } from "./resolve.js";

const TIME_TYPE = /^(date|time)/;

/** `derivedFilter` holds for the rows that can bear on the answer, as other rows that the caller may see have shown. */
export async function planTableScan(
  scan: TableScan,
  standIn: string,
  demand: Demand,
  traits: PlanTraits,
  signal: AbortSignal,
  derivedFilter?: Filter,
): Promise<PlannedScan> {
  const { table, data, version, since, masks, rowPolicy, fields } = scan;
  const { metadata, name, parts } = table;
  const unmasked = (filter: Filter) => onlyAbout(filter, ({ fieldId }) => isUnmasked(scan, fieldId));
  const asked = unmasked(allOf([demand.filter, derivedFilter ?? EVERY_ROW]));
  const filter = allOf([asked, rowPolicy?.filter ?? EVERY_ROW]);
  const planBy = async (byStatistics: Filter) => {
    const at = ({ snapshot }: TableVersion) =>
      aboutTable(name, () => data.planScan({ snapshot, schema: version.schema }, filter, signal, byStatistics));
    const whole = await at(version);
    const changed = since && differingTasks(await at(since), whole);
    return { ...whole, tasks: changed?.after ?? whole.tasks, tasksBefore: changed?.before };
  };
  const planned = await planBy(filter);

  const chargedFilter = rowPolicy
    ? allOf([onlyAbout(asked, (term) => isPublic(scan, term)), rowPolicy.filter])
    : filter;
  const charged = prunesBySecrets(scan, asked) ? await planBy(chargedFilter) : planned;
  // Writers list a commit's partitions in an order that depends on all of its rows, the hidden ones too.
  const inOrder = (tasks: readonly ScanTask[]) => (rowPolicy ? tasks.toSorted(byCommitAndPath) : tasks);
  const tasks = inOrder(planned.tasks);

  const isPartition = (fieldId: number) => charged.tasks.every(({ file }) => file.identityValues.has(fieldId));
  const publicFilter = rowPolicy
    ? allOf([onlyAbout(asked, (term) => isPublic(scan, term) || isPartition(term.fieldId)), rowPolicy.filter])
    : filter;

  const relation: Relation = {
    standIn,
    table: name,
    parts,
    metadata,
    source: planned.source,
    version,
    fields,
    // Whether a row changed depends on all of it.
    columns: since ? new Set(fields.map(({ id }) => id)) : demand.columns,
    filter,
    publicFilter,
    masks,
    rowCondition: rowPolicy?.condition,
    derivedFilter: derivedFilter && unmasked(derivedFilter),
    isolation: isolationOf(scan, asked, traits),
    tasks,
    tasksBefore: planned.tasksBefore,
    snapshotBefore: since?.snapshot?.id,
  };
  return {
    ...scan,
    relation,
    filesTotal: planned.filesTotal,
    backward:
      (await ancestry(metadata, since?.snapshot)).findIndex((each) => each.snapshot.id === version.snapshot?.id) > 0,
    demand,
    chargedFilter,
    charged: charged === planned && !since ? tasks : [...inOrder(charged.tasks), ...(charged.tasksBefore ?? [])],
  };
}

function byCommitAndPath({ file: a }: ScanTask, { file: b }: ScanTask): number {
  return a.sequenceNumber - b.sequenceNumber || (a.path < b.path ? -1 : 1);
}

/** A filter on a masked value says nothing about the stored one, and pruning by it would tell the caller what is stored. */
export function isUnmasked({ version, masks }: TableScan, fieldId: number): boolean {
  return pathTo(version.schema.fields, fieldId)?.every((field) => !masks.has(field.id)) ?? false;
}

/** Statistics cover hidden rows too. Of those, a caller under a row filter may learn only the ranges of dates and times. */
export function hasPublicBounds({ rowPolicy, version }: TableScan, fieldId: number): boolean {
  return !rowPolicy || TIME_TYPE.test(pathTo(version.schema.fields, fieldId)?.at(-1)?.type.kind ?? "");
}

function isPublic(scan: TableScan, { kind, fieldId }: Predicate): boolean {
  return (kind === "compare" || kind === "in") && hasPublicBounds(scan, fieldId);
}

function prunesBySecrets(scan: TableScan, asked: Filter): boolean {
  return scan.rowPolicy !== undefined && !predicatesIn(asked).every((term) => isPublic(scan, term));
}

export function isolationOf(scan: TableScan, asked: Filter, { failsAlike, joins, leakproof }: PlanTraits): Isolation {
  // Which files were pruned would show in a join's order, and so in the order of its rows.
  if (scan.rowPolicy && (scan.since || !failsAlike || (joins && prunesBySecrets(scan, asked)))) return "copy";
  return leakproof && !scan.since ? "none" : "barrier";
}
