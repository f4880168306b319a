import { barsPerGroup, type DataPoint, heatRange, type Plot, sharesOf, spacingOf } from "../../chart/plot.js";
import {
  fitted,
  labelAt,
  labelsAcross,
  numberAxis,
  type Range,
  scaleOf,
  type Tick,
  ticksAlong,
  widthOf,
} from "./axes.js";
import { svg } from "./dom.js";

const HEIGHT = 280;
/** Below the marks, for the labels. */
const FOOT = 24;
const TOP = 8;
const BAR_SHARE = 0.8;
const MAX_BAR_ROOM = 180;
const MAX_DOTS = 80;

/** Where a point's tooltip belongs, and its own shape if it has one. */
export interface Spot {
  readonly point: DataPoint;
  readonly at: readonly [x: number, y: number];
  readonly shape?: SVGElement;
}

export interface Drawing {
  readonly height: number;
  /** The amounts run across, or around. */
  readonly sideways?: boolean;
  readonly shapes: readonly SVGElement[];
  readonly spots: readonly Spot[];
  readonly legend: readonly (readonly [color: string, label: string])[];
}

export interface Canvas {
  readonly width: number;
  readonly timeZone: string;
  /** The amounts are fractions, to be shown as percentages. */
  readonly percent: boolean;
}

const colorOf = (series: number) => `var(--series-${series})`;
const legendOf = (labels: readonly string[] = []) => labels.map((label, index) => [colorOf(index), label] as const);
const valued = (points: readonly DataPoint[]) => points.filter(({ y }) => y !== null);
const endOf = ({ y, base = 0 }: DataPoint) => base + (y ?? 0);
const labelsOf = ({ x }: Plot) => (x.kind === "categories" ? x.labels : []);
const widest = (labels: readonly string[]) => Math.max(0, ...labels.map(widthOf));
const shapesOf = (spots: readonly Spot[]) => spots.flatMap(({ shape }) => shape ?? []);
const rule = (d: string, value: number) => svg("path", { d, class: value ? "grid" : "zero" });

function box(point: DataPoint, [x1, x2]: Range, [y1, y2]: Range, fill = colorOf(point.series)): Spot {
  const shape = svg("path", { d: `M${x1} ${y1}H${x2}V${y2}H${x1}Z`, style: `fill:${fill}` });
  return { point, at: [(x1 + x2) / 2, (y1 + y2) / 2], shape };
}

export function draw(plot: Plot, canvas: Canvas): Drawing {
  if (plot.type === "pie") return pie(plot, canvas);
  if (plot.type === "heatmap") return heatmap(plot, canvas);
  const labels = labelsOf(plot);
  const crowded =
    plot.type === "bar" &&
    (widest(labels) + 12) * labels.length > Math.min(canvas.width - 60, MAX_BAR_ROOM * labels.length);
  return crowded ? sidewaysBars(plot, canvas) : upright(plot, canvas);
}

/** A length or an area that did not start at zero would exaggerate. */
function amountAxis({ type, points }: Plot, count: number, percent: boolean) {
  const ends = valued(points).map(endOf);
  const fromZero = type === "bar" || type === "area" || new Set(ends).size === 1;
  return numberAxis(fromZero ? [0, ...ends] : ends, count, percent);
}

/** A bar's two edges along the x axis, where neighbouring groups are `gap` apart. */
function barEdges(plot: Plot, gap: number): (point: DataPoint) => Range {
  const perGroup = barsPerGroup(plot);
  const width = (gap * BAR_SHARE) / perGroup;
  return ({ x, series }) => {
    const start = x - (gap * BAR_SHARE) / 2 + (perGroup > 1 ? series * width : 0);
    return [start, start + width];
  };
}

