import { effectiveMasks, type Masks, visibleFields } from "../access/masks.js";
import { caseless } from "../access/rules.js";
import { aboutTable, hasCode, LakehouseError } from "../errors.js";
import { admitted, type GateDecision } from "../session/contract-gate.js";
import { dataOf, type GovernedTable, type TableData } from "../session/governed-table.js";
import { type RowPolicy, rowPolicyFor } from "../session/row-policy.js";
import { readableFields } from "../session/table-view.js";
import { entryFor, pinnedVersions, pointFrom, requireReadable, versionAt } from "../session/versions.js";
import { foldName } from "../sql/quote.js";
import type { ResolvedReference } from "../sql/rewrite.js";
import { type ScopedNode, type TableReference, tableReferences } from "../sql/scope.js";
import { literalText, textsAt } from "../sql/tree.js";
import { type Clock, parseInstant } from "../table/instant.js";
import { splitName } from "../table/names.js";
import type { Point, TableVersion } from "../table/table.js";
import { CHANGE, type Field, ROW_ID } from "../table/types.js";
import type { QueryContext, QueryRequest } from "./context.js";

const MAX_REFERENCES = 200;
const LOOKS_LIKE_FILE = /[/\\]|\.(parquet|csv|tsv|jsonl?|ndjson|avro|xlsx|txt|db|duckdb|sqlite|gz|zst|ya?ml)$/i;
const SYSTEM_NAME = /^(information_schema|pg_catalog|(duckdb|sqlite|pg|pragma)_\w+)$/i;

/** One authorised reference to a table in a query. */
export interface TableScan {
  readonly reference: ResolvedReference;
  readonly table: GovernedTable;
  readonly data: TableData;
  readonly version: TableVersion;
  /** When given, it reads the net changes from here to `version`. */
  readonly since?: TableVersion;
  /** On `version`, then on `since`. */
  readonly decisions: readonly GateDecision[];
  /** Settled for the version's schema. */
  readonly masks: Masks;
  readonly rowPolicy?: RowPolicy;
  /** The columns that the query can name. */
  readonly fields: readonly Field[];
}

export interface NamedTable {
  readonly reference: TableReference;
  readonly table: GovernedTable;
}

/** Resolves and authorises every table and view that a query names. */
export async function namedTables(
  placed: readonly ScopedNode[],
  request: QueryRequest,
  context: QueryContext,
): Promise<NamedTable[]> {
  const references = tableReferences(placed);
  if (references.length > MAX_REFERENCES) {
    throw new LakehouseError(
      "LIMIT_EXCEEDED",
      `The query mentions tables more than ${MAX_REFERENCES} times. Split it.`,
    );
  }
  const subjectName = request.changes?.table ?? request.subject;
  const subject = subjectName === undefined ? undefined : await context.table(splitName(subjectName));
  return inOrder(
    references.map(async (reference) => ({ reference, table: await tableFor(reference, subject, context) })),
  );
}

