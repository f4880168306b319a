import type { Config, TopLevelSpec } from "vega-lite";
import {
  barsPerGroup,
  type Categories,
  type ChartType,
  type DataPoint,
  heatRange,
  type Plot,
  sharesOf,
  spacingOf,
} from "../plot.js";
import { FONT_FAMILY, textWidth } from "./font.js";
import { DAY, numberTicks, timeTicks } from "./ticks.js";

const WIDTH = 760;
const HEIGHT = 400;
const LABEL_SIZE = 12;
const LABEL_LIMIT = 520;
/** Up to here, a line has a dot for each row. */
const MAX_DOTS = 80;
/** Of the room between two bars' centres. */
const BAR_SHARE = 0.8;
const HEAT = { negative: "#b3480b", least: "#e4e9f0", most: "#17477e" };
const BASE = { field: "base" } as const;

const text = { labelFontSize: LABEL_SIZE, labelLimit: LABEL_LIMIT, titleFontSize: 13, titleFontWeight: 400 } as const;

const CONFIG: Config = {
  // Vega-Lite would write the titles into expressions, to describe each mark.
  aria: false,
  font: FONT_FAMILY,
  background: "white",
  padding: 16,
  view: { stroke: null },
  title: { fontSize: 17, fontWeight: 400, anchor: "start", offset: 16 },
  axis: { ...text, titlePadding: 10, gridColor: "#e6e6e6", maxExtent: LABEL_LIMIT + 20 },
  legend: { ...text, titleLimit: LABEL_LIMIT, symbolOpacity: 1, symbolType: "circle" },
};

export function specOf(plot: Plot): TopLevelSpec {
  const { title, x, series } = plot;
  return {
    title: asTitle(title),
    width: WIDTH,
    height: HEIGHT,
    config: CONFIG,
    params: [
      { name: "xLabels", value: x.kind === "categories" ? x.labels : [] },
      { name: "seriesLabels", value: series?.labels ?? [] },
    ],
    ...MARKS[plot.type](plot),
  };
}

const MARKS = { bar: bars, line: paths, area: paths, scatter: dots, pie, heatmap } satisfies Record<ChartType, unknown>;

/** A mark reaches from `base` to `y`. */
function extentsOf({ points }: Plot) {
  return points.map((point) => ({
    ...point,
    base: point.base ?? 0,
    y: point.y === null ? null : point.y + (point.base ?? 0),
  }));
}

function bars(plot: Plot) {
  const { x } = plot;
  const perGroup = barsPerGroup(plot);
  if (x.kind !== "categories") return barsInTime(plot, perGroup);
  const common = { data: { values: extentsOf(plot) }, mark: "bar" } as const;
  const offset = perGroup > 1 ? ({ field: "series", type: "ordinal" } as const) : undefined;
  if (labelsFitSideBySide(x)) {
    const encoding = { ...encodingOf(plot), y2: BASE, ...(offset && { xOffset: offset }) };
    return { ...common, width: Math.min(WIDTH, 200 * x.labels.length * perGroup), encoding };
  }
  // On their side, bars leave each label a line of its own.
  const { x: names, y: amounts, ...color } = encodingOf(plot);
  return {
    ...common,
    width: WIDTH - 160,
    height: Math.max(160, x.labels.length * Math.max(20, perGroup * 9)),
    encoding: {
      ...color,
      x: { ...amounts, axis: { ...amounts.axis, tickCount: 4 } },
      x2: BASE,
      y: { ...names, axis: { ...names.axis, labelAngle: 0 } },
      ...(offset && { yOffset: offset }),
    },
  };
}

/** A time scale has no bands, so each bar is given its own start and end. */
function barsInTime(plot: Plot, perGroup: number) {
  const { gap, span } = spacingOf(plot.points);
  const group = (Number.isFinite(gap) ? gap : DAY) * BAR_SHARE;
  const values = extentsOf(plot).map((point) => {
    const start = point.x - group / 2 + (perGroup > 1 ? (point.series * group) / perGroup : 0);
    return { ...point, x: start, end: start + group / perGroup };
  });
  const encoding = { ...encodingOf(plot), x2: { field: "end" }, y2: BASE };
  const width = Math.min(WIDTH, 200 * (span / gap + 1) * perGroup);
  return { data: { values }, mark: "rect", width, encoding } as const;
}

function dots(plot: Plot) {
  const crowded = plot.points.length > 1000;
  const mark = { type: "circle", size: crowded ? 12 : 50, opacity: crowded ? 0.5 : 0.75 } as const;
  return { data: { values: [...plot.points] }, mark, encoding: encodingOf(plot) };
}

function pie({ x, points }: Plot) {
  const labels = x.kind === "categories" ? x.labels : [];
  const shares = sharesOf(points);
  const total = points.reduce((sum, { y }) => sum + (y ?? 0), 0);
  let end = 0;
  const values = points.map(({ x, y }, index) => {
    const start = end;
    end += (2 * Math.PI * (y ?? 0)) / total;
    // A thin slice has its share in the legend alone, where it cannot run into its neighbour's.
    return { x, start, end, middle: (start + end) / 2, share: end - start > 0.25 ? shares[index] : "" };
  });
  const angle = (field: string) => ({ field, type: "quantitative", scale: null, stack: null }) as const;
  const color = {
    field: "x",
    type: "nominal",
    title: asTitle(x.title),
    legend: { labelExpr: "xLabels[datum.value]" },
  } as const;
  const slices = { type: "arc", outerRadius: HEIGHT / 2 - 40, stroke: "white" } as const;
  const texts = { type: "text", radius: HEIGHT / 2 - 14, fontSize: LABEL_SIZE } as const;
  return {
    width: HEIGHT + 40,
    params: [{ name: "xLabels", value: labels.map((label, index) => `${label}: ${shares[index]}`) }],
    data: { values },
    layer: [
      { mark: slices, encoding: { theta: angle("start"), theta2: { field: "end" }, color } },
      { mark: texts, encoding: { theta: angle("middle"), text: { field: "share" } } },
    ],
  };
}

