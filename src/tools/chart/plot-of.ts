import type { Json } from "../../engine/engine.js";
import { LakehouseError } from "../../errors.js";
import type { QueryResult } from "../../query/result.js";
import {
  type Axis,
  barsPerGroup,
  type Categories,
  type ChartType,
  type DataPoint,
  type Plot,
  spacingOf,
} from "./plot.js";
import {
  type ChartColumn,
  columnNamed,
  isNumeric,
  isTemporal,
  isZoned,
  labelOf,
  labelsOf,
  millisecondsOf,
  numberOf,
  startsDay,
} from "./values.js";

/** As many as there are colours that can be told apart. */
const MAX_SERIES = 10;
const MAX_CATEGORIES = 60;
const MAX_BARS = 180;
/** On a time axis, where each bar must still be a pixel wide. */
const MAX_TIME_BARS = 600;

export interface PlotRequest {
  readonly type: ChartType;
  readonly x: string;
  readonly y: string;
  readonly color?: string;
  readonly stack?: boolean;
  readonly title?: string;
}

/** An axis, and each row's place on it. */
interface AxisValues<Kind extends Axis = Axis> {
  readonly axis: Kind;
  readonly places: readonly (number | null)[];
}

export interface Plotted {
  readonly plot: Plot;
  readonly notices: string[];
  /** The row that each point came from. The zeros that close a stacked area's gaps come last, and have none. */
  readonly rows: readonly number[];
}

/** Every row becomes one mark, or is counted in a notice. Nothing is summed or stacked unasked: y may be an average. */
export function plotOf(
  result: Pick<QueryResult, "columns" | "rows" | "notices">,
  request: PlotRequest,
  timeZone: string,
): Plotted {
  const { type } = request;
  const { x, y, color } = columnsFor(result, request);
  if (!result.rows.length) {
    throw invalid(
      ["The query gave no rows, so there is nothing to draw. Check its filters.", ...result.notices].join(" "),
    );
  }

  const series = color && (type === "heatmap" ? cellsAlong(color) : sorted(categoriesOf(color, MAX_SERIES, "series")));
  const { axis, places } = placedOnX(x, type, timeZone);
  const rows = places.flatMap((place, row) => (place === null ? [] : row));
  const given = rows.map((row) => ({
    x: places[row] ?? 0,
    y: numberOf(y.values[row] ?? null),
    series: series?.places[row] ?? 0,
  }));
  const drawn = given.filter((point) => point.y !== null).length;
  const unfit = `"${x.title}" or "${y.title}" is NULL, NaN or out of range`;
  if (!drawn) throw invalid([`There is nothing to draw: in every row, ${unfit}.`, ...result.notices].join(" "));
  if (type !== "scatter") requireOneMarkEach(x, places, series, type);
  const isStacked = Boolean(request.stack && series);
  if (type === "pie" || (isStacked && type === "area")) requireParts(y, type);

  const filled = isStacked && type === "area" ? withZeros(given) : given;
  const title =
    request.title?.trim() || `${y.title} by ${x.title}${color && color.name !== x.name ? ` and ${color.title}` : ""}`;
  const points = isStacked ? stacked(filled) : given;
  const plot = { type, title: labelOf(title, 120), x: axis, yTitle: y.title, series: series?.axis, points };
  if (type === "bar") requireRoomForBars(plot);
  const left = result.rows.length - drawn;
  const notices = [
    ...(left ? [`The chart leaves out ${left} of ${result.rows.length} rows, where ${unfit}.`] : []),
    ...(filled !== given && filled.length > drawn
      ? [`A stack has no gaps, so a series is drawn as zero where it has no value (${filled.length - drawn} times).`]
      : []),
  ];
  return { plot, notices, rows };
}

