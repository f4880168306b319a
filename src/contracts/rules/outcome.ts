import type { Check, Comparison, Rule, Threshold } from "../contract.js";
import type { RuleOutcome } from "../contract-view.js";

export type Result = Omit<RuleOutcome, "rule">;

const HOUR_MS = 3_600_000;
const ZERO: readonly Threshold[] = [{ kind: "compare", mustBe: "=", value: 0 }];

const COMPARE: Readonly<Record<Comparison, (a: number, b: number) => boolean>> = {
  "=": (a, b) => a === b,
  "<>": (a, b) => a !== b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
};

export const broken = (rule: Rule, detail?: string): Result => ({
  outcome: rule.advisory ? "warned" : "failed",
  detail,
});

/** Tests the number that was measured for a rule, in a table of `rows` rows. */
export function resultOf(rule: Rule, value: number | null, rows: number, nowMs: number): Result {
  const { check, percent } = rule;
  if (check.kind === "freshness") {
    if (value === null) return broken(rule, "there is none");
    const ageMs = Math.max(0, nowMs - value);
    const found = { measured: Math.round((ageMs / HOUR_MS) * 10) / 10, detail: `it is ${ageWords(ageMs)} old` };
    return { outcome: ageMs <= check.maxAgeMs ? "passed" : "warned", ...found };
  }
  if (value === null) return broken(rule, "its query gave NULL");

  const measured = percent ? rows && (100 * value) / rows : value;
  if ((rule.thresholds?.length ? rule.thresholds : ZERO).every((threshold) => meets(measured, threshold))) {
    return { outcome: "passed", measured };
  }
  const share = percent ? `, which is ${Number(measured.toPrecision(3))}%` : "";
  return { ...broken(rule, `${found(check, value)}${share}`), measured };
}

function meets(value: number, threshold: Threshold): boolean {
  if (threshold.kind === "compare") return COMPARE[threshold.mustBe](value, threshold.value);
  return (threshold.low <= value && value <= threshold.high) === threshold.inside;
}

function found(check: Check, value: number): string {
  const rows = counted(value, "row");
  switch (check.kind) {
    case "values":
      return check.test.kind === "null"
        ? `NULL in ${rows}`
        : `${check.test.kind === "missing" ? "missing" : "broken"} in ${rows}`;
    case "duplicates":
    case "duplicate-rows":
      return `repeated in ${rows}`;
    case "key":
      return `repeated or NULL in ${rows}`;
    case "reference":
      return `no match for ${rows}`;
    case "rows":
      return `it has ${rows}`;
    default:
      return `it gave ${value}`;
  }
}

export const counted = (count: number, thing: string): string => `${count} ${thing}${count === 1 ? "" : "s"}`;

export function ageWords(ms: number): string {
  if (ms >= 48 * HOUR_MS) return counted(Math.floor(ms / (24 * HOUR_MS)), "day");
  if (ms >= 2 * HOUR_MS) return counted(Math.floor(ms / HOUR_MS), "hour");
  return ms >= 60_000 ? counted(Math.floor(ms / 60_000), "minute") : "under a minute";
}