/** A cell with no value stays white, which no value's colour is. */
function heatmap(plot: Plot) {
  const { x, series, yTitle } = plot;
  const values = plot.points.filter(({ y }) => y !== null);
  const { low, high, diverges } = heatRange(values);
  const [columns, rows] = [x.kind === "categories" ? x.labels.length : 0, series?.labels.length ?? 0];
  const y = {
    field: "series",
    type: "ordinal",
    title: asTitle(series?.title ?? ""),
    scale: { domain: Array.from({ length: rows }, (_, place) => place) },
    axis: { labelExpr: "seriesLabels[datum.value]" },
  } as const;
  const { format } = numberTicks(values.flatMap(({ y }) => y ?? []));
  const color = {
    field: "y",
    type: "quantitative" as const,
    title: asTitle(yTitle),
    scale: {
      domain: [low, high],
      range: diverges ? [HEAT.negative, HEAT.least, HEAT.most] : [HEAT.least, HEAT.most],
      interpolate: "rgb" as const,
    },
    legend: { format, tickCount: 5 },
  };
  return {
    width: Math.min(WIDTH, 200 * columns),
    height: Math.max(18 * rows, Math.min(HEIGHT, 60 * rows)),
    data: { values },
    mark: { type: "rect", stroke: "white", strokeWidth: 1 } as const,
    encoding: { x: xOf(plot), y, color },
  };
}

function paths(plot: Plot) {
  if (plot.points[0]?.base !== undefined) {
    // An area over one x has no width, so its stack is a bar.
    const mark =
      spacingOf(plot.points).values.length > 1
        ? ({ type: "area", opacity: 0.85 } as const)
        : ({ type: "bar", size: 40 } as const);
    return { data: { values: extentsOf(plot) }, mark, encoding: { ...encodingOf(plot), y2: BASE } };
  }
  const points = plot.points.toSorted((a, b) => a.series - b.series || a.x - b.x);
  const joins = (point: DataPoint, other?: DataPoint) => other?.series === point.series && other.y !== null;
  // A point between two gaps is part of no line, and would not be seen without its dot.
  const dotted = points.filter(
    (point, index) =>
      points.length <= MAX_DOTS || !(joins(point, points[index - 1]) || joins(point, points[index + 1])),
  );
  const area = { mark: { type: "area", opacity: plot.series ? 0.2 : 0.4 } } as const;
  const line = { mark: { type: "line", strokeWidth: points.length > 1000 ? 1 : 2, strokeJoin: "round" } } as const;
  const dot = { data: { values: dotted }, mark: { type: "circle", size: 36, opacity: 1 } } as const;
  const layer = [...(plot.type === "area" ? [area] : []), line, ...(dotted.length ? [dot] : [])];
  return { data: { values: points }, encoding: encodingOf(plot), layer };
}

function encodingOf(plot: Plot) {
  const { type, yTitle, series } = plot;
  const amounts = extentsOf(plot).flatMap(({ y }) => y ?? []);
  // A length or an area that did not start at zero would exaggerate.
  const zero = type === "bar" || type === "area" || new Set(amounts).size === 1;
  return {
    x: xOf(plot),
    y: {
      field: "y",
      type: "quantitative",
      title: asTitle(yTitle),
      stack: null,
      scale: { zero },
      axis: numberTicks(amounts),
    },
    ...(series && {
      color: {
        field: "series",
        type: "nominal",
        title: asTitle(series.title),
        scale: { domain: Array.from(series.labels.keys()) },
        legend: { labelExpr: "seriesLabels[datum.value]" },
      } as const,
    }),
  } as const;
}

function xOf({ x, points }: Plot) {
  const common = { field: "x", title: asTitle(x.title) };
  switch (x.kind) {
    case "categories": {
      const axis = {
        labelExpr: "xLabels[datum.value]",
        labelAngle: labelsFitSideBySide(x) ? 0 : x.labels.length > 35 ? -90 : -45,
      };
      return { ...common, type: "ordinal", scale: { domain: Array.from(x.labels.keys()) }, axis } as const;
    }
    case "time": {
      const scale = { type: x.zoned ? "time" : "utc", padding: 12, nice: false } as const;
      return { ...common, type: "temporal", scale, axis: { ...timeTicks(x, points), grid: false } } as const;
    }
    case "number": {
      const axis = numberTicks(points.map((point) => point.x));
      return { ...common, type: "quantitative", scale: { zero: false }, axis } as const;
    }
  }
}

function labelsFitSideBySide({ labels }: Categories): boolean {
  return labels.every((label) => textWidth(label, LABEL_SIZE) + 8 <= Math.min(WIDTH / labels.length, 200));
}

/** Vega looks titles up in plain objects, and trips over one such as "constructor". It trims the space when it draws. */
function asTitle(text: string): string {
  return `${text} `;
}