function upright(plot: Plot, { width, timeZone, percent }: Canvas): Drawing {
  const { x: axis, points } = plot;
  const { values, span, gap: least } = spacingOf(points);
  // An area over one x has no width, so it is a bar.
  const isBars = plot.type === "bar" || (plot.type === "area" && values.length === 1 && points[0]?.base !== undefined);
  const amounts = amountAxis(plot, 6, percent);
  const left = widest(amounts.ticks.map(([, label]) => label)) + 10;
  const count = Math.max(3, Math.floor(width / 90));
  const gap = Number.isFinite(least) ? least : 1;
  // A few bars stay in the middle, and do not swell to fill the width.
  const spare = isBars ? (gap * width) / MAX_BAR_ROOM - span : 0;
  const margin = isBars || axis.kind === "categories" ? Math.max(gap, spare) / 2 : 0;
  const along =
    axis.kind === "number"
      ? numberAxis(values, count)
      : {
          range: [(values[0] ?? 0) - margin, (values.at(-1) ?? 0) + margin] as const,
          ticks: ticksAlong(axis, points, count, timeZone),
        };
  const toX = scaleOf(along.range, [left + 6, width - 10]);
  const toY = scaleOf(amounts.range, [HEIGHT - FOOT, TOP]);
  const edges = barEdges(plot, gap);
  const spots = valued(points).map((point): Spot => {
    if (!isBars) return { point, at: [toX(point.x), toY(endOf(point))] };
    const [start, end] = edges(point);
    return box(point, [toX(start), toX(end)], [toY(point.base ?? 0), toY(endOf(point))]);
  });
  const labels = fitted(
    along.ticks.map(([, label]) => label),
    150,
  );
  const ticks = along.ticks.map(([value], index): Tick => [value, labels[index] ?? ""]);
  const shapes = [
    ...amounts.ticks.flatMap(([value, label]) => [
      rule(`M${left} ${toY(value)}H${width}`, value),
      labelAt(left - 8, toY(value), "end", label),
    ]),
    ...labelsAcross(ticks, toX, HEIGHT - 9, width),
    ...(isBars ? shapesOf(spots) : paths(plot, (x, y) => `${toX(x).toFixed(1)} ${toY(y).toFixed(1)}`)),
  ];
  return { height: HEIGHT, shapes, spots, legend: legendOf(plot.series?.labels) };
}

/** A few paths for each series, however many points it has. */
function paths({ type, points }: Plot, at: (x: number, y: number) => string): SVGElement[] {
  const crowded = points.length > 1000;
  return [...new Set(points.map(({ series }) => series))].flatMap((series) => {
    const runs: DataPoint[][] = [[]];
    for (const point of points.filter((each) => each.series === series).sort((a, b) => a.x - b.x)) {
      if (point.y === null) runs.push([]);
      else runs.at(-1)?.push(point);
    }
    const top = (point: DataPoint) => at(point.x, endOf(point));
    const lines = runs.filter((run) => run.length > 1);
    const isStacked = points[0]?.base !== undefined;
    // A point between two gaps is part of no line, and would not be seen without its dot.
    const dotted = runs.filter(
      (run) => type === "scatter" || run.length === 1 || (points.length <= MAX_DOTS && !isStacked),
    );
    const path = (d: readonly string[], style: string) =>
      svg("path", { d: d.join(""), style: `color:${colorOf(series)};${style}` });
    const stroke = (width: number) => `fill:none;stroke:currentColor;stroke-width:${width}`;
    const band = (run: DataPoint[]) =>
      `M${[...run.map(top), ...run.toReversed().map(({ x, base = 0 }) => at(x, base))].join("L")}Z`;
    const dots = dotted.flat().map((point) => `M${top(point)}h0`);
    if (type === "scatter") return path(dots, `${stroke(crowded ? 3 : 7)};opacity:0.7`);
    return [
      ...(type === "area" ? [path(lines.map(band), `fill:currentColor;opacity:${isStacked ? 0.85 : 0.2}`)] : []),
      ...(isStacked
        ? []
        : [
            path(
              lines.map((run) => `M${run.map(top).join("L")}`),
              stroke(crowded ? 1 : 2),
            ),
          ]),
      path(dots, stroke(6)),
    ];
  });
}

