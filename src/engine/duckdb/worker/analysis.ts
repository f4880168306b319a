import { type DuckDBConnection, type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import { messageOf } from "../../../errors.js";
import type { OutputColumn, ValueShape } from "../../../sql/analyzer.js";
import { quoteText } from "../../../sql/quote.js";
import { arrowSchemas } from "./export/arrow-stream.js";
import { lock, openDatabase, runPreamble, undoPreamble } from "./instance.js";
import type { Operations, WorkerSettings } from "./protocol.js";

/** These move filters down to the tables. Most others would fold a plan over empty tables away. */
const FILTER_MOVERS = [
  "expression_rewriter",
  "filter_pushdown",
  "filter_pullup",
  "cte_inlining",
  "cte_filter_pusher",
  "deliminator",
];
const PLANNING_OPTIMIZERS = [...FILTER_MOVERS, "unused_columns"];
/**
 * The serializer fails on a plan whose operators have stale types. Each of these ends with an optimizer that renews them.
 * The first may then swap a join's sides, which leaves them stale again. The second keeps columns that nothing uses.
 */
const SWAPPING_SIDES = [...PLANNING_OPTIMIZERS, "build_side_probe_side"];
const KEEPING_COLUMNS = [...FILTER_MOVERS, "aggregate_reuse"];

/**
 * The sets of optimizers to try in turn. A failure takes ten times as long as a plan, and a filter in a CTE, which most
 * metrics have, nearly always causes one. Such a query starts with the set that swaps sides, if it has no join.
 */
function attemptsFor(sql: string, tables: number): (readonly string[])[] {
  const swapsFirst =
    tables === 1 && sql.startsWith("WITH ") && sql.includes(" WHERE ") && !/\b(JOIN|ANY|EXISTS)\b/.test(sql);
  return swapsFirst
    ? [SWAPPING_SIDES, PLANNING_OPTIMIZERS, KEEPING_COLUMNS]
    : [PLANNING_OPTIMIZERS, SWAPPING_SIDES, KEEPING_COLUMNS];
}

/** Parses and binds in one long-lived instance that holds no data and can open no file. */
export async function openAnalysis(
  settings: WorkerSettings,
): Promise<Pick<Operations, "parse" | "print" | "tokenize" | "bind" | "arrowSchemas">> {
  const { connection } = await openDatabase(settings, { threads: "1" });
  const optimizers = (await connection.runAndReadAll("FROM duckdb_optimizers()")).getRows().map(([name]) => `${name}`);
  const enableOnly = (names: readonly string[]) =>
    connection.run(`SET disabled_optimizers = ${quoteText(optimizers.filter((name) => !names.includes(name)).join())}`);
  await enableOnly(PLANNING_OPTIMIZERS);
  await withdrawSessionValues(connection);
  // A plan in which a correlated subquery became a CTE cannot be serialized.
  await connection.run("SET delim_join_as_cte = false; SET allowed_configs = ['disabled_optimizers']");
  await lock(connection, []);

  const parse = await textFunction(connection, "json_serialize_sql($1::VARCHAR)");
  const print = await textFunction(connection, "json_deserialize_sql($1::JSON)");
  const serializePlan = await textFunction(
    connection,
    "json_serialize_plan($1::VARCHAR, optimize := true, skip_null := true)",
  );
  const planOf = async (sql: string, tables: number): Promise<string> => {
    let plan = "";
    for (const names of attemptsFor(sql, tables)) {
      if (names === PLANNING_OPTIMIZERS) plan = await serializePlan(sql);
      else {
        await enableOnly(names);
        plan = await serializePlan(sql).finally(() => enableOnly(PLANNING_OPTIMIZERS));
      }
      if (!plan.startsWith('{"error":true')) break;
    }
    return plan;
  };

  return {
    parse,
    arrowSchemas: (shapes) => arrowSchemas(connection, shapes),
    async print(treeJson) {
      const sql = await print(treeJson);
      return { sql, treeJson: await parse(sql) };
    },
    async tokenize(sql) {
      const tokens = await connection.runAndReadAll(`FROM sql_tokenize(${quoteText(sql)})`);
      return tokens
        .getRows()
        .filter(([, type]) => type !== "COMMENT")
        .map(([offset, , text]) => ({ offset: Number(offset), text: String(text) }));
    },
    async bind(job) {
      await connection.run("BEGIN");
      try {
        await runPreamble(connection, job);
        return {
          columns: await outputColumns(connection, job.sql),
          plan: await planOf(job.sql, job.statements.length),
        };
      } catch (error) {
        throw asMissingColumn(error);
      } finally {
        await undoPreamble(connection, job);
      }
    },
  };
}

/** Prepared once, since parsing the call takes as long as the call. */
async function textFunction(connection: DuckDBConnection, call: string): Promise<(text: string) => Promise<string>> {
  const statement = await connection.prepare(`SELECT ${call}`);
  return async (text) => {
    statement.bindVarchar(1, text);
    return String((await statement.run()).getChunk(0).getColumnVector(0).getItem(0));
  };
}

export async function outputColumns(connection: DuckDBConnection, sql: string): Promise<OutputColumn[]> {
  const statement = await connection.prepare(sql);
  const columns = Array.from({ length: statement.columnCount }, (_, index) => {
    const type = statement.columnType(index);
    return { name: statement.columnName(index), type: type.alias ?? type.toString(), shape: shapeOf(type) };
  });
  statement.destroySync();
  if (columns.every(({ type }) => /^[A-Z_ ]+(\(\d+,\d+\))?$/.test(type) && type !== "GEOMETRY")) return columns;
  // The binding spells nested types in its own way.
  const described = (await connection.runAndReadAll(`DESCRIBE FROM (${sql})`)).getRows();
  return columns.map((column, index) => ({ ...column, type: String(described[index]?.[1]) }));
}

function shapeOf(type: DuckDBType): ValueShape {
  switch (type.typeId) {
    case DuckDBTypeId.BOOLEAN:
      return { kind: "boolean" };
    case DuckDBTypeId.TINYINT:
    case DuckDBTypeId.SMALLINT:
    case DuckDBTypeId.INTEGER:
    case DuckDBTypeId.BIGINT:
    case DuckDBTypeId.HUGEINT:
    case DuckDBTypeId.UTINYINT:
    case DuckDBTypeId.USMALLINT:
    case DuckDBTypeId.UINTEGER:
    case DuckDBTypeId.UBIGINT:
    case DuckDBTypeId.UHUGEINT:
    case DuckDBTypeId.BIGNUM:
      return { kind: "integer" };
    case DuckDBTypeId.FLOAT:
    case DuckDBTypeId.DOUBLE:
      return { kind: "float" };
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY:
      return { kind: "list", element: shapeOf(type.valueType) };
    case DuckDBTypeId.STRUCT:
      return { kind: "struct", names: type.entryNames, members: type.entryTypes.map(shapeOf) };
    case DuckDBTypeId.MAP:
      return { kind: "map", key: shapeOf(type.keyType), value: shapeOf(type.valueType) };
    default:
      return { kind: "text" };
  }
}

/**
 * Where no column has one of these names, DuckDB reads it as a fact about its own session: `user` is 'duckdb'. That is
 * a plausible wrong answer, and a row filter on a missing column `user` would pass every row.
 */
const SESSION_VALUES = ["user", "current_user", "session_user", "current_role", "current_schema", "current_catalog"];
const MARK = "__withdrawn_";

/** Shadows each with a macro over a table that is gone, so that it fails to bind just where DuckDB would use it. */
async function withdrawSessionValues(connection: DuckDBConnection): Promise<void> {
  const statements = SESSION_VALUES.flatMap((name) => [
    `CREATE TEMP TABLE ${MARK}${name} (x VARCHAR)`,
    `CREATE TEMP MACRO "${name}"() AS (FROM ${MARK}${name})`,
    `DROP TABLE ${MARK}${name}`,
  ]);
  await connection.run(statements.join(";"));
}

/** The error that any other unknown column gives, if this one comes from a withdrawn name. */
function asMissingColumn(error: unknown): unknown {
  const name = new RegExp(`with name \\W*${MARK}(\\w+)`).exec(messageOf(error))?.[1];
  if (!name) return error;
  return new Error(
    JSON.stringify({
      exception_type: "Binder",
      exception_message: `Referenced column "${name}" not found in FROM clause`,
      error_subtype: "COLUMN_NOT_FOUND",
      name,
    }),
  );
}
