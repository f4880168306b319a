import { Field, Null, Schema } from "apache-arrow";
import { hasCode, LakehouseError } from "../../errors.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import type { QueryResult } from "../../query/result.js";
import type { Session } from "../../query/session.js";
import { labelsOf } from "../../query/stream.js";
import { type Parameter, parameterNames, withParameters } from "../../sql/parameters.js";
import { withFanOutCheck } from "../../tools/run-sql/fan-out/check.js";
import { BoundStatement, type Command, PreparedStatement, pack, Statement, Wrapper } from "./messages.js";
import { ipcMessages } from "./metadata.js";
import type { Signer } from "./tickets.js";

/** The SQL of a statement, or of a prepared one with its parameters' values. Undefined for any other command. */
export function sqlOf({ name, body }: Command, signer: Signer): string | undefined {
  if (name === "CommandStatementQuery") return Statement.decode(body).query ?? "";
  if (name !== "CommandPreparedStatementQuery") return undefined;
  const { bound } = BoundStatement.decode(signer.open("handle", Wrapper.decode(body).bytes));
  if (bound !== undefined) return bound;
  throw new LakehouseError(
    "INVALID_ARGUMENT",
    "The statement's parameters have no values. Bind them, with a client that takes the new handle from the reply.",
  );
}

/** The schema of a query's rows, with all that a caller must be told of them. It reads none of them. */
export async function schemaOf(sql: string, context: CallContext): Promise<Uint8Array | undefined> {
  const { session, limits } = context;
  const plan = () => session.query({ sql, dryRun: true });
  return schemaMessage(await withFanOutCheck(context, { sql }, limits.maxResultBytes, plan), session);
}

async function schemaMessage(result: QueryResult, session: Session): Promise<Uint8Array | undefined> {
  const shape = { ...labelsOf(result), types: result.columns.map(({ type }) => type) };
  return (await session.analyze((engine, signal) => engine.arrowSchemas([shape], signal)))[0];
}

/** A parameter's type is given as Null, since it takes a value of any. */
export async function prepare(sql: string, session: Session, signer: Signer): Promise<Uint8Array> {
  const names = await session.analyze((engine, signal) => parameterNames(sql, engine, signal));
  const planned = async () => {
    const nulls = names.map((name) => ({ name, sql: "NULL" }));
    const result = await session.query({ sql: names.length ? await bind(sql, nulls, session) : sql, dryRun: true });
    return schemaMessage(result, session);
  };
  // Some queries have no columns until their parameters have values.
  const schema = await planned().catch((error) =>
    names.length && hasCode(error, "INVALID_SQL", "INVALID_ARGUMENT", "NOT_ALLOWED")
      ? undefined
      : Promise.reject(error),
  );
  const handle = signer.sign("handle", BoundStatement.encode({ sql, bound: names.length ? undefined : sql }));
  const [parameters] = ipcMessages(new Schema(names.map((name) => new Field(name, new Null(), true))));
  return pack({
    name: "ActionCreatePreparedStatementResult",
    body: PreparedStatement.encode({ handle, schema, parameters }),
  });
}

/** A new handle, for the statement with the values in an IPC stream. */
export async function rebind(
  { body }: Command,
  values: Uint8Array,
  session: Session,
  signer: Signer,
): Promise<Uint8Array> {
  const { sql = "" } = BoundStatement.decode(signer.open("handle", Wrapper.decode(body).bytes));
  const parameters = await session.analyze((engine, signal) => engine.arrowParameters(values, signal));
  return signer.sign("handle", BoundStatement.encode({ sql, bound: await bind(sql, parameters, session) }));
}

const bind = (sql: string, parameters: readonly Parameter[], session: Session): Promise<string> =>
  session.analyze((engine, signal) => withParameters(sql, parameters, engine, signal));
