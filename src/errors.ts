export const ERROR_CODES = [
  "INVALID_ARGUMENT",
  "INVALID_SQL",
  "NOT_ALLOWED",
  "NOT_FOUND",
  "DENIED",
  "UNSUPPORTED",
  "CONTRACT_BLOCKED",
  "LIMIT_EXCEEDED",
  "TIMEOUT",
  "QUERY_FAILED",
  "UNAVAILABLE",
  "INTERNAL",
] as const;
export type ErrorCode = (typeof ERROR_CODES)[number];

/**
 * A failure that the caller is told about. The message says what happened and what to try, and holds nothing that the
 * caller may not see: file paths, credentials and other detail go in `cause`, which reaches only the server's log.
 */
export class LakehouseError extends Error {
  override readonly name = "LakehouseError";
  /** For code that must tell these apart from other failures with the same `code`. */
  readonly reason?: "out-of-memory" | "worker-stopped" | "not-iceberg";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions & Pick<LakehouseError, "reason">,
  ) {
    super(message, options);
    this.reason = options?.reason;
  }
}

export function hasCode(error: unknown, ...codes: readonly ErrorCode[]): error is LakehouseError {
  return error instanceof LakehouseError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Runs work on one table's metadata or files, and names the table in any error that the layers below raise. */
export async function aboutTable<T>(table: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!hasCode(error, "UNAVAILABLE", "UNSUPPORTED", "DENIED", "NOT_FOUND", "INVALID_ARGUMENT")) throw error;
    throw new LakehouseError(error.code, `${table}: ${error.message}`, { cause: error.cause, reason: error.reason });
  }
}
