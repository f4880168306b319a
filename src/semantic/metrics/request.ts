import { LakehouseError } from "../../errors.js";
import type { When } from "../../session/versions.js";
import { didYouMean, nearest } from "../../suggest.js";
import { splitName } from "../../table/names.js";
import { type Dataset, type Metric, PART_NAMES, sameName } from "../model/model.js";
import { invalid } from "./model-errors.js";
import type { Calendar } from "./resolve/calendar.js";
import type { Formula } from "./resolve/formula.js";
import type { FieldMatch, Resolver } from "./resolve/resolver.js";
import { sqlName } from "./sql-text.js";
import {
  conditionTemplates,
  expressionTemplate,
  hasAggregate,
  type Identifier,
  namesIn,
  type Template,
  writtenName,
} from "./template.js";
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
  readonly totals?: boolean;
  readonly dryRun?: boolean;
  /** The formulas of `metrics`, when those are the parts of one metric. */
  readonly parts?: ReadonlyMap<string, Formula>;
  /** Another query will run its SQL, so it reads no rows. With `ownPoint`, the SQL names each table's snapshot. */
  readonly asTable?: { readonly ownPoint: boolean };
}

/** A request with its `period` and `compare` turned into dates. */
export interface DatedRequest extends MetricRequest {
  readonly comparison?: Comparison;
}

/** What parsing needs of the model that a caller sees. */
interface ModelNames {
  readonly resolver: Resolver;
  has(metric: string): Promise<boolean>;
}

/** An entry of `by`. With no path it is each metric's own time field. */
export interface Dimension {
  readonly written: string;
  readonly path?: readonly string[];
  /** In place of looking `path` up. */
  readonly match?: FieldMatch;
  readonly grain?: TimeGrain;
  readonly part?: TimePart;
}

/** A request whose form has been checked. */
export interface ParsedRequest {
  readonly dimensions: readonly Dimension[];
  /** The names of the metrics that are shown. */
  readonly metrics: readonly string[];
  /** The metrics that the request itself defines. */
  readonly written: readonly Metric[];
  /** The names of the result's columns. */
  readonly outputs: readonly string[];
  /** The parts of `having` that must all hold. Each name in them is that of a group or a metric's column. */
  readonly having: readonly Template[];
  /** The metrics that only `having` names. They are computed, and not shown. */
  readonly hidden: readonly string[];
  /** For the query behind a `per`: each row of this dataset is a group, whether it has facts or not. */
  readonly forEach?: Dataset;
}

export async function parseRequest(
  request: MetricRequest,
  view: ModelNames,
  calendar: Calendar,
): Promise<ParsedRequest> {
  const { by } = request;
  const dimensions: Dimension[] = [];
  for (const written of by) dimensions.push(await dimensionOf(written, view, calendar));
  if (!request.metrics.length && !dimensions.length)
    throw invalid("Give metrics, by, or both. list-metrics shows what there is.");
  if (request.compare && request.compareAsOf !== undefined)
    throw invalid("Give compare or compare_as_of, but not both.");
  const compared = request.compare || request.compareAsOf !== undefined;
  if (compared && !request.metrics.length)
    throw invalid(`${request.compare ? "compare" : "compare_as_of"} needs a metric.`);
  if (request.totals && !request.metrics.length) throw invalid("totals needs a metric.");

  const written: Metric[] = [];
  const metrics: string[] = [];
  for (const entry of request.metrics) {
    const own = await writtenMetric(entry, by, view);
    if (own) written.push(own);
    metrics.push(own?.name ?? entry);
  }
  const outputs = [...by, ...metrics.flatMap((name) => (compared ? [name, `${name}_before`, `${name}_change`] : name))];
  const twice = outputs.find((name, index) => outputs.findIndex((other) => sameName(other, name)) < index);
  if (twice) throw invalid(`"${twice}" is asked for twice.`);

  const hidden: string[] = [];
  const columnFor = async ({ path, share }: Identifier): Promise<string> => {
    const name = path.join(".");
    const known = [...outputs, ...hidden].find((each) => sameName(each, name));
    if (known) return known;
    if (share) written.push(requestedMetric(name, name));
    else if (!(await view.has(name))) {
      const group = dimensions.find((each) => !each.grain && !each.part && sameName(each.path?.join(".") ?? "", name));
      const column = group?.written ?? groupCalled(name, by);
      if (column) return column;
      if (name.includes("."))
        throw invalid(
          `having takes metrics and the fields in by, and ${writtenName(path)} is neither. Filter fields in where.`,
        );
    }
    hidden.push(name);
    return name;
  };
  const having: Template[] = [];
  for (const template of request.having
    ? await conditionTemplates(quoteGrains(request.having, by), view.resolver.session)
    : []) {
    if (hasAggregate(template)) throw invalid("having takes metrics by name, such as revenue > 100, not aggregates.");
    const columns = new Map<unknown, Identifier>();
    for (const name of namesIn(template)) columns.set(name, { kind: "name", path: [await columnFor(name)] });
    having.push(template.map((part) => columns.get(part) ?? part));
  }
  return { dimensions, metrics, written, outputs, having, hidden };
}

const requestedMetric = (name: string, expression: string): Metric => ({
  name,
  expression,
  requested: true,
  synonyms: [],
  place: "the request",
  per: [],
});

/** An entry of `metrics` that is `name = expression`, or a `share(…)` that goes by its own text. */
async function writtenMetric(entry: string, by: readonly string[], view: ModelNames): Promise<Metric | undefined> {
  const [, quoted, name = quoted, expression = ""] =
    /^(?:"([^"]+)"|([^"'()=<>!]*[^"'()=<>!\s]))\s*=(.*)$/s.exec(entry) ?? [];
  if ((!name && !entry.includes("(")) || (await view.has(entry))) return undefined;
  if (!name && /^share\s*\(/i.test(entry)) return requestedMetric(entry, quoteGrains(entry, by));
  if (!name) {
    const advice = "To write your own, give it a name: total = sum(orders.total).";
    throw new LakehouseError("NOT_FOUND", `There is no metric "${entry.slice(0, 200)}". ${advice}`);
  }
  if (await view.has(name)) throw invalid(`The model already defines "${name}". Give your own metric another name.`);
  return requestedMetric(name, quoteGrains(expression.trim(), by));
}

/** SQL would not take an entry of `by` such as `time:month` for a name. */
const quoteGrains = (sql: string, by: readonly string[]): string =>
  sql.replace(/'[^']*'|"[^"]*"|[\p{L}\p{N}_.]+(:\w+)?/gu, (token, grain) =>
    grain && by.some((entry) => sameName(entry, token)) ? `"${token}"` : token,
  );

async function dimensionOf(written: string, view: ModelNames, calendar: Calendar): Promise<Dimension> {
  const [, field = written, suffix] = /^(.*):\s*([^:"]*)$/s.exec(written) ?? [];
  const part = PART_NAMES.find((name) => sameName(name, suffix?.trim() ?? ""));
  const cut = part ? { part: PARTS[part] } : suffix !== undefined && { grain: await calendar.require(suffix, written) };
  if (/^\s*per\s*\(/i.test(field)) {
    const [only, ...rest] = await expressionTemplate(field, view.resolver.session);
    if (typeof only !== "object" || only.kind !== "name" || rest.length)
      throw invalid(`by takes fields, and "${written}" is a formula. A field of the model can hold it.`);
    return { written, path: only.path, ...cut };
  }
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
