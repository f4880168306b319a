import { effectiveMasks, type Masks, maskedNames, visibleFields } from "../access/masks.js";
import type { Mask, ShownMask } from "../config/config.js";
import { aboutTable, hasCode, LakehouseError } from "../errors.js";
import { readParquetLayout } from "../file-formats/parquet/footer.js";
import { withSqlNames } from "../sql/column-types.js";
import { standInName } from "../sql/rewrite.js";
import { EVERY_ROW } from "../table/filter.js";
import type { TableName } from "../table/names.js";
import type { SourceVersion, TableMetadata, TableVersion } from "../table/table.js";
import { childrenOf, type Field, pathTo } from "../table/types.js";
import type { SessionContext } from "./context.js";
import { tableAtPoint } from "./contract-gate.js";
import { dataOf, type GovernedTable } from "./governed-table.js";
import { type History, historyOf } from "./history.js";
import { rowFilterOf } from "./policy-filters.js";
import { type Rights, rightsOf } from "./rights.js";
import { attributeOf, rowPolicyFor } from "./row-policy.js";
import { entryFor, versionWhen, type When } from "./versions.js";
import { openView, withInheritedMasks } from "./views/open-view.js";

export interface ColumnFacts {
  readonly name: string;
  /** DuckDB's name for the type. */
  readonly type: string;
  readonly description?: string;
  readonly mask?: ShownMask;
}

/** What one caller may know of a table at one point. */
export interface TableFacts {
  readonly format: TableMetadata["format"]["name"];
  readonly columns: readonly ColumnFacts[];
  /** The table's identifier fields. */
  readonly key: readonly string[];
  readonly snapshot?: string;
  /** Given only when it is exact and the caller may know it. */
  readonly rowCount?: number;
  /** ISO time of the snapshot's commit. */
  readonly updatedAt?: string;
  /** Such as `month(ordered_at)`. */
  readonly partitioning: readonly string[];
  readonly notices: readonly string[];
}

/** A table's fields as one caller sees them at one point. A field keeps its id through renames. */
export interface TableShape {
  readonly snapshot?: string;
  readonly fields: readonly Field[];
  /** A policy on columns binds the caller, so there may be more than these. */
  readonly partial: boolean;
  /** Masked fields that are not hidden, by id. */
  readonly masks: ReadonlyMap<number, Mask>;
}

/** A table as one caller sees it. */
export interface TableView extends TableName {
  /** The catalog's comment. */
  readonly description?: string;
  /** A policy binds the caller, or they may only describe it, so they get nothing that counts or sums up its rows. */
  readonly restricted: boolean;
  /** With nothing taken away, and so undefined when `restricted`. */
  readonly metadata?: TableMetadata;
  /** Reads from the metadata down to the footer of the newest data file, whatever a contract says. False if it has none. */
  probeFiles(when?: When): Promise<boolean>;
  /** Of the version that a query reads. A table that its contract refuses is described too. */
  facts(asOf?: string): Promise<TableFacts>;
  /** Of the version that a query reads. It costs no engine work, unless a contract must first say which that is. */
  shape(when?: When): Promise<TableShape>;
  history(): Promise<History>;
  readonly isView: boolean;
  /** What decides a view's rows, now or at that point. None for a table. */
  sources(when?: When): Promise<readonly SourceVersion[]>;
  /** Text that differs whenever the policies would give the caller other rows or columns. DENIED if they may read none. */
  accessTerms(): Promise<string>;
  rights(): Promise<Rights>;
}

export function viewOf(table: GovernedTable, context: SessionContext): TableView {
  return {
    name: table.name,
    parts: table.parts,
    description: table.metadata.comment,
    restricted: table.restricted,
    metadata: table.restricted ? undefined : table.metadata,
    probeFiles: (when = {}) => probeFiles(table, when, context),
    facts: (asOf) =>
      context.inTurn((own) => (table.metadata.view ? viewFacts : factsOf)(table, asOf, { ...context, ...own })),
    shape: async (when = {}) => shapeOf(await withInheritedMasks(table, when, context), when, context),
    isView: table.metadata.view !== undefined,
    sources: async (when = {}) => (table.metadata.view ? (await openView(table, when, context)).sources : []),
    history: () => historyOf(table),
    accessTerms: () => accessTermsOf(table, context),
    rights: async () => rightsOf(await withInheritedMasks(table, {}, context).catch(() => table), context),
  };
}

