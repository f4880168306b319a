import { LakehouseError } from "../../../errors.js";
import { sqlType, withSqlNames } from "../../../sql/column-types.js";
import { quoteName, quoteText } from "../../../sql/quote.js";
import { type Filter, predicatesIn } from "../../../table/filter.js";
import { deleteFilesOf, type ScanTask } from "../../../table/scan-task.js";
import { CHANGE, type Field, LAST_UPDATED, pathTo, ROW_ID } from "../../../table/types.js";
import type { Isolation, Relation } from "../../engine.js";
import type { QueryJob, VectorTable } from "../worker/protocol.js";
import { dataGroups, dataRows, ROW_KEY, repeatedRows } from "./data-rows.js";
import { equalityKeyColumns, planEqualityDeletes } from "./equality-deletes.js";
import { filterSql } from "./filter-sql.js";
import type { LocalFiles } from "./local-files.js";
import { masked } from "./masks.js";
import { escapeGlob } from "./parquet-source.js";
import { positionDeleteKeys } from "./position-deletes.js";

/** A row filter's columns stand beside these under their own names. */
const OUR_COLUMN = /^(__(field\d+|key\d+|row_key|visible)|d?__(partition|sequence))$/i;

export interface RelationSql {
  readonly sql: string;
  readonly vectorTables: readonly VectorTable[];
  /** Some rows of the table are hidden from the query. */
  readonly barrier: boolean;
  /** The table that `sql` reads, and how it is filled. */
  readonly copy?: QueryJob["copies"][number];
}

/** The SELECT behind one table reference: files, then deletes, the row filter, masks and the isolation. */
export async function relationSql(relation: Relation, local: LocalFiles): Promise<RelationSql> {
  const rows = await isolatedRows(relation, local);
  const { rollup, tasks, summary, table } = relation;
  if (!rollup) return rows;
  const paths = rollup.files.map((path) => quoteText(escapeGlob(local.include(path, table))));
  const kept = `SELECT ${rollup.stored.join(", ")} FROM read_parquet([${paths.join(", ")}], hive_partitioning = false)`;
  const select = (from: string) => `SELECT ${rollup.shown.join(", ")} FROM (${from})`;
  if (!tasks.length && !summary?.length) return { sql: select(kept), vectorTables: [], barrier: false };
  return { ...rows, sql: select(`${kept} UNION ALL ${rollup.over(rows.sql)}`) };
}

async function isolatedRows(relation: Relation, local: LocalFiles): Promise<RelationSql> {
  const rows = await rowsOrChanges(relation, local);
  if (relation.isolation !== "copy") return rows;
  const fields = withSqlNames(relation.fields);
  const kept = fields.filter(({ id }) => relation.columns.has(id));
  const name = `${relation.standIn}_copy`;
  const columns = kept.map((field) => quoteName(field.name)).join(", ") || "true AS __row";
  const values = fields.map((field) =>
    kept.includes(field) ? quoteName(field.name) : `CAST(NULL AS ${sqlType(field.type)}) AS ${quoteName(field.name)}`,
  );
  return {
    ...rows,
    sql: `SELECT ${values.join(", ")} FROM ${name}`,
    copy: {
      name,
      sql: `SELECT ${columns} FROM (${rows.sql})${relation.rowLimit === undefined ? "" : ` LIMIT ${relation.rowLimit}`}`,
    },
  };
}

async function rowsOrChanges(relation: Relation, local: LocalFiles): Promise<RelationSql> {
  const rowsOf = async (tasks: readonly ScanTask[], vectorTable: string) =>
    visibleRows(relation, tasks.length ? await storedRows(relation, tasks, local, vectorTable) : undefined);
  const after = await rowsOf(relation.tasks, `${relation.standIn}_vectors`);
  if (relation.summary?.length) {
    const repeated = repeatedRows(relation.summary, fieldsToRead(relation));
    const { sql } = visibleRows(relation, { sql: repeated, joins: [], conditions: [], vectorTables: [] });
    return { ...after, sql: relation.tasks.length ? `(${after.sql}) UNION ALL (${sql})` : sql };
  }
  if (!relation.tasksBefore) return after;
  const before = await rowsOf(relation.tasksBefore, `${relation.standIn}_vectors_before`);
  const bothEnds = relation.tasks.length > 0 && relation.tasksBefore.length > 0;
  return {
    sql: netChanges(before.sql, after.sql, outputFields(relation), bothEnds),
    vectorTables: [...before.vectorTables, ...after.vectorTables],
    barrier: before.barrier || after.barrier,
  };
}

