import type { Session } from "../../query/session.js";
import { ifResolves, invalid } from "../../semantic/metrics/model-errors.js";
import { callOf, type Formula, isCount, type Measure, measuresOf } from "../../semantic/metrics/resolve/formula.js";
import { boundSql, referenceKey } from "../../semantic/metrics/resolve/resolver.js";
import { splitFilter, type Template } from "../../semantic/metrics/template.js";
import { functionName } from "../../sql/allow-list.js";
import { parseQuery } from "../../sql/parse.js";
import { type Node, nodeAt, nodesAt, nodesIn, textAt, textsAt } from "../../sql/tree.js";
import type { Weights } from "./cube.js";

const MAX_PARTS = 6;
/** Of a DECIMAL with no arguments. */
const DEFAULT_SCALE = 3;

/** A metric in terms of sums and counts, which add up over cells. */
export interface Decomposition extends Weights {
  readonly parts: readonly Measure[];
  /** The decimal places that its formula ends by rounding to. */
  readonly places?: number;
}

/** Two weighted sums, one over the other. The first weight of each is a constant term, and the others are the parts'. */
type Fraction = readonly [top: readonly number[], bottom: readonly number[]];

/** Refuses any metric but a weighted sum of sums and counts, or a ratio of two. An average is such a ratio. */
export async function decompose(name: string, formula: Formula, session: Session): Promise<Decomposition> {
  const refuse = (cause: string) =>
    invalid(
      `${name} cannot be split into segments, since ${cause}. Explain a sum, count, average or ratio that it rests on, or call query-metrics with by and compare.`,
    );
  const parts = new Map<string, Measure>();
  const times = new Map(
    await Promise.all(measuresOf(formula).map(async ({ time }) => [time, await ifResolves(time())] as const)),
  );
  const variable = (measure: Measure): string => {
    const { factDataset, filters, window, offsets, lookBack, overTime } = measure;
    const time = times.get(measure.time);
    const sql = [callOf(measure), ...filters].map((bound) => boundSql(bound, referenceKey));
    const key = JSON.stringify([
      factDataset.name,
      sql,
      measure.metric.name,
      time && referenceKey(time),
      window,
      offsets,
      lookBack,
      overTime?.metric.name,
      measure.attributed,
    ]);
    parts.set(key, parts.get(key) ?? measure);
    return `part${[...parts.keys()].indexOf(key) + 1}`;
  };
  const terms = formula.map((term) => {
    if (typeof term === "string") return term;
    const { name: aggregate, plain } = term.aggregate;
    if (term.whole) throw refuse("it is a share of the whole");
    if (term.lookBack.periodAgg) throw refuse("its period_value does not add up over them");
    if (isCount(term.aggregate) || (plain && /^(f?sum|sumkahan|kahan_sum)$/.test(aggregate))) return variable(term);
    if (!plain || !/^(f?avg|mean)$/.test(aggregate))
      throw refuse(`${aggregate}(${plain ? "" : "DISTINCT …"}) does not add up over them`);
    return `(${variable(restated(term, "sum"))} / ${variable(restated(term, "count"))})`;
  });
  if (parts.size > MAX_PARTS) throw refuse(`it has more than ${MAX_PARTS} sums and counts`);

  const { query } = await session.analyze((analyzer, signal) =>
    parseQuery(`SELECT ${terms.join("")}`, analyzer, signal),
  );
  const [root = {}] = nodesAt(query, "select_list");
  const [rounded, places] = roundingOf(root) ?? [];
  const [[extra, ...top] = [], [constant = 0, ...bottom] = []] = fractionOf(rounded ?? root, parts.size) ?? [];
  const isRatio = bottom.some(Boolean);
  if (extra !== 0 || isRatio === (constant !== 0))
    throw refuse("its formula is neither a sum of such parts nor a ratio of two sums");
  const weights = isRatio
    ? { numerator: top, denominator: bottom }
    : { numerator: top.map((weight) => weight / constant) };
  return { parts: [...parts.values()], ...weights, places };
}

