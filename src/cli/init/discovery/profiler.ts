import type { Json } from "../../../engine/engine.js";
import { hasCode } from "../../../errors.js";
import type { QueryRequest } from "../../../query/context.js";
import { isTooMuchToScan } from "../../../query/cost.js";
import { quoteName } from "../../../sql/quote.js";
import type { TableName } from "../../../table/names.js";
import { explained } from "../../check/finding.js";
import type { Operator } from "../../check/operator.js";

/** Of a reply that is read here and shown to nobody. */
const MAX_REPLY_BYTES = 128 * 2 ** 20;

export interface Profiler {
  readonly operator: Operator;
  note(sentence: string): void;
}

export const tableSql = ({ parts }: TableName): string => parts.map(quoteName).join(".");

export async function firstRow(request: QueryRequest, operator: Operator): Promise<readonly Json[]> {
  const query = { ...request, maxBytes: MAX_REPLY_BYTES };
  return (await operator.stepWithoutContracts(({ session }) => session.query(query))).rows[0] ?? [];
}

/** Undefined when a limit keeps the query from running. */
export const withinLimits = <T>(work: Promise<T>): Promise<T | undefined> =>
  work.catch((error: unknown) => {
    if (hasCode(error, "LIMIT_EXCEEDED", "TIMEOUT")) return undefined;
    throw error;
  });

/**
 * The one row of a query of counts. Undefined, with a note, when a limit keeps it from running. `instead` gives the counts
 * in another way when the limit is `limits.max-scan`.
 */
export async function countsOf(
  request: QueryRequest,
  subject: string,
  { operator, note }: Profiler,
  instead?: () => Promise<number[] | undefined>,
): Promise<number[] | undefined> {
  try {
    return (await firstRow(request, operator)).map(Number);
  } catch (error) {
    if (instead && isTooMuchToScan(error)) return instead();
    if (!hasCode(error, "LIMIT_EXCEEDED", "TIMEOUT")) throw error;
    const limit = error.code === "TIMEOUT" ? "It would pass limits.timeout." : explained(error);
    note(`Did not check ${subject}, and so left it out. ${limit}`);
    return undefined;
  }
}
