import { effectiveMasks, visibleFields } from "../access/masks.js";
import type { AttributeValue } from "../caller.js";
import { hashKeyVariables } from "../engine/duckdb/scan/masks.js";
import type { PlannedQuery } from "../engine/engine.js";
import { LakehouseError } from "../errors.js";
import { admitted } from "../session/contract-gate.js";
import { dataOf, type GovernedTable } from "../session/governed-table.js";
import type { RowPolicy } from "../session/row-policy.js";
import { tableNotices } from "../session/table-view.js";
import { type OpenedView, openView } from "../session/views/open-view.js";
import { withSqlNames } from "../sql/column-types.js";
import { inline } from "../sql/inline.js";
import { printRewritten } from "../sql/parse.js";
import { foldName } from "../sql/quote.js";
import { rewriteReferences, standInName } from "../sql/rewrite.js";
import { scopedNodes, tableReferences } from "../sql/scope.js";
import { cloneNode, descendants, literalText, type Node, textsAt } from "../sql/tree.js";
import { EVERY_ROW } from "../table/filter.js";
import { splitName } from "../table/names.js";
import type { Point } from "../table/table.js";
import type { Field } from "../table/types.js";
import type { QueryContext, QueryRequest } from "./context.js";
import { type NamedTable, pointOf, type TableScan } from "./resolve.js";

/** It hides no row. It gets a table the isolation, and the caution with statistics, that a row filter does. */
const UNDER_A_FILTER: RowPolicy = {
  condition: { sql: "true", trees: () => [], fields: [], readsClock: false },
  filter: EVERY_ROW,
  variables: new Map(),
};

/** What the later stages must know of the views that were written into a query. */
export interface InlinedViews {
  readonly notices: readonly string[];
  /** What the views' own row filters and masks read. */
  readonly variables: PlannedQuery["variables"];
  /** One of them has a row filter of its own. */
  readonly isFiltered: boolean;
  /** Stands for the engine's words when the query fails, since a view's own SQL may have failed on a filtered row. */
  readonly failure?: string;
  /** Whether a node of the query is part of a view's SQL, and not of the caller's. */
  wrote(node: Node): boolean;
  /** Passes the views' policies on to the scans of their tables. */
  govern(scans: readonly TableScan[]): TableScan[];
  /** The tables and views that the caller named, with their columns. */
  named(scans: readonly TableScan[]): Pick<TableScan, "table" | "fields">[];
}

