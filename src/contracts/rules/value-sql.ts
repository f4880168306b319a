import type { IcebergType } from "../../iceberg/types.js";
import { sqlType } from "../../sql/column-types.js";
import { quoteName, quoteText } from "../../sql/quote.js";
import { type Bound, NUMERAL, type Scalar, type ValueTest } from "../contract.js";
import { NUMBERS } from "./column-type.js";
import { inRe2 } from "./re2.js";
import { strptimeFormat, timeIsWithin } from "./time-sql.js";

/** SQL that is true of a value that breaks the test. Nothing from the contract enters it unquoted but numerals. */
export function breaks(test: ValueTest, value: string, type: IcebergType): string {
  const unless = (holds: string) => `${value} IS NOT NULL AND NOT coalesce(${holds}, false)`;
  switch (test.kind) {
    case "null":
      return `${value} IS NULL`;
    case "missing":
      return `${value} IS NULL OR ${isAmong(value, type, test.values)}`;
    case "invalid": {
      const listed = test.values && isAmong(value, type, test.values);
      const matches =
        test.pattern !== undefined && `regexp_matches(CAST(${value} AS VARCHAR), ${quoteText(inRe2(test.pattern))})`;
      return unless([listed, matches].filter(Boolean).join(" AND "));
    }
    case "bound":
      return unless(isWithin(value, type, test));
    case "size":
      return unless(`${sizeOf(value, type)} ${test.mustBe} ${test.value}`);
    case "multiple": {
      if (type.kind !== "float" && type.kind !== "double" && !/e/.test(String(test.of))) {
        return unless(`${value} % ${test.of} = 0`);
      }
      // In binary, 0.3 is no exact multiple of 0.1.
      const times = `(CAST(${value} AS DOUBLE) / ${test.of})`;
      const slack = type.kind === "float" ? 1e-7 : 1e-14;
      return unless(`isfinite(${times}) AND abs(${times} - round(${times})) <= abs(${times}) * ${slack}`);
    }
    case "repeated-items":
      return unless(`list_unique(${value}) = len(list_filter(${value}, lambda __each: __each IS NOT NULL))`);
  }
}

function isAmong(value: string, type: IcebergType, values: readonly Scalar[]): string {
  const texts = values.filter((each) => each !== null).map(String);
  const literals = NUMBERS.includes(type.kind)
    ? texts.filter((text) => NUMERAL.test(text))
    : texts.map((text) =>
        type.kind === "string" ? quoteText(text) : `TRY_CAST(${quoteText(text)} AS ${sqlType(type)})`,
      );
  return literals.length ? `${value} IN (${literals.join(", ")})` : "false";
}

function isWithin(value: string, type: IcebergType, bound: Bound): string {
  const [mustBe, limit] = [bound.mustBe, String(bound.value)];
  if (!NUMERAL.test(limit)) return timeIsWithin(value, type, bound);
  if (type.kind === "string" && !strptimeFormat(bound.format)) {
    return `TRY_CAST(${value} AS DOUBLE) ${mustBe} CAST(${quoteText(limit)} AS DOUBLE)`;
  }
  if (!NUMBERS.includes(type.kind)) return timeIsWithin(value, type, bound);
  // The engine sorts NaN above every number, which would let it pass any minimum.
  return `${value} ${mustBe} ${limit}${type.kind === "float" || type.kind === "double" ? ` AND NOT isnan(${value})` : ""}`;
}

function sizeOf(value: string, type: IcebergType): string {
  switch (type.kind) {
    case "list":
      return `len(${value})`;
    case "map":
      return `cardinality(${value})`;
    case "struct":
      return type.fields.map(({ name }) => `CAST((${value}).${quoteName(name)} IS NOT NULL AS INT)`).join(" + ") || "0";
    case "binary":
    case "fixed":
      return `octet_length(${value})`;
    default:
      return `length(CAST(${value} AS VARCHAR))`;
  }
}
