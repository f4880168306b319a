import { type Data, DataType, Precision, tableFromIPC, util, Vector } from "apache-arrow";
import { sqlLiteral } from "../../../sql/literal.js";
import type { Parameter } from "../../../sql/parameters.js";
import { quoteText } from "../../../sql/quote.js";
import { floorDivide } from "../../../table/calendar.js";
import { raise } from "./fault.js";
import { BAD_PARAMETERS } from "./protocol.js";

/** By Arrow's TimeUnit. */
const NANOS = [1_000_000_000n, 1_000_000n, 1000n, 1n];
const MILLIS_PER_DAY = 86_400_000n;

class Unusable extends Error {}

/** The one row of an IPC stream, as SQL for exactly its values. A client wrote the bytes, so only a worker reads them. */
export function parametersIn(stream: Uint8Array): Parameter[] {
  try {
    const table = tableFromIPC(stream);
    if (table.numCols && table.numRows !== 1) {
      throw new Unusable(`A query takes one row of parameters, and this has ${table.numRows}. Run it once for each.`);
    }
    const batch = table.batches.find(({ numRows }) => numRows > 0);
    return (batch?.data.children ?? []).map((data, index) => ({
      name: table.schema.fields[index]?.name ?? "",
      sql: literalAt(data, 0),
    }));
  } catch (error) {
    return raise(
      BAD_PARAMETERS,
      error instanceof Unusable ? error.message : "The parameters are not valid Arrow data.",
    );
  }
}

/** Text and whole numbers stay untyped, so that they fit a date or a narrow integer as they would in written SQL. */
function literalAt(data: Data, row: number): string {
  const { type, values } = data;
  const vector = new Vector([data]);
  if (DataType.isNull(type) || !vector.isValid(row)) return "NULL";
  if (DataType.isDictionary(type)) return literalOf(data.dictionary?.slice(Number(values[row])));
  // The library's own getters round times to a double of milliseconds.
  if (DataType.isDate(type)) {
    const days = typeof values[row] === "bigint" ? floorDivide(values[row], MILLIS_PER_DAY) : BigInt(values[row]);
    return sqlLiteral(days, { kind: "date" });
  }
  if (DataType.isTimestamp(type) || DataType.isTime(type) || DataType.isDuration(type)) {
    const nanos = BigInt(values[row]) * (NANOS[type.unit] ?? 1n);
    const zone = DataType.isTimestamp(type) && type.timezone ? "tz" : "";
    if (nanos % 1000n === 0n) {
      if (DataType.isDuration(type)) return `to_microseconds(${nanos / 1000n})`;
      return sqlLiteral(nanos / 1000n, { kind: DataType.isTime(type) ? "time" : `timestamp${zone}` });
    }
    if (DataType.isTimestamp(type)) return sqlLiteral(nanos, { kind: `timestamp${zone}_ns` });
    throw new Unusable("A time or duration is finer than a microsecond.");
  }
  const value: unknown = vector.get(row);
  if (DataType.isInt(type) || DataType.isBool(type)) return String(value);
  if (typeof value === "string") return quoteText(value);
  if (DataType.isFloat(type)) {
    return sqlLiteral(Number(value), { kind: type.precision === Precision.DOUBLE ? "double" : "float" });
  }
  if (DataType.isDecimal(type) && type.precision <= 38 && type.scale >= 0) {
    const { precision, scale } = type;
    return sqlLiteral(BigInt(util.bigNumToString(vector.get(row))), { kind: "decimal", precision, scale });
  }
  if (value instanceof Uint8Array) return sqlLiteral(value, { kind: "binary" });
  if (value instanceof Vector) {
    return `[${Array.from({ length: value.length }, (_, item) => literalOf(value.slice(item))).join(", ")}]`;
  }
  throw new Unusable("A parameter must be a number, text, bytes, a boolean, a date, a time, or a list of them.");
}

function literalOf(first: Vector | undefined): string {
  const data = first?.data.find(({ length }) => length > 0);
  if (!data) throw new RangeError("a value is missing");
  return literalAt(data, 0);
}
