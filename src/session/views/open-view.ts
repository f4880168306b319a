import { effectiveMasks, requireDistinctValues, stronger, visibleFields } from "../../access/masks.js";
import { coversExactly } from "../../access/rules.js";
import type { Policy } from "../../config/config.js";
import { aboutTable, hasCode, LakehouseError } from "../../errors.js";
import { withSqlNames } from "../../sql/column-types.js";
import { inline } from "../../sql/inline.js";
import { printQuery } from "../../sql/parse.js";
import { foldName, quoteName } from "../../sql/quote.js";
import { readsClock } from "../../sql/row-filter.js";
import { joinName } from "../../table/names.js";
import type { SourceVersion } from "../../table/table.js";
import type { Field } from "../../table/types.js";
import type { SessionContext } from "../context.js";
import type { Path } from "../directory.js";
import type { GovernedTable } from "../governed-table.js";
import { rowFilterOf } from "../policy-filters.js";
import { type RowPolicy, rowPolicyFor } from "../row-policy.js";
import type { When } from "../versions.js";
import { bodyOf } from "./body.js";
import { guarded, selectAll } from "./guard.js";
import { columnsOf } from "./lineage.js";
import { type Input, inputOf, type Source, sqlPath, tableSource, type ViewWhen } from "./source.js";

const MAX_DEPTH = 16;
const MAX_REFERENCES = 200;
/** A view as one caller may read it. */
export interface OpenedView {
  readonly declared: GovernedTable;
  /** With the masks and types that its columns inherit from its tables. */
  readonly table: GovernedTable;
  /** Gives the columns that the caller may see. It names only tables, in full. */
  readonly sql: string;
  readonly rowPolicy?: RowPolicy;
  /** The ids of the columns that are computed from masked values. */
  readonly altered: Input["altered"];
  /** Its own definition, and all the tables and views under it. */
  readonly sources: readonly SourceVersion[];
  /** All the views under it. */
  readonly nested: readonly OpenedView[];
  /** Refuses if its rows or these columns need values that its own mask, or that of a view under it, makes equal. */
  requireDistinctValues(columnIds: ReadonlySet<number>): void;
}

/** What the views under one reference share. */
interface Opening {
  readonly when: ViewWhen;
  readonly context: SessionContext;
  /** The views that lead here, outermost first. */
  readonly chain: readonly string[];
  readonly count: { references: number };
}

/**
 * Turns a view into SQL over its tables, for this caller. Those tables are then resolved like any that the caller names,
 * so nothing here decides which of their rows or values are visible.
 */
export function openView(view: GovernedTable, when: ViewWhen, context: SessionContext): Promise<OpenedView> {
  return open(view, { when, context, chain: [], count: { references: 0 } });
}

/** With the masks that its columns inherit, for telling the caller of them. Any other table is left as it is. */
export async function withInheritedMasks(
  table: GovernedTable,
  when: When,
  context: SessionContext,
): Promise<GovernedTable> {
  if (!table.metadata.view || !context.permissions.masksColumns) return table;
  try {
    return (await openView(table, when, context)).table;
  } catch (error) {
    // One view that passes a limit must not take a whole model out of use.
    throw hasCode(error, "LIMIT_EXCEEDED") ? new LakehouseError("UNSUPPORTED", error.message) : error;
  }
}