/** The columns by their parts in a plot, where `y` is always the number. */
export function columnsFor(result: Pick<QueryResult, "columns" | "rows">, request: PlotRequest) {
  const { type, stack } = request;
  const x = columnNamed(result, "x", request.x);
  const y = columnNamed(result, "y", request.y);
  const color = request.color === undefined ? undefined : columnNamed(result, "color", request.color);
  if (stack && type !== "bar" && type !== "area") throw invalid("stack is for bar and area charts.");
  if (type === "heatmap") {
    if (color && isNumeric(color.type)) return { x, y: color, color: y };
    if (color && isNumeric(y.type)) return { x, y, color };
    throw invalid("A heatmap has x across and y down, and needs color: the numeric column that shades each cell.");
  }
  if (!isNumeric(y.type)) {
    throw invalid(`y must be a number, and "${y.title}" is ${labelOf(y.type)}. Cast or count it, or swap x and y.`);
  }
  if (type !== "pie") return { x, y, color };
  if (color && color.name !== x.name) throw invalid("A pie has a slice for each x, and no color. Use bars with stack.");
  return { x, y, color: undefined };
}

/** Slices and stacked areas show parts of a whole, which a negative or infinite amount cannot be. */
function requireParts({ title, values }: ChartColumn, type: ChartType): void {
  const shape = type === "pie" ? "A pie" : "A stacked area";
  const unfit = values.find((value) => value !== null && (numberOf(value) ?? -1) < 0);
  if (unfit !== undefined) {
    throw invalid(`${shape} shows parts of a whole, and "${title}" has the value ${labelOf(unfit)}. Use a bar chart.`);
  }
  if (type === "pie" && !values.some(numberOf)) throw invalid(`A pie needs a slice, and "${title}" adds up to zero.`);
}

/** Every series at every x. Otherwise a band would slope across its gap, and overlap those above it. */
function withZeros(points: readonly DataPoint[]): DataPoint[] {
  const present = new Set(points.map(({ x, series }) => `${x} ${series}`));
  const everySeries = [...new Set(points.map(({ series }) => series))];
  const missing = spacingOf(points).values.flatMap((x) =>
    everySeries.flatMap((series) => (present.has(`${x} ${series}`) ? [] : { x, y: 0, series })),
  );
  return [...points.map((point) => ({ ...point, y: point.y ?? 0 })), ...missing];
}

/** In the legend's order. Negative amounts pile up below zero, so that no mark covers another. */
function stacked(points: readonly DataPoint[]): DataPoint[] {
  const piled = points.map((point) => ({ ...point, base: 0 }));
  const heights = new Map<string, number>();
  for (const point of piled.toSorted((a, b) => a.series - b.series)) {
    const pile = `${point.x} ${(point.y ?? 0) < 0}`;
    point.base = heights.get(pile) ?? 0;
    heights.set(pile, point.base + (point.y ?? 0));
  }
  return piled;
}

/** A heat map's columns or rows. Numbers and times ascend, which a sparse grid's first appearances would not. */
function cellsAlong(column: ChartColumn): AxisValues<Categories> {
  const categories = categoriesOf(column, MAX_CATEGORIES, "categories");
  const rankOf = isNumeric(column.type) ? numberOf : isTemporal(column.type) ? millisecondsOf : undefined;
  if (!rankOf) return categories;
  const rank = (place: number) => rankOf(column.values[categories.places.indexOf(place)] ?? null) ?? Number.MAX_VALUE;
  return reordered(categories, (a, b) => rank(a) - rank(b));
}

function placedOnX(column: ChartColumn, type: ChartType, timeZone: string): AxisValues {
  const { title, values } = column;
  if (type === "pie") return categoriesOf(column, MAX_SERIES, "slices");
  if (type === "heatmap") return cellsAlong(column);
  if (isTemporal(column.type)) {
    const places = values.map(millisecondsOf);
    const zoned = isZoned(column.type);
    // Bars keep the query's order, which a time axis can do only when that order is time's own.
    if (type !== "bar" || isChronological(places)) {
      const daily = values.every(startsDay);
      return { axis: { kind: "time", title: zoned ? `${title} (${timeZone})` : title, zoned, daily }, places };
    }
  }
  if (type !== "bar" && isNumeric(column.type))
    return { axis: { kind: "number", title }, places: values.map(numberOf) };
  return categoriesOf(column, MAX_CATEGORIES, "categories");
}

