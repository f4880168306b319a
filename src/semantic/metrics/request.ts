import type { When } from "../../session/versions.js";
import { didYouMean, nearest } from "../../suggest.js";
import { splitName } from "../../table/names.js";
import { GRAINS, type Grain, type Model, named, sameName } from "../model/model.js";
import { invalid } from "./model-errors.js";
import type { DateRange } from "./periods.js";
import { sqlName } from "./sql-text.js";
import { expressionTemplate, hasAggregate, namesIn, type SqlParser, type Template } from "./template.js";

export interface MetricRequest extends When, DateRange {
  readonly metrics: readonly string[];
  readonly by: readonly string[];
  readonly where?: string;
  readonly having?: string;
  readonly orderBy: readonly string[];
  readonly compareAsOf?: string;
  readonly dryRun?: boolean;
  /** Another query will run its SQL, so it reads no rows. With `ownPoint`, the SQL names each table's snapshot. */
  readonly asTable?: { readonly ownPoint: boolean };
}

/** An entry of `by`. With no path it is each metric's own time field. */
export interface Dimension {
  readonly written: string;
  readonly path?: readonly string[];
  readonly grain?: Grain;
}

/** A request whose form has been checked. None of its names has been looked up yet. */
export interface ParsedRequest {
  readonly dimensions: readonly Dimension[];
  /** The names of the result's columns. */
  readonly outputs: readonly string[];
  readonly having?: Template;
  /** Every name in `having`. */
  readonly tested: readonly string[];
  /** The metrics that only `having` names. They are computed, and not shown. */
  readonly hidden: readonly string[];
}

export async function parseRequest(request: MetricRequest, model: Model, parser: SqlParser): Promise<ParsedRequest> {
  checkRange(request);
  const dimensions = request.by.map(dimensionOf);
  if (!request.metrics.length && !dimensions.length)
    throw invalid("Give metrics, by, or both. list-metrics shows what there is.");
  const compared = request.compareAsOf !== undefined;
  if (compared && !request.metrics.length) throw invalid("compare_as_of needs a metric.");
  const outputs = [
    ...request.by,
    ...request.metrics.flatMap((name) => (compared ? [name, `${name}_before`, `${name}_change`] : name)),
  ];
  const twice = outputs.find((name, index) => outputs.findIndex((other) => sameName(other, name)) < index);
  if (twice) throw invalid(`"${twice}" is asked for twice.`);

  const having = request.having ? await expressionTemplate(request.having, parser) : undefined;
  if (having && hasAggregate(having))
    throw invalid("having takes metrics by name, such as revenue > 100, not aggregates.");
  const tested = namesIn(having ?? []).map(({ path }) => path.join("."));
  const hidden = tested.filter(
    (name, index) => ![...outputs, ...tested.slice(0, index)].some((other) => sameName(other, name)),
  );
  if (hidden.some((name) => name.includes(".") && !named(model.metrics, name)))
    throw invalid("having takes metrics. Filter fields in where.");
  return { dimensions, outputs, having, tested, hidden };
}

function dimensionOf(written: string): Dimension {
  const [, field = written, suffix] = /^(.*):\s*([^:"]*)$/s.exec(written) ?? [];
  const grain = GRAINS.find((each) => each === suffix?.trim().toLowerCase());
  if (suffix !== undefined && !grain)
    throw invalid(`"${suffix}" in "${written}" is no grain. The grains are ${GRAINS.join(", ")}.`);
  if (!sameName(field.trim(), "time")) return { written, path: splitName(field), grain };
  if (!grain) throw invalid('"time" needs a grain, such as time:day or time:month.');
  return { written, grain };
}

function checkRange({ from, to }: DateRange): void {
  for (const [name, date] of Object.entries({ from, to })) {
    const valid = date === undefined || (/^\d{4}-\d\d-\d\d$/.test(date) && new Date(date).toJSON()?.startsWith(date));
    if (!valid) throw invalid(`${name} must be a date such as 2026-03-01.`);
  }
  if (from && to && from > to) throw invalid(`from (${from}) is after to (${to}).`);
}

/** The order that was asked for, and then the groups, so that ties always come in the same order. */
export function orderSql(orderBy: readonly string[], columns: readonly string[], groups: readonly string[]): string[] {
  const asked = orderBy.map((entry) => {
    const [, name = "", direction] = /^\s*(.*?)(?:\s+(asc|desc))?(?:\s+nulls\s+last)?\s*$/is.exec(entry) ?? [];
    const bare = name.replace(/^"(.*)"$/s, "$1");
    const column = columns.find((each) => sameName(each, name) || sameName(each, bare)) ?? groupCalled(name, groups);
    if (column) return { column, descending: direction?.toLowerCase() === "desc" };
    const advice = didYouMean(nearest(name, columns)) || ` They are ${columns.join(", ")}.`;
    throw invalid(`order_by takes the result's columns, and "${name}" is not one.${advice}`);
  });
  const rest = groups
    .filter((group) => !asked.some(({ column }) => column === group))
    .map((column) => ({ column, descending: false }));
  const terms = [...asked, ...rest].map(
    ({ column, descending }) => `${sqlName(column)}${descending ? " DESC" : ""} NULLS LAST`,
  );
  return terms.length ? [`ORDER BY ${terms.join(", ")}`] : [];
}

/** The only group that a name can mean when its quotes, its grain or its dataset are left out. */
function groupCalled(name: string, groups: readonly string[]): string | undefined {
  const plain = (text: string) => text.replaceAll('"', "").toLowerCase();
  const [only, ...others] = groups.filter((group) =>
    [plain(group), plain(group).replace(/:[^:]*$/, "")].some((form) => `.${form}`.endsWith(`.${plain(name)}`)),
  );
  return others.length ? undefined : only;
}