/** What `round` or a cast to DECIMAL rounds, and to how many places. */
function roundingOf(node: Node): [rounded: Node, places: number] | undefined {
  if (functionName(node) === "round") {
    const [rounded, digits] = operandsOf(node);
    const places = digits ? numberIn(digits) : 0;
    return rounded && Number.isInteger(places) ? [rounded, places] : undefined;
  }
  const [child, type] = [nodeAt(node, "child"), nodeAt(node, "type_expr")];
  if (!child || !/^(decimal|numeric)$/i.test(textAt(type, "type_name"))) return undefined;
  const [width, scale] = nodesAt(type, "children");
  return [child, width ? numberIn(scale) || 0 : DEFAULT_SCALE];
}

/** The measure's rows under another aggregate, of its argument or of what `wrap` makes of that. */
export function restated(measure: Measure, name: string, wrap = (argument: Template) => argument): Measure {
  const { call, condition } = splitFilter(measure.aggregate);
  const argument = call.parts.map((part, index) => {
    if (typeof part !== "string") return part;
    return part.slice(index ? 0 : part.indexOf("(") + 1, index === call.parts.length - 1 ? -1 : undefined);
  });
  const filter = condition.length ? [" FILTER (WHERE ", ...condition, ")"] : [];
  return {
    ...measure,
    aggregate: { ...measure.aggregate, name, parts: [`${name}(`, ...wrap(argument), ")", ...filter] },
  };
}

const operandsOf = (node: Node): Node[] => [
  ...nodesAt(node, "arguments").flatMap((argument) => nodesIn(argument.expression)),
  ...nodesAt(node, "children"),
];

const numberIn = (node: Node | undefined): number => Number(textAt(nodeAt(node, "literal"), "text") || Number.NaN);

function fractionOf(node: Node, count: number): Fraction | undefined {
  const only = (place: number, weight: number) =>
    Array.from({ length: count + 1 }, (_, at) => (at === place ? weight : 0));
  if (node.class === "COLUMN_REF") {
    const place = Number(textsAt(node, "column_names")[0]?.slice("part".length));
    return place ? [only(place, 1), only(0, 1)] : undefined;
  }
  if (node.class === "CONSTANT")
    return Number.isFinite(numberIn(node)) ? [only(0, numberIn(node)), only(0, 1)] : undefined;
  if (node.class === "CAST") {
    const keepsFractions = /"(double|float\d?|real|decimal|numeric)"/i.test(JSON.stringify({ ...node, child: null }));
    const fraction = keepsFractions ? fractionOf(nodeAt(node, "child") ?? {}, count) : undefined;
    // A ratio that is rounded and then worked on is no longer a ratio of sums.
    return roundingOf(node) && fraction?.[1].slice(1).some(Boolean) ? undefined : fraction;
  }
  const name = node.type === "OPERATOR_COALESCE" ? "coalesce" : functionName(node);
  const operands = operandsOf(node);
  const [left, right] = operands.map((operand) => fractionOf(operand, count));
  if (!left || operands.length > 2) return undefined;
  if (["nullif", "coalesce", "ifnull"].includes(name)) return numberIn(operands[1]) === 0 ? left : undefined;
  if (operands.length === 1) return name === "-" ? [left[0].map((weight) => -weight), left[1]] : undefined;
  if (!right) return undefined;

  const [[a, b], [c, d]] = [left, right];
  const isShared = b.join() === d.join();
  const add = (x?: readonly number[], y?: readonly number[]) =>
    x && y && x.map((weight, at) => weight + (name === "-" ? -1 : 1) * (y[at] ?? 0));
  let [top, bottom]: (readonly number[] | undefined)[] = [];
  if (name === "*") [top, bottom] = [times(a, c), times(b, d)];
  if (name === "/") [top, bottom] = isShared ? [a, c] : [times(a, d), times(b, c)];
  if (name === "+" || name === "-")
    [top, bottom] = isShared ? [add(a, c), b] : [add(times(a, d), times(c, b)), times(b, d)];
  return top && bottom && [top, bottom];
}

/** Undefined unless one of the two is a constant. */
function times(a: readonly number[], b: readonly number[]): readonly number[] | undefined {
  const isConstant = (weights: readonly number[]) => !weights.slice(1).some(Boolean);
  const [[factor = 0], weights] = isConstant(a) ? [a, b] : [b, a];
  return isConstant(a) || isConstant(b) ? weights.map((weight) => weight * factor) : undefined;
}