/** Replaces each view that a query names by the SQL that gives its rows to this caller, in place. */
export async function inlineViews(
  query: Node,
  named: readonly NamedTable[],
  request: QueryRequest,
  context: QueryContext,
): Promise<InlinedViews> {
  const own = descendants(query);
  const used = new Set(own.flatMap((node) => textsAt(node, "column_names")).map(foldName));
  const takesAll = own.some((node) => node.class === "STAR");
  const changed = request.changes && (await context.nameOf(splitName(request.changes.table)));
  const notices: string[] = [];
  const opened: (OpenedView | undefined)[] = [];
  for (const { reference, table } of named) {
    if (!table.metadata.view) {
      opened.push(undefined);
      continue;
    }
    dataOf(table);
    // A view has no versions of data, so a version is whatever `as_of` takes.
    const at: Point | undefined =
      reference.at?.unit === "VERSION"
        ? { kind: "text", text: literalText(reference.at.expression) ?? "" }
        : reference.at && pointOf(reference.at, context.clock);
    const view = await openView(table, { ...request, at }, context);
    opened.push(view);
    if (view.sources.some(({ name }) => name === changed)) {
      throw new LakehouseError(
        "UNSUPPORTED",
        `Changes cannot be read through the view ${table.name}. Ask for those of a table, or compare the view at two times with AT (TIMESTAMP => …).`,
      );
    }
    const isPast = at !== undefined || request.asOf !== undefined;
    if (isPast) notices.push(`${table.name} is a view: today's definition was run over its tables as they were then.`);
    for (const each of [view, ...view.nested]) {
      dataOf(each.table);
      const version = { schema: each.declared.metadata.currentSchema, named: isPast, sources: each.sources };
      notices.push(...(await admitted(each.declared, version, context.gate)).notices);
      const fields = each.table.metadata.currentSchema.fields.filter(
        ({ name }) => each !== view || takesAll || used.has(foldName(name)),
      );
      const masks = effectiveMasks(each.table.masks, fields);
      notices.push(...tableNotices(each.table, fields, masks));
    }
  }

  if (request.refuseRedacted) await requireUnredactedViews(query, named, opened, context);

  const replacements = named.map(({ reference, table }, index) => ({
    ...reference,
    parts: table.parts,
    unlisted: [],
    sql: opened[index]?.sql,
  }));
  const trees = await inline(query, replacements, context.analyzer, context.signal);
  const views = opened.filter((view) => view !== undefined);
  const above = new Map(
    views.flatMap((view, index) => descendants(trees[index] ?? {}).map((node) => [node, [view, ...view.nested]])),
  );
  const all = views.flatMap((view) => [view, ...view.nested]);
  const isFiltered = all.some(({ rowPolicy }) => rowPolicy);
  const hashes = all.some(({ declared, table }) =>
    [...declared.masks.keys()].some((id) => table.masks.get(id) === "hash"),
  );
  return {
    notices,
    variables: new Map<string, AttributeValue | Uint8Array>([
      ...all.flatMap(({ rowPolicy }) => [...(rowPolicy?.variables ?? [])]),
      ...(hashes && context.secret ? hashKeyVariables(context.secret) : []),
    ]),
    isFiltered,
    failure: isFiltered
      ? "An expression of the query, or of a view, failed on a value. Wrap yours in TRY(…) to get NULL instead."
      : undefined,
    wrote: (node) => above.has(node),
    govern: (scans) =>
      scans.map((scan) => {
        const over = above.get(scan.reference.node) ?? [];
        if (!over.some(({ table }) => table.policies.length)) return scan;
        const rowPolicy = scan.rowPolicy ?? (over.some((view) => view.rowPolicy) ? UNDER_A_FILTER : undefined);
        return { ...scan, table: { ...scan.table, restricted: true }, rowPolicy };
      }),
    named: (scans) => [
      ...scans.filter(({ reference }) => !above.has(reference.node)),
      ...views.map(({ table }) => ({ table, fields: columnsShown(table) })),
    ],
  };
}

function columnsShown({ metadata, masks }: GovernedTable): readonly Field[] {
  const { fields } = metadata.currentSchema;
  return withSqlNames(visibleFields(fields, effectiveMasks(masks, fields)));
}

/**
 * A table's masks are checked at its scan. A view has none, so the query is bound with a stand-in for each view, which shows
 * the columns that it needs. If that fails, all of them count.
 */
async function requireUnredactedViews(
  query: Node,
  named: readonly NamedTable[],
  opened: readonly (OpenedView | undefined)[],
  { analyzer, signal }: QueryContext,
): Promise<void> {
  if (!opened.some((view) => view && [view, ...view.nested].some(({ declared }) => declared.masks.size))) return;
  const copy = cloneNode(query);
  const scoped = scopedNodes(copy);
  rewriteReferences(
    scoped,
    tableReferences(scoped).map((each, index) => ({ ...each, parts: named[index]?.table.parts ?? [], unlisted: [] })),
  );
  const standIns = named.map(({ table }, index) => ({
    name: standInName(index),
    fields: columnsShown(opened[index]?.table ?? table),
  }));
  const { sql } = await printRewritten(copy, analyzer, signal);
  const binding = await analyzer.bind({ sql, standIns }, signal);
  for (const [index, { fields }] of standIns.entries()) {
    const needed = "failure" in binding ? undefined : binding.demands[index]?.columns;
    opened[index]?.requireDistinctValues(needed ?? new Set(fields.map(({ id }) => id)));
  }
}
