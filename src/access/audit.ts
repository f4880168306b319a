import type { Caller } from "../caller.js";
import { type ErrorCode, LakehouseError } from "../errors.js";
import { appendRecord } from "./json-lines.js";

/** Matches the API keys that `key create` makes, to keep them out of the log. */
const API_KEY = /lhk_[\w-]{43}/g;
/** Raised when a field is removed or changes its meaning, not when one is added. */
const FORMAT_VERSION = 1;
const MAX_ARGUMENT_CHARS = 16_000;
const MAX_ARGUMENTS = 16;
const MAX_NAME_CHARS = 100;
const MAX_ERROR_CHARS = 1000;

export interface AuditEntry {
  readonly startedAt: Date;
  readonly caller: Caller;
  /** The program that made the call, as it names itself. */
  readonly client?: string;
  readonly tool: string;
  /** As they arrived, valid or not. */
  readonly arguments: unknown;
  readonly tables: Iterable<string>;
  readonly columns?: Iterable<string>;
  readonly masked?: Iterable<string>;
  readonly snapshots: Iterable<string>;
  readonly policies: Iterable<string>;
  readonly outcome: "ok" | "CANCELLED" | ErrorCode;
  /** As the caller was told it. */
  readonly error?: string;
  readonly rows?: number;
  readonly found?: number;
  readonly bytes?: number;
  readonly durationMs: number;
}

/** Appends one JSON line, or throws UNAVAILABLE. */
export function appendAudit(path: string, entry: AuditEntry): void {
  try {
    appendRecord(path, recordOf(entry));
  } catch (cause) {
    throw new LakehouseError(
      "UNAVAILABLE",
      "The audit log cannot be written, so no call is answered. Ask the operator to check audit.path.",
      { cause },
    );
  }
}

function recordOf(entry: AuditEntry): object {
  const { token } = entry.caller;
  const scrub = (text: string) => (token ? text.replaceAll(token, "[token]") : text).replace(API_KEY, "[token]");
  const masked = [...(entry.masked ?? [])];
  return {
    version: FORMAT_VERSION,
    time: entry.startedAt.toISOString(),
    principal: entry.caller.principal ?? null,
    roles: entry.caller.roles,
    client: entry.client ? cut(scrub(entry.client), MAX_NAME_CHARS) : null,
    tool: entry.tool,
    arguments: boundedArguments(entry.arguments, scrub),
    tables: [...entry.tables],
    columns: [...(entry.columns ?? [])],
    masked: masked.length ? masked : undefined,
    snapshots: [...entry.snapshots],
    policies: [...entry.policies],
    outcome: entry.outcome,
    error: entry.error ? cut(scrub(entry.error), MAX_ERROR_CHARS) : null,
    rows: entry.rows ?? null,
    found: entry.found,
    bytes: entry.bytes ?? null,
    duration_ms: Math.round(entry.durationMs),
  };
}

/** Each argument has its own length limit, so that padding one cannot push another out of the record. */
function boundedArguments(args: unknown, scrub: (text: string) => string): unknown {
  const bounded = (value: unknown): unknown => {
    const text = typeof value === "string" ? value : jsonOf(value);
    const kept = cut(scrub(text ?? "[nested too deeply]"), MAX_ARGUMENT_CHARS);
    return kept === text ? value : kept;
  };
  if (typeof args !== "object" || args === null || Array.isArray(args)) return bounded(args ?? null);

  const entries = Object.entries(args);
  const kept = entries.slice(0, MAX_ARGUMENTS).map(([key, value]) => [cut(scrub(key), MAX_NAME_CHARS), bounded(value)]);
  if (entries.length > kept.length) kept.push(["…", `${entries.length - kept.length} more arguments`]);
  return Object.fromEntries(kept);
}

/** JSON.parse accepts deeper nesting than JSON.stringify can write, and such a call must still leave a record. */
function jsonOf(value: unknown): string | undefined {
  try {
    return JSON.stringify(value ?? null);
  } catch {
    return undefined;
  }
}

function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}… [${text.length} characters]` : text;
}