function isChronological(places: readonly (number | null)[]): boolean {
  const distinct = [...new Set(places)];
  return distinct.every((place, index) => place !== null && place >= (distinct[index - 1] ?? place));
}

/** In order of first appearance. */
function categoriesOf({ title, type, values }: ChartColumn, limit: number, noun: string): AxisValues<Categories> {
  const seen = new Map<string, number>();
  const distinct: Json[] = [];
  const places = values.map((value) => {
    const key = JSON.stringify(value);
    const place = seen.get(key) ?? distinct.push(value) - 1;
    seen.set(key, place);
    return place;
  });
  if (distinct.length > limit) {
    const advice =
      noun === "categories" && (isTemporal(type) || isNumeric(type))
        ? `Use a line chart, or ${isTemporal(type) ? "ORDER BY it, without NULLs, for a time axis" : "group it into ranges"}.`
        : noun === "slices"
          ? "Group the smallest as 'other', or use a bar chart. A LIMIT would change every share."
          : "Keep the largest with ORDER BY and LIMIT, or group the rest as 'other'.";
    throw new LakehouseError(
      "LIMIT_EXCEEDED",
      `"${title}" has ${distinct.length} values, and a chart shows at most ${limit} ${noun}. ${advice}`,
    );
  }
  return { axis: { kind: "categories", title, labels: labelsOf(distinct) }, places };
}

/** So that a series keeps its colour from one chart to the next, whichever row comes first. */
function sorted(categories: AxisValues<Categories>): AxisValues<Categories> {
  const label = (place: number) => categories.axis.labels[place] ?? "";
  return reordered(categories, (a, b) => label(a).localeCompare(label(b), "en", { numeric: true }));
}

function reordered(
  { axis, places }: AxisValues<Categories>,
  compare: (a: number, b: number) => number,
): AxisValues<Categories> {
  const order = [...axis.labels.keys()].sort(compare);
  return {
    axis: { ...axis, labels: order.map((place) => axis.labels[place] ?? "") },
    places: places.map((place) => order.indexOf(place ?? -1)),
  };
}

/** A second bar would hide the first, and a line would zigzag between the two. */
function requireOneMarkEach(
  x: ChartColumn,
  places: AxisValues["places"],
  series: AxisValues | undefined,
  type: ChartType,
): void {
  const other =
    type === "pie" || type === "heatmap"
      ? ""
      : `, ${series ? "" : "tell them apart with color, "}or use a scatter chart`;
  const seen = new Set<string>();
  for (const [row, value] of x.values.entries()) {
    const key = JSON.stringify([value, series?.places[row]]);
    if (places[row] !== null && seen.has(key)) {
      throw invalid(
        `Several rows have "${x.title}" = ${labelOf(value)}${series ? ` and the same "${series.axis.title}"` : ""}. ` +
          `Aggregate with GROUP BY${other}.`,
      );
    }
    seen.add(key);
  }
}

function requireRoomForBars(plot: Plot): void {
  const { span, gap } = spacingOf(plot.points);
  const bars = Math.round(span / gap + 1) * barsPerGroup(plot);
  const limit = plot.x.kind === "time" ? MAX_TIME_BARS : MAX_BARS;
  if (bars <= limit) return;
  throw new LakehouseError(
    "LIMIT_EXCEEDED",
    `The chart needs room for ${bars} bars, and has room for ${limit}. Use fewer groups, longer periods or a line chart.`,
  );
}

function invalid(message: string): LakehouseError {
  return new LakehouseError("INVALID_ARGUMENT", message);
}
