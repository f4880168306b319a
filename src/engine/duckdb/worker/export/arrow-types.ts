import { type DuckDBType, DuckDBTypeId as Id } from "@duckdb/node-api";
import * as arrow from "apache-arrow";
import { type Copy, intervals, sameBytes, uuids, widened } from "./arrow-values.js";

/** How a type of fixed width goes from DuckDB to Arrow. */
export interface FixedWidth {
  readonly type: arrow.DataType;
  /** Bytes of one value in DuckDB, and in Arrow. */
  readonly from: number;
  readonly to: number;
  readonly copy: Copy;
  /** The name of one of Arrow's canonical extension types. */
  readonly extension?: string;
}

const same = (type: arrow.DataType, width: number): FixedWidth => ({
  type,
  from: width,
  to: width,
  copy: sameBytes(width),
});

const FIXED: Partial<Record<Id, FixedWidth>> = {
  [Id.TINYINT]: same(new arrow.Int8(), 1),
  [Id.SMALLINT]: same(new arrow.Int16(), 2),
  [Id.INTEGER]: same(new arrow.Int32(), 4),
  [Id.BIGINT]: same(new arrow.Int64(), 8),
  [Id.UTINYINT]: same(new arrow.Uint8(), 1),
  [Id.USMALLINT]: same(new arrow.Uint16(), 2),
  [Id.UINTEGER]: same(new arrow.Uint32(), 4),
  [Id.UBIGINT]: same(new arrow.Uint64(), 8),
  [Id.FLOAT]: same(new arrow.Float32(), 4),
  [Id.DOUBLE]: same(new arrow.Float64(), 8),
  [Id.DATE]: same(new arrow.DateDay(), 4),
  [Id.TIME]: same(new arrow.TimeMicrosecond(), 8),
  [Id.TIME_NS]: same(new arrow.TimeNanosecond(), 8),
  [Id.TIMESTAMP_S]: same(new arrow.TimestampSecond(), 8),
  [Id.TIMESTAMP_MS]: same(new arrow.TimestampMillisecond(), 8),
  [Id.TIMESTAMP]: same(new arrow.TimestampMicrosecond(), 8),
  [Id.TIMESTAMP_NS]: same(new arrow.TimestampNanosecond(), 8),
  [Id.TIMESTAMP_TZ]: same(new arrow.TimestampMicrosecond("UTC"), 8),
  [Id.TIMESTAMP_TZ_NS]: same(new arrow.TimestampNanosecond("UTC"), 8),
  [Id.INTERVAL]: { ...same(new arrow.IntervalMonthDayNano(), 16), copy: intervals },
  [Id.UUID]: { ...same(new arrow.FixedSizeBinary(16), 16), copy: uuids, extension: "arrow.uuid" },
};

export function fixedWidthOf(type: DuckDBType): FixedWidth {
  if (type.typeId === Id.DECIMAL) {
    const from = type.width <= 4 ? 2 : type.width <= 9 ? 4 : type.width <= 18 ? 8 : 16;
    return { type: new arrow.Decimal(type.scale, type.width, 128), from, to: 16, copy: widened(from) };
  }
  const fixed = FIXED[type.typeId];
  if (!fixed) throw new Error(`${type} should have been cast to a type that Arrow has.`);
  return fixed;
}