async function open(view: GovernedTable, outer: Opening): Promise<OpenedView> {
  const opening = { ...outer, chain: [...outer.chain, view.name] };
  if (outer.chain.includes(view.name)) {
    const circle = opening.chain.slice(outer.chain.indexOf(view.name)).join(" reads ");
    throw new LakehouseError("UNSUPPORTED", `Views form a circle: ${circle}. Their owner must mend one.`);
  }
  if (outer.chain.length >= MAX_DEPTH) {
    throw new LakehouseError("LIMIT_EXCEEDED", `${outer.chain[0]} has views nested more than ${MAX_DEPTH} deep.`);
  }
  const { analyzer, signal } = outer.context;
  const nested: OpenedView[] = [];
  const { query, references, sources } = await aboutTable(view.name, () =>
    bodyOf(view, (path) => sourceAt(path, opening, nested), outer.context),
  );
  const versions = sources.flatMap((source) => source.versions);
  outer.count.references += sources.length;
  if (Math.max(outer.count.references, versions.length) > MAX_REFERENCES) {
    throw new LakehouseError("LIMIT_EXCEEDED", `${opening.chain[0]} reads tables more than ${MAX_REFERENCES} times.`);
  }
  const { fields, masks, altered, needsOf, cast } = await aboutTable(view.name, () =>
    columnsOf(view, query, sources, outer.context),
  );

  const replacements = references.map((reference, index) => {
    const { table, from, fields, masks } = sources[index] as Source; // There is one for each reference.
    const stays = !from && joinName(reference.path) === table.name && ![...masks.values()].includes("hide");
    const sql = stays ? undefined : selectAll(from ?? sqlPath(table.parts), fields, masks);
    return { ...reference, parts: table.parts, unlisted: [], sql };
  });
  await inline(query, replacements, analyzer, signal);

  const schema = { ...view.metadata.currentSchema, fields };
  const metadata = { ...view.metadata, currentSchema: schema, schemas: [schema] };
  const merged = new Map(view.masks);
  for (const [id, mask] of masks) merged.set(id, stronger(merged.get(id), mask));
  const table = { ...view, metadata, masks: merged };
  const policies = await applicable(view, fields, altered, sources, outer.context);
  const rowPolicy = await rowPolicyFor({ ...table, policies }, [{ schema }], outer.context);
  const own = effectiveMasks(
    new Map([...merged].filter(([id, mask]) => view.masks.has(id) || mask === "hide")),
    fields,
  );
  if (!visibleFields(fields, own).length) {
    throw new LakehouseError("DENIED", `${view.name} has no column that you may see.`);
  }
  const typed = cast(await printQuery(query, analyzer, signal));
  const from = `(${typed}) AS ${quoteName(view.parts.at(-1) ?? "")}`;

  const definition = { name: view.name, fingerprint: metadata.fingerprint(undefined), readsClock: readsClock(query) };
  return {
    declared: view,
    table,
    sql: view.policies.length ? guarded(from, withSqlNames(fields), own, masks, rowPolicy?.condition.sql) : typed,
    rowPolicy,
    altered,
    sources: [...versions, definition],
    nested,
    requireDistinctValues(columnIds) {
      requireDistinctValues(
        table,
        fields.filter(({ id }) => columnIds.has(id)),
        own,
      );
      const needs = needsOf(columnIds);
      for (const [index, source] of sources.entries()) {
        source.requireDistinctValues?.(
          new Set(needs.flatMap(({ standIn, fieldId }) => (standIn === index ? fieldId : []))),
        );
      }
    },
  };
}

/** Adds to `nested` the views that it opens. */
async function sourceAt(path: Path, opening: Opening, nested: OpenedView[]): Promise<Source> {
  const { context, when } = opening;
  const table = await context.table(path).catch((error: unknown) => {
    if (!hasCode(error, "NOT_FOUND")) throw error;
  });
  // A name that the caller cannot find is also tried in the first catalog, and in other letter cases. The view means neither.
  const isLookAlike =
    table && !coversExactly(path, table.parts) && (await context.directory.spellings(path)).tables.length > 1;
  if (table?.parts.length !== path.length || isLookAlike) {
    const message = "The view reads a table that does not exist, or that you may not see. It needs a grant on each.";
    throw new LakehouseError("DENIED", message, { cause: new Error(`it reads ${joinName(path)}`) });
  }
  if (table.metadata.view) {
    const view = await open(table, opening);
    nested.push(view, ...view.nested);
    const input = inputOf(view.table, view.table.metadata.currentSchema.fields);
    const altered = new Set([...input.altered, ...view.altered]);
    const { sql, sources, requireDistinctValues } = view;
    return { ...input, altered, table, from: `(${sql})`, versions: sources, requireDistinctValues };
  }
  return tableSource(table, when, context);
}

/**
 * The view's policies whose row filters can be applied to it. A filter cannot judge a value that comes masked from a table,
 * and need not if the same policy has filtered all of the tables.
 */
async function applicable(
  view: GovernedTable,
  fields: readonly Field[],
  altered: Input["altered"],
  sources: readonly Source[],
  { analyzer, signal }: SessionContext,
): Promise<Policy[]> {
  const masked = fields.filter(({ id }) => altered.has(id)).map(({ name }) => foldName(name));
  const policies: Policy[] = [];
  for (const policy of view.policies) {
    // `rowPolicyFor` reports a filter that is not valid.
    const filter = await rowFilterOf(policy, analyzer, signal).catch(() => undefined);
    if (!filter?.names.some((name) => masked.includes(name))) policies.push(policy);
    else if (
      !sources.every(({ table }) =>
        table.policies.some(({ source, rows }) => source === policy.source && rows === policy.rows),
      )
    ) {
      throw new LakehouseError(
        "DENIED",
        `${view.name}: Its row filter needs a column that is masked in its tables. Tell the lake's operator.`,
      );
    }
  }
  return policies;
}
