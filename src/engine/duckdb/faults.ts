import type { Limits } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import { tooDeep } from "../../sql/parse.js";
import { formatBytes } from "../../units.js";
import { escapeGlob } from "./scan/parquet-source.js";
import {
  BAD_PARAMETERS,
  DAMAGED_VECTOR,
  EXPORT_LIMIT,
  EXPORT_WRITE,
  type Fault,
  OUT_OF_MEMORY,
  PLAN_TOO_LARGE,
  SCAN_SETUP,
  SPILL_WRITE,
} from "./worker/protocol.js";

const MAX_MESSAGE_LENGTH = 1500;
const CALLERS_FAULTS = new Set([
  "Binder",
  "Catalog",
  "Conversion",
  "Decimal",
  "Divide by Zero",
  "Invalid Input",
  "Invalid type",
  "Mismatch Type",
  "Not implemented",
  "Out of Range",
  "Parser",
  "Syntax",
  "Constraint",
]);
/** The Parquet reader reports some damage as bad input, and without the file's name. */
const DAMAGE =
  /parquet file|TProtocol|thrift|decompress|page header|out of buffer|corrupt|dictionary (offset|page)|Invalid string encoding found|GZIP stream|ZSTD|snappy/i;
const DISK_FULL = /no space left|disk full|quota exceeded|max_temp_directory_size/i;
const TOO_DEEP = /^max expression depth/i;
/**
 * DuckDB prints an expression as it is after optimising, with ours inlined into the caller's and each variable replaced
 * by its value. The hash key is always an argument of `sha256`.
 */
const OUR_SQL = /sha256\(|__field\d|__visible|__row_key|\bfile_index\b/;

/** Whether the fault is about the caller's own SQL or the values that it met. */
export function isCallersFault(fault: Fault): boolean {
  return CALLERS_FAULTS.has(fault.type) && !TOO_DEEP.test(fault.message);
}

/** The error that a caller gets. Only a fault of the caller's own is quoted, and never one that names a file. */
export function errorFor(
  fault: Fault,
  limits: Limits,
  owners: ReadonlyMap<string, string> = new Map(),
): LakehouseError {
  const { type, message } = fault;
  const options = { cause: new Error(`${type}: ${message.replace(/sha256\(.*/s, "sha256(…)").slice(0, 4000)}`) };
  if (type === OUT_OF_MEMORY) {
    return new LakehouseError(
      "LIMIT_EXCEEDED",
      `The query needs more than limits.memory (${formatBytes(limits.memoryBytes)}). Filter or aggregate earlier, or select fewer columns.`,
      { reason: "out-of-memory" },
    );
  }
  if (type === PLAN_TOO_LARGE) {
    return new LakehouseError(
      "LIMIT_EXCEEDED",
      `Planning the SQL needs more than its part of limits.memory (${formatBytes(limits.memoryBytes)}). It is nested too deeply, or builds a huge constant.`,
      { reason: "out-of-memory" },
    );
  }
  if (type === DAMAGED_VECTOR) return new LakehouseError("UNAVAILABLE", message);
  if (type === EXPORT_LIMIT) return new LakehouseError("LIMIT_EXCEEDED", message);
  if (type === BAD_PARAMETERS) return new LakehouseError("INVALID_ARGUMENT", message);
  if (type === EXPORT_WRITE) {
    const why = message === "disk full" ? "The server's disk is full." : "The server's log has the cause.";
    return new LakehouseError("UNAVAILABLE", `The export could not be written. ${why}`, options);
  }
  if (TOO_DEEP.test(message)) return tooDeep();
  if (type === SPILL_WRITE || (type === "IO" && DISK_FULL.test(message))) {
    const why = DISK_FULL.test(message) ? "The server's disk is full" : "The server cannot write under cache.path";
    const advice = "Ask the operator to see to it, or filter or aggregate earlier.";
    return new LakehouseError("UNAVAILABLE", `${why}, so the query could not spill to disk. ${advice}`, options);
  }

  const named = [...owners].find(([path]) => message.includes(path) || message.includes(escapeGlob(path)))?.[1];
  // From its first quotation mark on, a message may be about a value, which can hold any word.
  const damaged = type !== "Conversion" && DAMAGE.test(message.replace(/["'].*/s, ""));
  const unreadable = damaged || ["IO", "Invalid", "Permission"].includes(type);
  if (named || (unreadable && owners.size)) {
    const tables = named ?? [...new Set(owners.values())].join(" or ");
    return new LakehouseError("UNAVAILABLE", `${tables}: A data or delete file is missing or damaged.`, options);
  }
  if (isCallersFault(fault)) return new LakehouseError("QUERY_FAILED", forCaller(message));
  const doing = type === SCAN_SETUP ? "set up the query's tables" : "run the query";
  return new LakehouseError("INTERNAL", `The engine failed to ${doing}. The server's log has the cause.`, options);
}

/** Without SQL of ours, and without advice to change a setting, which no caller can follow. */
function forCaller(message: string): string {
  if (message.startsWith("Division by zero")) {
    return "Division by zero. Write the divisor as nullif(divisor, 0) to get NULL instead.";
  }
  if (OUR_SQL.test(message)) return "An expression failed on a value. Wrap it in TRY(…) to get NULL instead.";
  const text = message.replace(/\.?(,? or SET |\s*Use "SET )\w+=.*/s, ".");
  return text.length > MAX_MESSAGE_LENGTH ? `${text.slice(0, MAX_MESSAGE_LENGTH)}…` : text;
}
