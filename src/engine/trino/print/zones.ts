import { type Term, TIMESTAMP, TIMESTAMPTZ, trinoText } from "./term.js";

// Trino's instants each carry a zone, which its functions follow. Here they all carry UTC, as does the session, and the
// configured zone is spelled out wherever DuckDB would use it.

export function localTime(instant: string, zone: string): Term {
  const zoned = zone === "UTC" ? instant : `at_timezone(${instant}, ${trinoText(zone)})`;
  return { sql: `CAST(${zoned} AS TIMESTAMP(6))`, type: TIMESTAMP };
}

/**
 * A local time that happens twice is the later instant in DuckDB and the earlier in Trino. So the next day's offset is
 * used if it leads back to this local time, and otherwise the day before's, which also moves a skipped time forward.
 */
export function instantOf(local: string, zone: string): Term {
  const inUtc = (time: string): string => `with_timezone(${time}, 'UTC')`;
  if (zone === "UTC") return { sql: inUtc(local), type: TIMESTAMPTZ };
  const shown = (utc: string): string => localTime(inUtc(utc), zone).sql;
  const byOffsetOn = (days: number): string => {
    const then = `date_add('day', ${days}, date_trunc('second', t))`;
    return `(t - (${shown(then)} - ${then}))`;
  };
  const utc = `IF(${shown(byOffsetOn(1))} = t, ${byOffsetOn(1)}, ${byOffsetOn(-1)})`;
  // Trino folds a constant into the scan's filter only outside a lambda; anything else is named once, to stay short.
  const isConstant = !/\bc\d+\b/.test(local);
  const sql = isConstant ? utc.replace(/\bt\b/g, () => local) : `transform(ARRAY[${local}], t -> ${utc})[1]`;
  return { sql: inUtc(sql), type: TIMESTAMPTZ };
}
