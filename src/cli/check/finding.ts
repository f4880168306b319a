import { LakehouseError, messageOf } from "../../errors.js";

export type Area =
  | "config"
  | "catalog"
  | "storage"
  | "policies"
  | "coverage"
  | "models"
  | "wiki"
  | "queries"
  | "tests"
  | "contracts"
  | "audit";

/** One line of the report. A warning never changes the exit code. */
export interface Finding {
  readonly status: "ok" | "warning" | "failed";
  readonly message: string;
  /** What to do about it. */
  readonly fix?: string;
}

export type Findings = AsyncIterable<Finding>;

export const ok = (message: string): Finding => ({ status: "ok", message });
export const warning = (message: string, fix?: string): Finding => ({ status: "warning", message, fix });
export const failed = (message: string, fix: string): Finding => ({ status: "failed", message, fix });

export const counted = (count: number, one: string, many = `${one}s`): string => `${count} ${count === 1 ? one : many}`;

/** Gives the findings, and then the summary unless one of them is a failure. */
export async function* withSummary(findings: Findings | Iterable<Finding>, summary: () => string): Findings {
  let sound = true;
  for await (const finding of findings) {
    sound &&= finding.status !== "failed";
    yield finding;
  }
  if (sound) yield ok(summary());
}

/** An error's message with its innermost cause, such as a path or a refused connection. For the operator only. */
export function explained(error: unknown): string {
  let cause = error instanceof LakehouseError ? error.cause : undefined;
  for (let depth = 0; depth < 5 && cause instanceof Error && cause.cause !== undefined; depth++) cause = cause.cause;
  const detail = cause instanceof Error || typeof cause === "string" ? messageOf(cause) : "";
  return detail ? `${messageOf(error)} (${detail})` : messageOf(error);
}