/** On their side, bars leave each label a line of its own. */
function sidewaysBars(plot: Plot, { width, percent }: Canvas): Drawing {
  const labels = labelsOf(plot);
  const left = Math.min(widest(labels), width * 0.45) + 10;
  const bottom = labels.length * Math.max(labels.length > 12 ? 20 : 30, barsPerGroup(plot) * 10);
  const amounts = amountAxis(plot, Math.max(3, (width - left) / 90), percent);
  const toX = scaleOf(amounts.range, [left, width - 14]);
  const toY = scaleOf([-0.5, labels.length - 0.5], [0, bottom]);
  const edges = barEdges(plot, 1);
  const spots = valued(plot.points).map((point) => {
    const [start, end] = edges(point);
    return box(point, [toX(point.base ?? 0), toX(endOf(point))], [toY(start), toY(end)]);
  });
  const shapes = [
    ...amounts.ticks.map(([value]) => rule(`M${toX(value)} 0V${bottom}`, value)),
    ...labelsAcross(amounts.ticks, toX, bottom + 14, width),
    ...fitted(labels, left - 9).map((label, index) => labelAt(left - 8, toY(index), "end", label)),
    ...shapesOf(spots),
  ];
  return { height: bottom + FOOT, sideways: true, shapes, spots, legend: legendOf(plot.series?.labels) };
}

function pie(plot: Plot, { width }: Canvas): Drawing {
  const radius = Math.min(width, HEIGHT) / 2 - 20;
  const at = (turn: number, distance = radius) =>
    [
      width / 2 + distance * Math.sin(2 * Math.PI * turn),
      radius + TOP - distance * Math.cos(2 * Math.PI * turn),
    ] as const;
  const total = plot.points.reduce((sum, { y }) => sum + (y ?? 0), 0);
  let end = 0;
  const spots = valued(plot.points).map((point) => {
    const start = end;
    end += (point.y ?? 0) / total;
    // In two halves, since one arc cannot be a whole circle.
    const arcs = [(start + end) / 2, end].map((turn) => `A${radius} ${radius} 0 0 1 ${at(turn)}`).join("");
    const shape = svg("path", {
      d: `M${at(0, 0)}L${at(start)}${arcs}Z`,
      class: "tile",
      style: `fill:${colorOf(point.x)}`,
    });
    return { point, at: at((start + end) / 2, radius * 0.65), shape };
  });
  const shares = sharesOf(plot.points);
  const legend = legendOf(labelsOf(plot).map((label, index) => `${label}: ${shares[index]}`));
  return { height: 2 * (radius + TOP), sideways: true, shapes: shapesOf(spots), spots, legend };
}

/** A cell with no value is left empty. */
function heatmap(plot: Plot, { width, percent }: Canvas): Drawing {
  const [columns, rows] = [labelsOf(plot), plot.series?.labels ?? []];
  const { low, high, diverges } = heatRange(plot.points);
  const strength = scaleOf([diverges ? 0 : low, high], [0, 100]);
  const shade = (value: number) =>
    `color-mix(in srgb, var(--heat-${diverges && value < 0 ? "negative" : "most"}) ${Math.abs(strength(value))}%, var(--heat-least))`;
  const left = Math.min(widest(rows), width * 0.35) + 10;
  const bottom = rows.length * Math.max(18, Math.min(40, HEIGHT / rows.length));
  const toX = scaleOf([-0.5, columns.length - 0.5], [left, width]);
  const toY = scaleOf([-0.5, rows.length - 0.5], [0, bottom]);
  const spots = valued(plot.points).map((point) => {
    const { x, series, y } = point;
    return box(point, [toX(x - 0.5), toX(x + 0.5) - 1], [toY(series - 0.5), toY(series + 0.5) - 1], shade(y ?? 0));
  });
  const room = Math.max(76, (width - left) / columns.length - 12);
  const shapes = [
    ...labelsAcross([...fitted(columns, room).entries()], toX, bottom + 14, width),
    ...fitted(rows, left - 9).map((label, index) => labelAt(left - 8, toY(index), "end", label)),
    ...shapesOf(spots),
  ];
  const steps = numberAxis([low, high, ...valued(plot.points).map(endOf)], 8, percent).ticks.filter(
    ([value]) => value >= low && value <= high,
  );
  return { height: bottom + FOOT, shapes, spots, legend: steps.map(([value, label]) => [shade(value), label]) };
}
