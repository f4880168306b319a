import type { When } from "../../session/versions.js";
import { didYouMean, nearest } from "../../suggest.js";
import { splitName } from "../../table/names.js";
import { type Model, named, PART_NAMES, sameName } from "../model/model.js";
import { invalid } from "./model-errors.js";
import type { Calendar } from "./resolve/calendar.js";
import { sqlName } from "./sql-text.js";
import { expressionTemplate, hasAggregate, namesIn, type SqlParser, type Template } from "./template.js";
import type { DateArguments } from "./time/date-range.js";
import { PARTS, type TimeGrain, type TimePart } from "./time/grains.js";
import type { Comparison } from "./time/periods.js";

export interface MetricRequest extends When, DateArguments {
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

/** A request with its `period` and `compare` turned into dates. */
export interface DatedRequest extends MetricRequest {
  readonly comparison?: Comparison;
}

/** An entry of `by`. With no path it is each metric's own time field. */
export interface Dimension {
  readonly written: string;
  readonly path?: readonly string[];
  readonly grain?: TimeGrain;
  readonly part?: TimePart;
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

export async function parseRequest(
  request: MetricRequest,
  model: Model,
  calendar: Calendar,
  parser: SqlParser,
): Promise<ParsedRequest> {
  const dimensions: Dimension[] = [];
  for (const written of request.by) dimensions.push(await dimensionOf(written, calendar));
  if (!request.metrics.length && !dimensions.length)
    throw invalid("Give metrics, by, or both. list-metrics shows what there is.");
  if (request.compare && request.compareAsOf !== undefined)
    throw invalid("Give compare or compare_as_of, but not both.");
  const compared = request.compare || request.compareAsOf !== undefined;
  if (compared && !request.metrics.length)
    throw invalid(`${request.compare ? "compare" : "compare_as_of"} needs a metric.`);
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

async function dimensionOf(written: string, calendar: Calendar): Promise<Dimension> {
  const [, field = written, suffix] = /^(.*):\s*([^:"]*)$/s.exec(written) ?? [];
  const part = PART_NAMES.find((name) => sameName(name, suffix?.trim() ?? ""));
  const cut = part ? { part: PARTS[part] } : suffix !== undefined && { grain: await calendar.require(suffix, written) };
  if (!sameName(field.trim(), "time")) return { written, path: splitName(field), ...cut };
  if (!cut) throw invalid('"time" needs a grain, such as time:day or time:month.');
  return { written, ...cut };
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
