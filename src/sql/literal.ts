import type { DataType, Datum, Value } from "../table/types.js";
import { sqlType, withSqlNames } from "./column-types.js";
import { quoteName, quoteText } from "./quote.js";

/** SQL for exactly this value, of exactly this type. */
export function sqlLiteral(datum: Datum, type: DataType): string {
  return `CAST(${datum === null ? "NULL" : untyped(datum, type)} AS ${sqlType(type)})`;
}

function blobLiteral(bytes: Uint8Array): string {
  return `unhex('${Buffer.from(bytes).toString("hex")}')`;
}

function untyped(datum: NonNullable<Datum>, type: DataType): string {
  if (typeof datum !== "object" || datum instanceof Uint8Array) return primitive(datum, type);
  if (datum.kind === "map" && type.kind === "map") {
    const entries = datum.entries.map(([k, v]) => `${sqlLiteral(k, type.key.type)}: ${sqlLiteral(v, type.value.type)}`);
    return `MAP {${entries.join(", ")}}`;
  }
  if (datum.kind === "list" && type.kind === "list") {
    return `[${datum.values.map((value) => sqlLiteral(value, type.element.type)).join(", ")}]`;
  }
  if (datum.kind === "struct" && type.kind === "struct") {
    const members = withSqlNames(type.fields).map(
      (field, index) => `${quoteName(field.name)} := ${sqlLiteral(datum.values[index] ?? null, field.type)}`,
    );
    return `struct_pack(${members.join(", ")})`;
  }
  throw new TypeError(`a ${datum.kind} is no ${type.kind}`);
}

function primitive(value: Value, type: DataType): string {
  if (value instanceof Uint8Array) {
    const spatial = type.kind === "geometry" || type.kind === "geography";
    return spatial ? `st_geomfromwkb(${blobLiteral(value)})` : blobLiteral(value);
  }
  if (typeof value !== "bigint") return quoteText(Object.is(value, -0) ? "-0.0" : String(value));
  const integer = `CAST('${value}' AS BIGINT)`;
  switch (type.kind) {
    case "decimal":
      return quoteText(decimalText(value, type.scale));
    case "date":
      return `DATE '1970-01-01' + CAST('${value}' AS INTEGER)`;
    case "time":
      return `TIME '00:00:00' + to_microseconds(${integer})`;
    case "timestamp":
      return `make_timestamp(${integer})`;
    case "timestamptz":
      return `make_timestamptz(${integer})`;
    case "timestamp_ns":
      return `make_timestamp_ns(${integer})`;
    case "timestamptz_ns":
      return `CAST(make_timestamp_ns(${integer}) AS VARCHAR) || '+00'`;
    default:
      return `'${value}'`;
  }
}

export function decimalText(unscaled: bigint, scale: number): string {
  const digits = (unscaled < 0n ? -unscaled : unscaled).toString().padStart(scale + 1, "0");
  const point = digits.length - scale;
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, point)}${scale ? "." : ""}${digits.slice(point)}`;
}
