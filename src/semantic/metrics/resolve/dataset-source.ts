import { hasCode, LakehouseError } from "../../../errors.js";
import type { Session } from "../../../query/session.js";
import type { TableShape, TableView } from "../../../session/table-view.js";
import type { When } from "../../../session/versions.js";
import type { parseQuery } from "../../../sql/parse.js";
import { SqlError } from "../../../sql/position.js";
import { quoteText } from "../../../sql/quote.js";
import { joinName } from "../../../table/names.js";
import type { Field } from "../../../table/types.js";
import { type Dataset, isQuery } from "../../model/model.js";
import { ModelError, resolveEntry } from "../model-errors.js";
import { sqlName, sqlPath } from "../sql-text.js";
import { type Identifier, namesIn, queryTemplate, render, type Template } from "../template.js";

/** A dataset's rows as one caller sees them today. */
export interface DatasetSource {
  readonly dataset: Dataset;
  readonly tables: readonly TableView[];
  /** A query's columns have only names, and DuckDB's names for their types. */
  readonly columns: readonly (Field | { readonly name: string; readonly type: string })[];
  readonly masks: TableShape["masks"];
  /** It may have columns that the caller cannot see. */
  readonly partial: boolean;
  /** SQL that can follow FROM, given the same for each table. */
  sql(tableSql: (table: TableView) => string): string;
}

export function openSource(dataset: Dataset, session: Session): Promise<DatasetSource> {
  return resolveEntry("dataset", dataset, () =>
    (isQuery(dataset.source) ? querySource : tableSource)(dataset, session),
  ).catch((error: unknown) => {
    if (!hasCode(error, "DENIED", "UNSUPPORTED")) throw error;
    throw new ModelError(`${dataset.place}: dataset "${dataset.name}" cannot be used. ${error.message}`);
  });
}

/** A bare name in a model must mean one table for everyone, or a metric's meaning would depend on who asks. */
async function sharedTable(name: string, session: Session): Promise<TableView> {
  const table = await session.table(name);
  if (await session.find(name, { shared: true })) return table;
  throw new LakehouseError("INVALID_ARGUMENT", `More than one table is called ${name}. Write its name in full.`);
}

async function tableSource(dataset: Dataset, session: Session): Promise<DatasetSource> {
  const table = await sharedTable(dataset.source, session);
  const { fields, masks, partial } = await table.shape();
  return { dataset, tables: [table], columns: fields, masks, partial, sql: (tableSql) => tableSql(table) };
}

async function querySource(dataset: Dataset, session: Session): Promise<DatasetSource> {
  const { template, tables, columns } = await inspectQuery(dataset.source, session);
  const sql: DatasetSource["sql"] = (tableSql) =>
    `(${render(template, (name) => {
      const table = tables.get(name);
      return table ? tableSql(table) : sqlPath(name.path);
    })})`;
  const shapes = await Promise.all([...tables.values()].map((table) => table.shape()));
  return {
    dataset,
    tables: [...tables.values()],
    columns,
    masks: new Map(),
    partial: shapes.some(({ partial }) => partial),
    sql,
  };
}

/** The tables that a query of the model's names, each of which the caller must be able to see. */
export async function queryTables(
  sql: string,
  session: Session,
  parse?: typeof parseQuery,
): Promise<{ template: Template; tables: Map<Identifier, TableView> }> {
  const template = await queryTemplate(sql, session, parse);
  const tables = new Map<Identifier, TableView>();
  for (const name of namesIn(template)) tables.set(name, await sharedTable(joinName(name.path), session));
  return { template, tables };
}

/** Binds a query as the caller without reading a row. It fails if the query needs anything that the caller may not see. */
async function inspectQuery(sql: string, session: Session) {
  const { template, tables } = await queryTables(sql, session);
  const text = render(template, ({ path }) => sqlPath(path));
  const { columns } = await session
    .query({ sql: `FROM (${text}) WHERE false`, dryRun: true })
    .catch((error: unknown) => {
      throw error instanceof SqlError ? error.withoutPosition() : error;
    });
  return { template, tables, columns };
}

/** How a query reads a table at a point in its history, and the snapshots that it reads. */
export interface TableAt {
  readonly sql: string;
  /** As entries of a result's `snapshots`. Given only where the point is written into the SQL. */
  readonly snapshots: readonly string[];
}

/**
 * The model uses today's column names. At an earlier point, columns are matched by field id and given those names, so
 * a rename since then neither breaks a metric nor swaps in another column. `explicit` writes the point into the SQL.
 */
export async function tableAt(table: TableView, when: When, explicit: boolean): Promise<TableAt> {
  const today = await table.shape();
  let then = await table.shape(when);
  let sql = sqlPath(table.parts);
  let snapshots: string[] = [];
  if (explicit && table.isView) {
    if (when.asOf === undefined || when.snapshots?.length) {
      throw new LakehouseError(
        "INVALID_ARGUMENT",
        `${table.name} is a view, whose tables cannot be pinned one by one here. Give snapshots to the query itself, or use as_of.`,
      );
    }
    sql += ` AT (VERSION => ${quoteText(when.asOf)})`;
    snapshots = (await table.sources(when)).flatMap(({ entry }) => entry ?? []);
  } else if (explicit) {
    if (!then.snapshot) throw new LakehouseError("NOT_FOUND", `${table.name} had no snapshot at ${when.asOf}.`);
    sql += ` AT (VERSION => ${then.snapshot})`;
    snapshots = [`${table.name}@${then.snapshot}`];
    then = await table.shape({ asOf: then.snapshot });
  }
  const todaysName = new Map(today.fields.map(({ id, name }) => [id, name]));
  if (then.fields.every(({ id, name }) => todaysName.get(id) === name)) {
    return { sql: explicit ? `(FROM ${sql})` : sql, snapshots };
  }
  const columns = then.fields.flatMap(({ id, name }) => {
    const now = todaysName.get(id);
    return now === undefined ? [] : now === name ? sqlName(name) : `${sqlName(name)} AS ${sqlName(now)}`;
  });
  return { sql: `(SELECT ${columns.join(", ") || "NULL"} FROM ${sql})`, snapshots };
}