async function accessTermsOf(table: GovernedTable, { analyzer, caller, signal }: SessionContext): Promise<string> {
  dataOf(table);
  const terms: string[] = [];
  for (const policy of table.policies) {
    const filter = await rowFilterOf(policy, analyzer, signal);
    const values = filter?.attributes.map((name) => attributeOf(caller, name));
    terms.push(JSON.stringify([filter?.sql, values, policy.columns, policy.tags && [...table.masks]]));
  }
  return JSON.stringify([table.name, ...terms.sort()]);
}

async function shapeOf(table: GovernedTable, when: When, context: SessionContext): Promise<TableShape> {
  const asked = await versionWhen(table, when, context);
  const { snapshot, schema } = await context.gate.versionFor(tableAtPoint(table, asked));
  const masks = effectiveMasks(table.masks, schema.fields);
  const shown = new Map([...masks].filter(([, mask]) => mask !== "hide"));
  return {
    snapshot: snapshot?.id,
    fields: withSqlNames(visibleFields(schema.fields, masks)),
    masks: shown,
    partial: (table.metadata.view ? context.permissions : table).policies.some(
      ({ columns, tags }) => columns.length > 0 || tags !== undefined,
    ),
  };
}

/** One that cannot be read is still described, unless a policy on its tables might hide some of its columns. */
async function viewFacts(view: GovernedTable, asOf: string | undefined, context: SessionContext): Promise<TableFacts> {
  const opened = await openView(view, { asOf }, context).catch((error: unknown) => {
    const isUnreadable = hasCode(error, "UNSUPPORTED", "DENIED", "LIMIT_EXCEEDED");
    if (!isUnreadable || context.permissions.masksColumns) throw error;
    return error;
  });
  const facts = await factsOf(opened instanceof Error ? view : opened.table, asOf, context);
  if (opened instanceof Error)
    return { ...facts, notices: [...facts.notices, `Its rows cannot be read. ${opened.message}`] };
  const tables = new Set(opened.sources.flatMap(({ name, entry }) => (entry ? name : [])));
  const commits = opened.sources.flatMap(({ committedMs }) => committedMs ?? []);
  return {
    ...facts,
    updatedAt: commits.length ? new Date(Math.max(...commits)).toISOString() : undefined,
    notices: [...facts.notices, ...(tables.size ? [`This view reads ${[...tables].join(", ")}.`] : [])],
  };
}

async function factsOf(table: GovernedTable, asOf: string | undefined, context: SessionContext): Promise<TableFacts> {
  const asked = await versionWhen(table, { asOf }, context);
  const version = await context.gate.versionFor(tableAtPoint(table, asked));
  if (!table.metadata.view) {
    context.trail.snapshots.add(entryFor(table, version));
    await rowPolicyFor(table, [version], context);
  }
  const masks = effectiveMasks(table.masks, version.schema.fields);
  const fields = readableFields(table, visibleFields(version.schema.fields, masks));
  const types = await typeNames(fields, context);
  const masked = new Map(maskedNames(version.schema.fields, masks).map(({ name, mask }) => [name, mask]));
  const nameOf = (id: number): string | undefined =>
    pathTo(fields, id)
      ?.map(({ name }) => name)
      .join(".");
  const key = version.schema.identifierFieldIds.map(nameOf);
  const count = table.restricted ? {} : await context.admit(() => rowCount(table, version, context));

  return {
    format: table.metadata.format.name,
    columns: withSqlNames(fields).map((field, index): ColumnFacts => {
      const mask = masked.get(fields[index]?.name ?? "");
      const description = [field.doc, ...memberComments(field, field.name)].filter(Boolean).join("; ");
      return {
        name: field.name,
        type: types[index] ?? "",
        ...(description && { description }),
        ...(mask && { mask }),
      };
    }),
    key: key.every((name) => name !== undefined) ? key : [],
    snapshot: version.snapshot?.id,
    rowCount: count.rows,
    updatedAt: version.snapshot && new Date(version.snapshot.timestampMs).toISOString(),
    partitioning: table.metadata.partitioning.flatMap(({ sourceId, transform }) => {
      const source = nameOf(sourceId);
      if (!source) return [];
      return transform === "identity"
        ? source
        : transform.replace(/(?:\[(\d+)\])?$/, (_, n) => `(${n ? `${n}, ` : ""}${source})`);
    }),
    notices: [
      ...tableNotices(table, version.schema.fields, masks),
      ...(table.data ? [] : [`You may describe ${table.name}, but not read its rows.`]),
      ...(count.notice ? [count.notice] : []),
    ],
  };
}