/** Rows are compared as bags: one that is there twice before and once after is one delete. */
function netChanges(before: string, after: string, fields: readonly Field[], bothEnds: boolean): string {
  // Renamed, so that a column of the table's cannot be taken for one of ours.
  const names = fields.map(columnOf).join(", ");
  const signed = `FROM (SELECT 1, * FROM (${after}) UNION ALL SELECT -1, * FROM (${before})) AS signed(__sign, ${names})`;
  const net = `SELECT sign(sum(__sign)) AS __sign, unnest(range(CAST(abs(sum(__sign)) AS BIGINT))) AS __copy, ${names}
    ${signed} GROUP BY ${names}`;
  const named = fields.map((field) => `${columnOf(field)} AS ${quoteName(field.name)}`).join(", ");
  return `SELECT CASE WHEN __sign > 0 THEN 'insert' ELSE 'delete' END AS ${CHANGE.name}, ${named}
    FROM (${bothEnds ? net : signed})`;
}

function outputFields(relation: Relation): readonly Field[] {
  return withSqlNames(relation.fields).filter((field) => field.id !== CHANGE.id);
}

const storedFields = ({ version }: Relation): Field[] => [...version.schema.fields, ROW_ID, LAST_UPDATED];

function neededFields(relation: Relation): Field[] {
  return storedFields(relation).filter(({ id }) => relation.columns.has(id) && relation.masks.get(id) !== "redact");
}

/** The top-level fields that the query and its filters read, by the name that each gets. */
function fieldsToRead(relation: Relation): Map<string, Field> {
  const stored = storedFields(relation);
  const filtered = predicatesIn(relation.filter).flatMap(({ fieldId }) => pathTo(stored, fieldId)?.[0] ?? []);
  const fields = new Map([...neededFields(relation), ...filtered].map((field) => [columnOf(field), field]));
  for (const field of relation.rowCondition?.fields ?? []) {
    if (OUR_COLUMN.test(field.name))
      throw new LakehouseError("DENIED", "Its row filter reads a column with a reserved name.");
    fields.set(field.name, field);
  }
  return fields;
}

/** Every row of some files, with the joins and conditions that take out the deleted ones. */
interface StoredRows extends Pick<RelationSql, "sql" | "vectorTables"> {
  readonly joins: readonly string[];
  readonly conditions: readonly string[];
}

async function storedRows(
  relation: Relation,
  tasks: readonly ScanTask[],
  local: LocalFiles,
  vectorTable: string,
): Promise<StoredRows> {
  const deletes = deleteFilesOf(tasks);
  const equalities = deletes.filter((file) => file.kind === "equality");
  const positions = deletes.filter((file) => file.kind === "positions");
  const fields = fieldsToRead(relation);
  const columnIds = new Set([...[...fields.values()].map(({ id }) => id), ...equalityKeyColumns(equalities, relation)]);
  const taskOf = new Map(tasks.map((task) => [task.file, task]));
  const [data, positionFiles, equalityFiles] = await Promise.all([
    local.open(relation, [...taskOf.keys()], {
      columnIds,
      mapping: relation.source.nameMapping ?? [],
      rowGroupsOf: (file) => taskOf.get(file)?.rowGroups,
    }),
    local.open(relation, positions),
    local.open(relation, equalities),
  ]);
  const groups = dataGroups(data, relation.rowCondition !== undefined || relation.keepsOrder === true);
  const inOrder = [...new Set(groups.flat().map(({ file }) => file))];
  const numbered = inOrder.flatMap((file) => taskOf.get(file) ?? []);

  const vectors = await readVectors(relation, numbered, local);
  const equality = planEqualityDeletes(equalityFiles, relation);
  const deletedKeys = [
    ...(positions.length ? [positionDeleteKeys(numbered, positionFiles)] : []),
    ...(vectors.length ? [`FROM ${vectorTable}`] : []),
  ];
  const fileNumbers = deletedKeys.length ? new Map(inOrder.map((file, number) => [file, number])) : undefined;
  const columns = { fields: new Map([...fields, ...equality.fields]), perFile: equality.perFile };
  return {
    sql: dataRows(groups, { ...columns, fileNumbers }, relation.source.nameMapping),
    joins: equality.joins,
    conditions: [
      ...(deletedKeys.length ? [`${ROW_KEY} NOT IN (${deletedKeys.join(" UNION ALL ")})`] : []),
      ...equality.conditions,
    ],
    vectorTables: vectors.length ? [{ name: vectorTable, owner: relation.table, vectors }] : [],
  };
}

