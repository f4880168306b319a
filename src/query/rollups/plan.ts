import { effectiveMasks, visibleFields } from "../../access/masks.js";
import { mapConcurrently } from "../../async/concurrency.js";
import { isRandom } from "../../engine/result-cache.js";
import { type ParsedQuery, printQuery } from "../../sql/parse.js";
import { cloneNode } from "../../sql/tree.js";
import type { ScanTask } from "../../table/scan-task.js";
import type { Field } from "../../table/types.js";
import type { BoundQuery } from "../bind.js";
import type { QueryContext } from "../context.js";
import { bytesToRead, type PlannedScan, sum } from "../cost.js";
import type { Goal, Planner } from "../prune/planner.js";
import { rowsIn } from "../prune/row-groups.js";
import type { Facts } from "./build.js";
import { covers, type Definition, fieldsOf } from "./definition.js";
import { type Match, matchOf } from "./match.js";
import { rewrite } from "./merge.js";
import { rollupRelation } from "./rollup-sql.js";
import type { Rollups } from "./service.js";
import { contentOf, type FileRollup, keyMaker, scopeOf } from "./store.js";

/** Past this many files, looking up their rollups takes longer than most scans of them. */
const MAX_FILES = 5000;
const FILES_AT_ONCE = 32;

/** The rollup that serves a table best. */
interface Choice {
  readonly definition: Definition;
  /** By the path of their data files. */
  readonly partials: ReadonlyMap<string, FileRollup>;
  /** The paths of the data files whose rollups have yet to be built. */
  readonly unbuilt: ReadonlySet<string>;
  /** Those of the data files whose rollups were too large to keep, or failed. */
  readonly notKept: ReadonlySet<string>;
}

interface Candidate {
  readonly scan: PlannedScan;
  readonly scope: string;
  readonly match: Match;
  readonly choice?: Choice;
}

/** What rollups can do for one query. It is made only of scans that have been authorised. */
export class RollupPlan {
  private constructor(
    private readonly candidates: readonly Candidate[],
    /** The copy of the query's tree that the matches point into. */
    private readonly tree: ParsedQuery["query"],
    private readonly rollups: Rollups,
    private readonly context: QueryContext,
  ) {}

  static async of(
    bound: BoundQuery,
    scans: readonly PlannedScan[],
    goal: Goal,
    context: QueryContext,
  ): Promise<RollupPlan | undefined> {
    const { rollups, secret, clock } = context;
    const large = scans.filter(
      ({ since, rowPolicy, charged }) =>
        rollups &&
        !since &&
        !rowPolicy?.condition.readsClock &&
        charged.length <= MAX_FILES &&
        rowsIn(charged) >= rollups.minRows,
    );
    // Where an error could tell which rows a query met, nothing about how they are stored may change its plan.
    const isStrict = !bound.traits.failsAlike && scans.some(({ rowPolicy }) => rowPolicy);
    if (!rollups || !large.length || isStrict || isRandom(bound.statement.query)) return undefined;

    const tree = cloneNode(bound.statement.query);
    const relations = scans.map(({ relation }) => relation);
    const candidates: Candidate[] = [];
    for (const scan of large.toSorted((a, b) => rowsIn(b.charged) - rowsIn(a.charged))) {
      const { relation, version, rowPolicy } = scan;
      const isStored = relation.fields.every((field) => version.schema.fields.some(({ id }) => id === field.id));
      const match = isStored ? matchOf(tree, relation, relations, goal.floatSums) : undefined;
      // An aggregate can be merged from the rollup of only one of its tables.
      if (!match || candidates.some((other) => other.match.select === match.select)) continue;
      const scope = scopeOf(relation, rowPolicy?.variables, { secret, timeZone: clock.timeZone });
      candidates.push({ scan, scope, match, choice: await choose(scan, scope, match, rollups, context) });
    }
    return candidates.length ? new RollupPlan(candidates, tree, rollups, context) : undefined;
  }

  /** Whether rollups leave so little of these scans that no probe could repay itself. */
  leavesLittleOf(scans: readonly PlannedScan[], planner: Planner): boolean {
    const left = scans.map((scan) => this.rolledUp(scan));
    return (
      left.some(({ relation }) => relation.rollup) &&
      sum(left.map(({ charged }) => rowsIn(charged))) < this.rollups.minRows &&
      !planner.isTooLarge(left)
    );
  }

  /** The same query over rollups and the files that they lack. Undefined when there are none to use. */
  async apply(pruned: readonly PlannedScan[]): Promise<{ sql: string; scans: PlannedScan[] } | undefined> {
    const scans = pruned.map((scan) => this.rolledUp(scan));
    const used = this.candidates.filter(({ scan }) =>
      scans.some(({ relation }) => relation.rollup && relation.standIn === scan.relation.standIn),
    );
    if (!used.length) return undefined;
    for (const { match, choice } of used) if (choice) rewrite(match, choice.definition);
    return { sql: await printQuery(this.tree, this.context.analyzer, this.context.signal), scans };
  }