export function readableFields(table: GovernedTable, fields: readonly Field[]): readonly Field[] {
  if (fields.length) return fields;
  throw table.policies.length
    ? new LakehouseError("DENIED", `${table.name} has no column that you may see.`)
    : new LakehouseError("UNSUPPORTED", `${table.name} has no columns.`);
}

/** Asked of DuckDB, so that a type reads the same here as in a query's result. */
async function typeNames(fields: readonly Field[], { analyzer, signal }: SessionContext): Promise<string[]> {
  const standIn = { name: standInName(0), fields };
  const binding = await analyzer.bind({ sql: `FROM ${standIn.name}`, standIns: [standIn] }, signal);
  if ("failure" in binding) throw new LakehouseError("UNSUPPORTED", `Its schema cannot be read: ${binding.failure}`);
  return binding.columns.map(({ type }) => type);
}

function memberComments(field: Field, path: string): string[] {
  return childrenOf(field.type).flatMap((member) => {
    const name = field.type.kind === "struct" ? `${path}.${member.name}` : path;
    return [...(member.doc ? [`${name}: ${member.doc}`] : []), ...memberComments(member, name)];
  });
}

async function rowCount(
  { name, metadata }: GovernedTable,
  version: TableVersion,
  { signal }: SessionContext,
): Promise<{ rows?: number; notice?: string }> {
  try {
    return { rows: (await aboutTable(name, () => metadata.statistics(version, signal))).rowCount };
  } catch (error) {
    if (!hasCode(error, "UNSUPPORTED")) throw error;
    return { notice: `Its rows cannot be read. ${error.message}` };
  }
}

async function probeFiles(table: GovernedTable, when: When, context: SessionContext): Promise<boolean> {
  if (table.refusal) dataOf(table);
  if (table.restricted) {
    throw new LakehouseError("DENIED", `The catalog lets this identity describe ${table.name}, but not read it.`);
  }
  if (table.metadata.view) {
    // A view that has outlived its tables says nothing about the catalog or the store.
    await openView(table, when, context).catch((error: unknown) => {
      throw hasCode(error, "DENIED", "LIMIT_EXCEEDED") ? new LakehouseError("UNSUPPORTED", error.message) : error;
    });
    return false;
  }
  const version = await versionWhen(table, when, context);
  return aboutTable(table.name, async () => {
    const { source, tasks } = await dataOf(table).planScan(version, EVERY_ROW, context.signal);
    const file = tasks.at(-1)?.file;
    if (!file) return false;
    // The footer may come from the cache, which proves nothing about today's keys.
    await source.files.read(file.path, { offset: 0, length: 4 });
    for (const local of await source.files.parquet(file, () => false, [0])) {
      await readParquetLayout(local.path).finally(local.release);
    }
    return true;
  });
}

const MASK_WORDS = { hash: "hashed", redact: "redacted to NULL", last4: "cut to its last four characters" };

/** What a caller must know to read these fields of the table rightly. Hidden columns go unmentioned. */
export function tableNotices(table: GovernedTable, fields: readonly Field[], masks: Masks): string[] {
  const notices: string[] = [];
  if (table.policies.some((policy) => policy.rows !== undefined)) {
    notices.push(
      `Rows of ${table.name} are filtered by policy, so counts and totals cover only those that you may see.`,
    );
  }
  const masked = maskedNames(fields, masks).map(({ name, mask }) => `${name} is ${MASK_WORDS[mask]}`);
  if (masked.length) notices.push(`Columns of ${table.name} are masked by policy: ${masked.join(", ")}.`);
  const visible = visibleFields(fields, masks);
  for (const [index, { name }] of withSqlNames(visible).entries()) {
    const own = visible[index]?.name;
    if (name !== own)
      notices.push(`Column "${own}" of ${table.name} is called "${name}" here, since SQL ignores letter case.`);
  }
  return notices;
}