function visibleRows(relation: Relation, rows: StoredRows | undefined): RelationSql {
  const { masks, rowCondition, derivedFilter } = relation;
  const needed = neededFields(relation);
  const selectList = (value: (field: Field) => string | undefined): string =>
    outputFields(relation)
      .map(({ id, name, type }) => {
        const field = needed.find((candidate) => candidate.id === id);
        const sql = (field && value(field)) ?? "NULL";
        // The rows' own columns have been cast already, and DuckDB's parser is slow.
        const typed = field && sql === columnOf(field) && sqlType(field.type) === sqlType(type);
        return `${typed ? sql : `CAST(${sql} AS ${sqlType(type)})`} AS ${quoteName(name)}`;
      })
      .join(", ");
  if (!rows)
    return { sql: `SELECT ${selectList(() => undefined)} WHERE false`, vectorTables: [], barrier: !!rowCondition };

  const value = (field: Field): string => masked(columnOf(field), field, masks);
  const meeting = (filter: Filter) => filterSql(filter, storedFields(relation), columnOf);
  const derived = derivedFilter ? meeting(derivedFilter) : "true";
  // A filter that fails on a row would print that row's value, so there it counts as not met.
  const conditions = [...rows.conditions, ...(rowCondition ? [`TRY(${rowCondition.sql})`] : [])];
  if (!conditions.length) {
    const sql = `SELECT ${selectList(value)} FROM (${rows.sql})${derivedFilter ? ` WHERE ${derived}` : ""}`;
    return { sql, vectorTables: [], barrier: false };
  }

  const source = `(${rows.sql}) AS ${quoteName(relation.parts.at(-1) ?? "")} ${rows.joins.join(" ")}`;
  const visible = `FROM (SELECT *, ${conditions.join(" AND ")} AS __visible FROM ${source}) WHERE __visible`;
  // Both ways of isolating end pushdown, so the query's simple filters are repeated inside. That also makes the rows
  // that come out the same whichever files those filters pruned.
  const wanted = (): string => `${visible} AND ${meeting(relation.filter)}`;
  const select: Record<Isolation, () => string> = {
    none: () => `SELECT ${selectList(value)} ${visible}${derivedFilter ? ` AND ${derived}` : ""}`,
    // DuckDB may run the caller's expressions before ours, and an error would then print a hidden row. OFFSET 0 keeps
    // those expressions out, and CASE leaves nothing to print if one gets in.
    barrier: () =>
      `SELECT ${selectList((field) => `CASE WHEN __visible THEN ${value(field)} END`)} ${wanted()} OFFSET 0`,
    copy: () => `SELECT ${selectList(value)} ${wanted()}`,
  };
  return { sql: select[relation.isolation](), vectorTables: rows.vectorTables, barrier: true };
}

const columnOf = (field: Field): string => `__field${field.id}`;

function readVectors(
  relation: Relation,
  tasks: readonly ScanTask[],
  local: LocalFiles,
): Promise<VectorTable["vectors"]> {
  const vectors = tasks.flatMap(({ deletes }, file) =>
    deletes.filter((vector) => vector.kind === "vector").map((vector) => ({ file, vector })),
  );
  return local.each(vectors, async ({ file, vector }) => ({
    file,
    count: vector.recordCount,
    blob: vector.inline ?? (await relation.source.files.read(vector.path, vector.range)),
  }));
}
