import { type Axis, type DataPoint, spacingOf, type TimeAxis } from "../../chart/plot.js";
import { svg } from "./dom.js";

const DAY = 86_400_000;
/** In seconds: up to a fortnight. Longer steps are counted in months. */
const TIME_STEPS = [
  0.001, 0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 10_800, 21_600, 43_200, 86_400, 172_800, 345_600, 604_800, 1_209_600,
];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24_000];
/** Up to here, days and months that have data are the ticks, so that none falls between two of them. */
const MAX_OWN_TICKS = 62;

export type Range = readonly [number, number];
export type Tick = readonly [value: number, label: string];

export function scaleOf([low, high]: Range, [from, to]: Range): (value: number) => number {
  return (value) => (low === high ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from));
}

const ruler = document.createElement("canvas").getContext("2d");

export function widthOf(text: string): number {
  if (ruler) ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return ruler?.measureText(text).width ?? 7 * text.length;
}

/** A label that is too wide loses its middle. */
function withoutMiddle(text: string, width: number): string {
  const characters = [...text];
  let label = text;
  for (let kept = characters.length - 2; kept > 1 && widthOf(label) > width; kept--) {
    const tail = Math.floor(kept / 2);
    label = `${characters.slice(0, kept - tail).join("")}…${characters.slice(-tail).join("")}`;
  }
  return label;
}

/** The most of a label around one place that fits. */
function around(characters: readonly string[], place: number, width: number): string {
  let label = "";
  for (let reach = 0; reach < characters.length; reach++) {
    const [from, to] = [Math.max(0, place - reach), place + reach + 1];
    const longer = `${from ? "…" : ""}${characters.slice(from, to).join("")}${to < characters.length ? "…" : ""}`;
    if (label && widthOf(longer) > width) break;
    label = longer;
  }
  return label;
}

/** Labels of at most this width. Those that would come out alike keep the part where they differ. */
export function fitted(labels: readonly string[], width: number): string[] {
  const entries = labels.map((label) => ({ short: withoutMiddle(label, width), whole: [...label] }));
  return entries.map(({ short, whole }) => {
    const partings = entries
      .filter((other) => other.short === short)
      .map((other) => whole.findIndex((character, index) => character !== other.whole[index]));
    const parting = Math.max(...partings);
    return parting < 0 ? short : around(whole, parting, width);
  });
}

export const labelAt = (x: number, y: number, anchor: string, text: string) =>
  svg("text", { x, y, dy: "0.35em", "text-anchor": anchor }, text);

/** Centred under their places and kept inside the picture. Where they would touch, only every so many are drawn. */
export function labelsAcross(ticks: readonly Tick[], place: (value: number) => number, y: number, width: number) {
  const room = Math.max(...ticks.map(([, label]) => widthOf(label))) + 10;
  let free = -Infinity;
  return ticks.flatMap(([value, label]) => {
    const half = widthOf(label) / 2;
    const x = Math.max(half, Math.min(width - half, place(value)));
    if (x < free) return [];
    free = x + room;
    return labelAt(x, y, "middle", label);
  });
}

/** Round ticks that enclose the values. `percent` shows 0.25 as 25%. */
export function numberAxis(values: readonly number[], count: number, percent = false): { range: Range; ticks: Tick[] } {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const largest = Math.max(-low, high);
  const whole = values.every(Number.isInteger);
  const rough = Math.max((high - low || largest || 1) / count, largest * 1e-12, whole ? 1 : 1e-300);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const extreme = largest >= 1e15 || (largest > 0 && largest < 1e-6);
  const { format } = new Intl.NumberFormat("en-US", {
    style: percent ? "percent" : "decimal",
    notation: extreme ? "scientific" : largest >= 1e4 && step * 100 >= largest ? "compact" : "standard",
    // A year has no comma.
    useGrouping: !whole || largest >= 1e4,
    maximumSignificantDigits: 14,
  });
  const places = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
  return { range: [first * step, last * step], ticks: places.map((value) => [value, format(value || 0)]) };
}

export function ticksAlong(
  axis: Exclude<Axis, { kind: "number" }>,
  points: readonly DataPoint[],
  count: number,
  timeZone: string,
): Tick[] {
  return axis.kind === "categories"
    ? [...axis.labels.entries()]
    : timeTicks(axis, points, count, axis.zoned ? timeZone : "UTC");
}

function timeTicks({ daily }: TimeAxis, points: readonly DataPoint[], count: number, timeZone: string): Tick[] {
  const { values, span } = spacingOf(points);
  const zone = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  const offsetAt = (instant: number) => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT(.)(\d+):(\d+)(?::(\d+))?/.exec(zone.format(instant)) ?? [];
    return (sign === "+" ? 1000 : -1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  };
  // Ticks are round on the zone's clock, which is reckoned as if it were UTC.
  const clockAt = (instant: number) => new Date(instant + offsetAt(instant));
  const [start = 0] = values;
  let instants = values;
  if (values.length > 1 && !(daily && values.length <= MAX_OWN_TICKS)) {
    const from = clockAt(start);
    const step = TIME_STEPS.map((seconds) => seconds * 1000).find(
      (ms) => ms >= Math.max(span / count, daily ? DAY : 0),
    );
    const months = MONTH_STEPS.find((each) => each * 30 * DAY >= span / count) ?? 120_000;
    const month = Math.floor((from.getUTCFullYear() * 12 + from.getUTCMonth()) / months) * months;
    const clocks = Array.from({ length: count + 2 }, (_, index) =>
      step ? (Math.floor(Number(from) / step) + index) * step : new Date(0).setUTCFullYear(0, month + index * months),
    );
    const round = clocks
      .map((clock) => clock - offsetAt(clock - offsetAt(clock)))
      .filter((at) => at >= start && at <= start + span);
    instants = round.length ? round : [start];
  }
  const texts = instants.map((instant) => clockAt(instant).toISOString().replace("T", " "));
  // Leaves off the end that every tick shares.
  const ends = ["-01-01 00:00:00.000Z", "-01 00:00:00.000Z", " 00:00:00.000Z", ":00.000Z", ".000Z"].slice(
    texts.length > 1 ? 0 : 2,
  );
  const end = ends.find((each) => texts.every((text) => text.endsWith(each))) ?? "Z";
  return instants.map((instant, index) => [instant, texts[index]?.slice(0, -end.length) ?? ""]);
}
