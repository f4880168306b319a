import type { DuckDBConnection } from "@duckdb/node-api";
import { messageOf } from "../../../errors.js";

/**
 * Where no column has one of these names, DuckDB reads it as a fact about its own session: `user` is 'duckdb'. That is
 * a plausible wrong answer, and a row filter on a missing column `user` would pass every row.
 */
const SESSION_VALUES = ["user", "current_user", "session_user", "current_role", "current_schema", "current_catalog"];
const MARK = "__withdrawn_";

/** Shadows each with a macro over a table that is gone, so that it fails to bind just where DuckDB would use it. */
export async function withdrawSessionValues(connection: DuckDBConnection): Promise<void> {
  const statements = SESSION_VALUES.flatMap((name) => [
    `CREATE TEMP TABLE ${MARK}${name} (x VARCHAR)`,
    `CREATE TEMP MACRO "${name}"() AS (FROM ${MARK}${name})`,
    `DROP TABLE ${MARK}${name}`,
  ]);
  await connection.run(statements.join(";"));
}

/** The error that any other unknown column gives, if this one comes from a withdrawn name. */
export function asMissingColumn(error: unknown): unknown {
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