/** Chooses the version that each reference to a table reads, and finds what binds the caller there. */
export async function resolve(
  placed: readonly ScopedNode[],
  named: readonly NamedTable[],
  request: QueryRequest,
  context: QueryContext,
): Promise<TableScan[]> {
  const changed = request.changes && (await context.nameOf(splitName(request.changes.table)));
  const pinned = await pinnedVersions(request.snapshots ?? [], context);
  const names = new Set(placed.flatMap(({ node }) => textsAt(node, "column_names").slice(-1)).map(foldName));

  const chosenPoint = async (table: GovernedTable): Promise<Point | undefined> => {
    const [text, ...others] = pinned.get(table.name) ?? [];
    if (others.length && !named.some((each) => each.table.name === table.name && each.reference.at)) {
      throw new LakehouseError("INVALID_ARGUMENT", `snapshots has several entries for ${table.name}. Keep one.`);
    }
    if (text !== undefined) return { kind: "text", text };
    return request.asOf === undefined ? undefined : pointFrom(request.asOf, table, context);
  };

  const asked = [];
  for (const { reference, table } of named) {
    const data = dataOf(table);
    const point = reference.at ? pointOf(reference.at, context.clock) : await chosenPoint(table);
    const end = await versionAt(table, point, context);
    const from = table.name === changed && !reference.at ? request.changes?.since : undefined;
    const since =
      from === undefined ? undefined : await versionAt(table, await pointFrom(from, table, context), context);
    asked.push({ reference, table, data, end, since });
  }
  // All at once, since the contracts' time for the whole query is limited.
  const gated = await inOrder(
    asked.map(async (each) => {
      const decision = await admitted(each.table, each.end, context.gate);
      const earlier = each.since ? [await admitted(each.table, each.since, context.gate)] : [];
      return { ...each, version: decision.version, decisions: [decision, ...earlier] };
    }),
  );

  const scans: TableScan[] = [];
  for (const { table, version, since } of gated) {
    for (const each of since ? [since, version] : [version]) context.trail.snapshots.add(entryFor(table, each));
  }
  for (const { reference, table, data, version, since, decisions } of gated) {
    if (since) {
      await aboutTable(table.name, () => requireReadable(table, { snapshot: since.snapshot, schema: version.schema }));
    }
    const twin = scans.find(
      (each) => each.table.name === table.name && each.version.schema === version.schema && !each.since && !since,
    );
    const rowPolicy = twin ? twin.rowPolicy : await rowPolicyFor(table, since ? [version, since] : [version], context);
    const masks = effectiveMasks(table.masks, version.schema.fields);
    const own = readableFields(table, visibleFields(version.schema.fields, masks));
    const lineage = lineageFields(table).filter(
      ({ name }) => names.has(name) && !own.some((field) => foldName(field.name) === name),
    );
    const fields = [...(since ? [CHANGE] : []), ...own, ...lineage];
    const unlisted = lineage.map(({ name }) => name);
    scans.push({
      reference: { ...reference, parts: table.parts, unlisted },
      table,
      data,
      version,
      since,
      decisions,
      masks,
      rowPolicy,
      fields,
    });
  }
  return scans;
}

export function pointOf({ unit, expression }: NonNullable<TableReference["at"]>, clock: Clock): Point {
  const text = literalText(expression) ?? "";
  if (unit === "VERSION") return { kind: "version", text };
  const ms = unit === "TIMESTAMP" ? parseInstant(text, clock, "start") : undefined;
  if (ms !== undefined) return { kind: "time", ms };
  throw new LakehouseError(
    "INVALID_SQL",
    `AT (${unit} => ${text.slice(0, 100)}) is no point in time. Write AT (TIMESTAMP => '2026-03-01 12:00') or AT (VERSION => 123).`,
  );
}

/** Gaps in row ids would count the rows that a filter hides, and a row's last update may be of a masked value. */
function lineageFields({ metadata, policies }: GovernedTable): Field[] {
  if (policies.some(({ rows }) => rows !== undefined)) return [];
  return metadata.metadataColumns.filter((column) => !policies.length || column === ROW_ID);
}

async function tableFor(
  { path }: TableReference,
  subject: GovernedTable | undefined,
  context: QueryContext,
): Promise<GovernedTable> {
  if (subject && path.length === 1 && caseless(path[0] ?? "") === caseless(subject.parts.at(-1) ?? "")) return subject;
  try {
    return await context.table(path);
  } catch (error) {
    if (!hasCode(error, "NOT_FOUND")) throw error;
    if (path.some((part) => SYSTEM_NAME.test(part))) {
      throw new LakehouseError(
        "NOT_ALLOWED",
        "The engine's own catalog is not available. Use list-tables and describe.",
      );
    }
    if (!LOOKS_LIKE_FILE.test(path.join("."))) throw error;
    throw new LakehouseError(
      "NOT_ALLOWED",
      "A query cannot read files. It reads the lake's tables by name: see list-tables.",
    );
  }
}

/** Like `Promise.all`, but the error is that of the first to fail in the list, whichever failed first in time. */
export async function inOrder<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  return (await Promise.allSettled(promises)).map((outcome) => {
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  });
}