  /** Starts to build what the question lacked. One that `ranOutOfTime` need not come back first. */
  learn(pruned: readonly PlannedScan[], ranOutOfTime: boolean): void {
    const { builder, minRows, minFileRows } = this.rollups;
    const { limits, secret, reopen } = this.context;
    for (const { scan, scope, match, choice } of this.candidates) {
      const read = pruned.find(({ relation }) => relation.standIn === scan.relation.standIn)?.charged ?? [];
      const paths = new Set(read.map(({ file }) => file.path));
      const facts: Facts = {
        scope,
        relation: scan.relation,
        fields: everyField(scan),
        // As they are looked up: before pruning, which may also take deletes out.
        tasks: scan.charged.filter(({ file }) => paths.has(file.path) && file.recordCount >= minFileRows),
        variables: scan.rowPolicy?.variables ?? new Map(),
        hashSecret: secret,
        maxBytes: limits.maxScanBytes,
        bytesToRead,
        reopen: (signal) => reopen(scan.table.parts, signal),
      };
      if (!facts.tasks.length || rowsIn(read) < minRows) continue;
      if (!choice) builder.note(facts, match, ranOutOfTime);
      else if (read.some(({ file }) => choice.unbuilt.has(file.path))) builder.extend(facts, choice.definition);
      else {
        const { definition, partials, notKept } = choice;
        const narrow = narrowed(definition, match);
        const stillScanned = rowsIn(read.filter(({ file }) => notKept.has(file.path)));
        // Merging a wide rollup takes time too.
        const merged = sum([...partials.values()].map(({ rows }) => rows));
        if (stillScanned >= minRows && widthOf(narrow) < widthOf(definition)) builder.extend(facts, narrow);
        else if (merged >= minRows && narrow.keys.length < definition.keys.length)
          builder.extend(facts, { ...definition, keys: narrow.keys });
      }
    }
  }

  private rolledUp(scan: PlannedScan): PlannedScan {
    const { relation, charged } = scan;
    const { match, choice } = this.candidates.find((each) => each.scan.relation.standIn === relation.standIn) ?? {};
    // Under a row filter these are more files than are read, so that no hidden value decides which rollups are.
    const partials = charged.flatMap(({ file }) => choice?.partials.get(file.path) ?? []);
    if (!match || !choice || !partials.length || relation.partial) return scan;
    const lacking = (tasks: readonly ScanTask[]) => tasks.filter(({ file }) => !choice.partials.has(file.path));
    const rollup = rollupRelation(narrowed(choice.definition, match), relation.fields, partials);
    return { ...scan, charged: lacking(charged), relation: { ...relation, tasks: lacking(relation.tasks), rollup } };
  }
}

const everyField = ({ table, version }: PlannedScan): readonly Field[] =>
  visibleFields(version.schema.fields, effectiveMasks(table.masks, version.schema.fields));

function narrowed({ keys, measures }: Definition, need: Match): Definition {
  return {
    keys: keys.filter(({ id }) => need.keys.some(({ field }) => field.id === id)),
    measures: measures.filter(({ name }) => need.measures.some((each) => each.name === name)),
  };
}

const widthOf = ({ keys, measures }: Definition): number => keys.length + measures.length;

/** Of the rollups that cover a question, the one that leaves the fewest rows to read, and of those the narrowest. */
async function choose(
  scan: PlannedScan,
  scope: string,
  match: Match,
  rollups: Rollups,
  { signal }: QueryContext,
): Promise<Choice | undefined> {
  const { store, minRows, minFileRows } = rollups;
  const { relation, charged } = scan;
  const covering = (await store.definitions(scope)).filter((definition) => covers(definition, match));
  const listed = new Map<string, number>();
  for (const { file } of charged) listed.set(file.path, (listed.get(file.path) ?? 0) + 1);
  // One path can be listed twice, with different deletes.
  const tasks = charged.filter(({ file }) => file.recordCount >= minFileRows && listed.get(file.path) === 1);
  if (!covering.length || !tasks[0]) return undefined;
  const { files } = relation.source;
  const [contents] = await Promise.all([
    mapConcurrently(tasks, { concurrency: FILES_AT_ONCE, signal }, (task) => contentOf(task, relation)),
    // A cache never stands in for a credential.
    files.isRemote && files.version(tasks[0].file.path),
  ]);

  let best: (Choice & { readonly rows: number }) | undefined;
  for (const definition of covering) {
    const fields = fieldsOf(definition, everyField(scan));
    if (!fields) continue;
    const keyOf = keyMaker(scope, definition, fields, relation);
    const partials = new Map<string, FileRollup>();
    const [unbuilt, notKept] = [new Set<string>(), new Set<string>()];
    let rows = 0;
    for (const [index, task] of tasks.entries()) {
      const found = await store.find(keyOf(task, contents[index] ?? ""));
      if (typeof found === "object") partials.set(task.file.path, found);
      else (found ? notKept : unbuilt).add(task.file.path);
      rows += typeof found === "object" ? found.rows : task.file.recordCount;
    }
    if (!best || (rows - best.rows || widthOf(definition) - widthOf(best.definition)) < 0)
      best = { definition, partials, unbuilt, notKept, rows };
    if (!unbuilt.size && rowsIn(tasks.filter(({ file }) => notKept.has(file.path))) < minRows) break;
  }
  return best;
}
