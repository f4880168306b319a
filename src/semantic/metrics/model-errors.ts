import { hasCode, LakehouseError } from "../../errors.js";
import type { Entry } from "../model/model.js";

/**
 * An entry of the model that this caller cannot use. A mistake in the model and a column that the caller may not see look
 * the same from here, so the message, which names both, is only for the operator and for a lake's sole local user.
 */
export class ModelError extends Error {
  override readonly name = "ModelError";
}

/** A name that means nothing where it stands. Within the model that becomes a `ModelError`; in a request, the caller's mistake. */
export class UnknownNameError extends LakehouseError {
  constructor(
    readonly written: string,
    readonly advice: string,
  ) {
    super("INVALID_ARGUMENT", `There is no field "${written}".${advice}`);
  }
}

/** Resolves part of an entry, and reports any mistake in it with that entry's file and line. */
export async function resolveEntry<T>(
  kind: string,
  entry: Pick<Entry, "name" | "place" | "problem"> & { readonly requested?: boolean },
  resolve: () => Promise<T>,
): Promise<T> {
  if (entry.problem) throw new ModelError(entry.problem);
  if (entry.requested) return resolve();
  try {
    return await resolve();
  } catch (error) {
    const subject = `${entry.place}: ${kind} "${entry.name}"`;
    if (error instanceof UnknownNameError)
      throw new ModelError(`${subject} uses "${error.written}", which is not defined.${error.advice}`);
    if (!hasCode(error, "INVALID_ARGUMENT", "INVALID_SQL", "NOT_ALLOWED", "NOT_FOUND")) throw error;
    throw new ModelError(`${subject} cannot be used. ${error.message}`);
  }
}

export async function ifResolves<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof ModelError) return undefined;
    throw error;
  }
}

/** For a query that only informs the compiler. Undefined when it fails, since the metric's own query may still run. */
export async function ifRuns<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (hasCode(error, "LIMIT_EXCEEDED", "QUERY_FAILED", "INVALID_SQL")) return undefined;
    throw error;
  }
}

export function invalid(message: string): LakehouseError {
  return new LakehouseError("INVALID_ARGUMENT", message);
}
