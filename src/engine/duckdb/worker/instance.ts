import {
  BIGINT,
  BLOB,
  BOOLEAN,
  blobValue,
  DOUBLE,
  type DuckDBConnection,
  DuckDBInstance,
  type DuckDBType,
  type DuckDBValue,
  LIST,
  listValue,
  VARCHAR,
} from "@duckdb/node-api";
import type { AttributeValue } from "../../../caller.js";
import { quoteName, quoteText } from "../../../sql/quote.js";
import type { Preamble, WorkerSettings } from "./protocol.js";

export interface Database {
  readonly connection: DuckDBConnection;
  close(): void;
}

export async function openDatabase(settings: WorkerSettings, options: Record<string, string> = {}): Promise<Database> {
  const instance = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
    allow_community_extensions: "false",
    allow_persistent_secrets: "false",
    memory_limit: `${settings.memoryBytes}B`,
    temp_directory: settings.spillPath,
    ...options,
  });
  const connection = await instance.connect();
  await connection.run(`SET errors_as_json = true; SET TimeZone = ${quoteText(settings.timeZone)};
    SET parquet_metadata_cache = true; SET Calendar = 'gregorian'; SET max_expression_depth = ${settings.maxDepth * 4}`);
  return {
    connection,
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

/** From here on the instance can open only `paths`, and no setting can change. */
export async function lock(connection: DuckDBConnection, paths: readonly string[]): Promise<void> {
  if (paths.length) await connection.run("SET allowed_paths = $1", [listValue([...paths])], [LIST(VARCHAR)]);
  await connection.run("SET enable_external_access = false; SET lock_configuration = true");
}

export async function runPreamble(connection: DuckDBConnection, preamble: Preamble): Promise<void> {
  for (const [name, value] of preamble.variables) {
    const [bound, type] = parameter(value);
    await connection.run(`SET VARIABLE ${quoteName(name)} = $1`, [bound], [type]);
  }
  const statements = [...(preamble.nowMs === undefined ? [] : stoppedClock(preamble.nowMs)), ...preamble.statements];
  if (statements.length) await connection.run(statements.join(";\n"));
}

/** For a preamble that ran in a transaction. Variables are not part of one. */
export async function undoPreamble(connection: DuckDBConnection, { variables }: Preamble): Promise<void> {
  await connection.run(
    ["ROLLBACK", ...[...variables.keys()].map((name) => `RESET VARIABLE ${quoteName(name)}`)].join(";"),
  );
}

/** Pruning folds `now()` into a constant, so the run must see the same instant or it could miss files. */
function stoppedClock(nowMs: number): string[] {
  const now = `make_timestamptz(${BigInt(Math.round(nowMs)) * 1000n})`;
  return Object.entries({
    now,
    get_current_timestamp: now,
    transaction_timestamp: now,
    today: `CAST(${now} AS DATE)`,
    current_date: `CAST(${now} AS DATE)`,
    get_current_time: `CAST(${now} AS TIMETZ)`,
    current_localtimestamp: `CAST(${now} AS TIMESTAMP)`,
    current_localtime: `CAST(CAST(${now} AS TIMESTAMP) AS TIME)`,
  }).map(([name, value]) => `CREATE TEMP MACRO ${quoteName(name)}() AS ${value}`);
}

function parameter(value: AttributeValue | Uint8Array): [DuckDBValue, DuckDBType] {
  if (value instanceof Uint8Array) return [blobValue(value), BLOB];
  if (typeof value === "string") return [value, VARCHAR];
  if (typeof value === "boolean") return [value, BOOLEAN];
  if (typeof value === "number") return Number.isSafeInteger(value) ? [BigInt(value), BIGINT] : [value, DOUBLE];
  const items = value.map(parameter);
  const type = items[0]?.[1];
  return type && items.every((item) => item[1] === type)
    ? [listValue(items.map((item) => item[0])), LIST(type)]
    : [listValue(value.map(String)), LIST(VARCHAR)];
}
