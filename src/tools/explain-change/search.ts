import type { Pause } from "../../async/pacer.js";
import { allCells, type Cube, holds, metricValue, type Segment, type Sides, sumOver, totalsOver } from "./cube.js";
import { evenedOut, forEachGroup, type Grouping, noiseAmong, squaredScore, sumsOf, surelyAtLeast } from "./noise.js";
import { type Signal, type Sums, signalsOf } from "./signals.js";

// As in HotSpot and Squeeze, a cause moves all the cells of its segment alike, so the best segment is the one that best parts
// the cells that moved from those that did not. Those methods are told that there is an anomaly. Here it must also pass a test
// against the noise in the data, with an allowance for the number of segments tried.

const MAX_DRIVERS = 5;
const MAX_STEPS = 8;
/** A cause can hide behind others, which pass for noise until they too are set aside. */
const LOOK_AHEAD = 2;
const MANY_CELLS = 500;
/** Segments of three fields are sought only within this many of the best pairs of fields. */
const BEST_PAIRS = 3;
const FALSE_ALARMS = 0.025;
/** With no more rows than this, noise cannot be measured, and a segment stands out if the others hardly moved. */
const FEW_ROWS = 100;
/** Fewer rows than this make no pattern. */
const FEW = 5;
/** A few corrected rows are still named if they make this much of all movement. */
const MOST = 0.8;

interface Candidate {
  readonly segment: Segment;
  readonly signal: Signal;
  /** Its contrast with the other cells, squared. */
  readonly squared: number;
  readonly movement: number;
}

interface Finding extends Candidate {
  /** Its cells, less those of earlier findings. */
  readonly cells: readonly number[];
}

/** The segments that account for the change, best first. `pause` lets other calls run. */
export async function findDrivers(cube: Cube, pause: Pause): Promise<Segment[]> {
  const search = new Search(cube, pause);
  const found: Finding[] = [];
  let confirmed: Finding[] = [];
  let steps = LOOK_AHEAD + 1;
  for (let rest = allCells(cube); found.length < Math.min(MAX_STEPS, steps); ) {
    const best = await search.best(rest, !found.length);
    // Among many cells no cause can hide the others, so there is no need to look ahead.
    if (!best || (best.evidence < 0 && rest.length > MANY_CELLS)) break;
    const [cells, outside] = split(cube, best.segment, rest);
    found.push({ ...best, cells });
    if (search.isSignificant(best, cells, outside)) {
      confirmed = found.filter((each) => confirmed.includes(each) || search.isSignificant(each, each.cells, outside));
      steps = found.length + LOOK_AHEAD + 1;
    }
    rest = outside;
  }
  return ranked(cube, confirmed);
}

function split(cube: Cube, segment: Segment, cells: readonly number[]): [inside: number[], outside: number[]] {
  const [inside, outside]: [number[], number[]] = [[], []];
  for (const cell of cells) (holds(cube, segment, cell) ? inside : outside).push(cell);
  return [inside, outside];
}

class Search {
  private readonly signals: Signal[];
  private readonly groupings = new Map<string, Grouping>();
  private readonly eachCell: Grouping;
  private readonly singles: number[][];
  private readonly rows: number;

  constructor(
    private readonly cube: Cube,
    private readonly pause: Pause,
  ) {
    const cells = allCells(cube);
    this.signals = signalsOf(cube);
    this.eachCell = { index: Int32Array.from(cells), count: cube.size };
    this.singles = cube.fields.map((_, field) => [field]);
    const counts = cube.parts.flatMap(({ total, values }) => values?.count ?? total);
    this.rows = Math.max(...counts.map((column) => sumOver(cells, column)));
  }

  /** The segment with the most evidence in any signal. The first search also learns how noise depends on a cell's size. */
  async best(cells: readonly number[], isFirst: boolean): Promise<(Candidate & { evidence: number }) | undefined> {
    const bests: (Candidate & { evidence: number })[] = [];
    for (const [index, signal] of this.signals.entries()) {
      let best = await this.bestIn(signal, cells);
      const even = best && isFirst && evenedOut(signal, split(this.cube, best.segment, cells)[1], this.eachCell);
      if (even) {
        this.signals[index] = even;
        best = await this.bestIn(even, cells);
      }
      if (best) bests.push({ ...best, evidence: this.evidence(best, ...split(this.cube, best.segment, cells), []) });
    }
    return bests.sort((a, b) => b.evidence - a.evidence)[0];
  }

  /** Whole values of a field can drift, as one customer's orders come together, so those groups' noise counts too. */
  isSignificant(candidate: Candidate, inside: readonly number[], outside: readonly number[]): boolean {
    const finest = this.singles.map((fields) => this.grouping(fields)).sort((a, b) => b.count - a.count);
    const own = this.grouping(candidate.segment.map(([field]) => field));
    return this.evidence(candidate, inside, outside, [own, ...finest.slice(0, 1)]) > -2 * Math.log(FALSE_ALARMS);
  }

  /** Minus twice the logarithm of the chance that noise alone gives some segment like this. */
  private evidence(
    { segment, signal }: Candidate,
    inside: readonly number[],
    outside: readonly number[],
    groupings: readonly Grouping[],
  ): number {
    const typical = sumsOf(signal, outside);
    const squared = signal.contrast(sumsOf(signal, inside), typical) ** 2 || 0;
    const size = sumOver(inside, signal.sizes) / inside.length;
    const peers = outside.filter((cell) => Math.abs(Math.log((signal.sizes[cell] ?? 0) / size)) < 1);
    // Where few cells change at all, as between snapshots, those that do are the measure of chance.
    const changed = outside.filter((cell) => this.cube.parts.some(({ total }) => total[0][cell] !== total[1][cell]));
    const others = [
      noiseAmong(signal, changed, this.eachCell, typical),
      noiseAmong(signal, inside, this.eachCell),
      noiseAmong(signal, peers, this.eachCell, typical),
      ...groupings.map((each) => noiseAmong(signal, outside, each)),
    ];
    const noise = noiseAmong(signal, outside, this.eachCell);
    const score = squaredScore(squared, noise, Math.max(...others.map(surelyAtLeast)), !signal.isWeighted);
    // What is left after several steps is calm by choice.
    const isSelected = outside.length < this.cube.size / 4 && outside.length < 10;
    // However steady the other counts are, a row or two more or fewer is no evidence.
    const [was = 0, is = 0] = signal.isCount ? sumsOf(signal, inside) : [0, Infinity];
    const strayRows = Math.abs(is - (was * (typical[1] ?? 0)) / (typical[0] || 1));
    const fair = this.restsOnOddRows(signal, inside, changed, outside)
      ? 0
      : Math.min(score, isSelected ? squared : Math.max(squared, 3 * strayRows));
    const tried = this.allowance(segment) + 2 * Math.log(3 * Math.min(3, this.signals.length));
    return 1e6 * this.plainMovement(inside, outside) + fair + Math.log1p(1.5 * fair) - tried;
  }

  /** A few corrected rows among others are no pattern, and neither are the amounts of a few rows that came and went. */
  private restsOnOddRows(
    signal: Signal,
    inside: readonly number[],
    changed: readonly number[],
    outside: readonly number[],
  ): boolean {
    const [{ total, values } = {}] = this.cube.parts;
    if (!total || !values) return false;
    const changeIn = ([before, after]: Sides, cell: number) => (after[cell] ?? 0) - (before[cell] ?? 0);
    const rows = values.count.map((side) => sumOver(inside, side));
    if (signal.isLevel && Math.min(...rows) < FEW) {
      const rowsVary = changed.filter((cell) => changeIn(values.count, cell)).length > outside.length / 2;
      if (rowsVary) return true;
    }
    // Where cells of several rows did not move at all, and no row of the segment came or went, changes are corrections here and there.
    const isUntouched = (cell: number) =>
      (values.count[0][cell] ?? 0) > 1 && !changeIn(total, cell) && Math.abs(changeIn(values.logs, cell)) < 1e-9;
    if (!outside.some(isUntouched) || inside.some((cell) => changeIn(values.count, cell))) return false;
    const movement = (cells: readonly number[]) =>
      cells.reduce((sum, cell) => sum + Math.abs(changeIn(total, cell)), 0);
    const usualRow = Math.sqrt(sumOver(inside, values.squares[1]) / (rows[1] || 1));
    const isSlight = inside.filter((cell) => changeIn(total, cell)).length < FEW && movement(inside) < FEW * usualRow;
    return isSlight && movement(inside) < MOST * movement(allCells(this.cube));
  }

  /** By what share a segment moved, if no test is needed: nothing else changed, or in a handful of rows next to nothing. */
  private plainMovement(inside: readonly number[], outside: readonly number[]): number {
    const movement = (cells: readonly number[], [before, after]: Sides) => {
      let [change, size] = [0, 0];
      for (const cell of cells) {
        change += Math.abs((after[cell] ?? 0) - (before[cell] ?? 0));
        size += Math.max(Math.abs(after[cell] ?? 0), Math.abs(before[cell] ?? 0));
      }
      return { change, share: change / size || 0 };
    };
    const parts = this.cube.parts.map(({ total }) => ({
      own: movement(inside, total),
      rest: movement(outside, total),
    }));
    const others = Math.max(...parts.map(({ rest }) => rest.share));
    const moved = Math.max(...parts.map(({ own }) => own.share));
    if (others < 1e-12) return moved > 1e-12 ? 1 + moved : 0;
    const isFar = ({ own, rest }: (typeof parts)[number]) =>
      own.share >= Math.max(0.2, 5 * others) && own.change > 2 * rest.change;
    return this.rows <= FEW_ROWS && others <= 0.1 && parts.some(isFar) ? moved : 0;
  }

  /** Twice the logarithm of the number of segments like this one, which is what makes a simpler one win. */
  private allowance(segment: Segment): number {
    const { fields } = this.cube;
    const choices = segment.reduce((count, _, index) => (count * (fields.length - index)) / (index + 1), 1);
    const combinations = segment.reduce((count, [field]) => count * (fields[field]?.distinct ?? 1), 1);
    return 2 * Math.log(choices * Math.min(combinations, 2 * this.rows));
  }

  private async bestIn(signal: Signal, cells: readonly number[]): Promise<Candidate | undefined> {
    const whole = sumsOf(signal, cells);
    const scan = async (sets: readonly number[][]) => {
      const distinct = new Map(sets.map((set) => [set.join(), set]));
      const found: Candidate[] = [];
      for (const fields of distinct.values()) {
        await this.pause();
        found.push(...this.bestBy(fields, signal, cells, whole));
      }
      return found.sort((a, b) => b.squared - a.squared);
    };
    const widened = (set: readonly number[]) =>
      this.singles.flat().flatMap((field) => (set.includes(field) ? [] : [[...set, field].sort((a, b) => a - b)]));
    const pairs = await scan(this.singles.flatMap(widened));
    const triples = pairs.slice(0, BEST_PAIRS).flatMap(({ segment }) => widened(segment.map(([field]) => field)));
    const candidates = [...(await scan(this.singles)), ...pairs, ...(await scan(triples))];
    const [top] = candidates.toSorted((a, b) => b.squared - a.squared);
    if (!top) return undefined;

    const noise = noiseAmong(signal, split(this.cube, top.segment, cells)[1], this.eachCell);
    // Without noise, a further field must still sharpen the contrast by more than rounding does.
    const dispersion = Math.max(noise.dispersion, top.squared * 1e-6);
    const merit = ({ squared, segment }: Candidate) => squared / dispersion - this.allowance(segment);
    const best = candidates.reduce((a, b) => (merit(b) > merit(a) + 1e-3 ? b : a));
    // A segment and all the other cells contrast alike. The one that moved is the cause.
    const mirror = candidates.find(
      (each) => Math.abs(each.squared / best.squared - 1) < 1e-9 && each.movement > best.movement * (1 + 1e-6),
    );
    return this.simplified(mirror ?? best, cells);
  }

  private bestBy(fields: readonly number[], signal: Signal, cells: readonly number[], whole: Sums): Candidate[] {
    const codesOf = (cell: number) =>
      fields.map((field) => [field, this.cube.fields[field]?.codes[cell] ?? 0] as const);
    const outside = new Float64Array(whole.length);
    let best: Candidate | undefined;
    forEachGroup(signal, cells, this.grouping(fields), (inside, cell) => {
      for (let at = 0; at < outside.length; at++) {
        const left = (whole[at] ?? 0) - (inside[at] ?? 0);
        outside[at] = Math.abs(left) > 1e-11 * Math.abs(whole[at] ?? 0) ? left : 0;
      }
      const squared = signal.contrast(inside, outside) ** 2;
      if (!Number.isFinite(squared) || squared < 1e-18 || (best && squared < best.squared * (1 - 1e-9))) return;
      const [segment, movement] = [codesOf(cell), signal.movement(inside)];
      const isBetter = !best || squared > best.squared * (1 + 1e-9) || movement > best.movement;
      if (isBetter && segment.every(([, code]) => code)) best = { segment, signal, squared, movement };
    });
    return best ? [best] : [];
  }

  /** Drops a field if the cells that this adds moved more like the segment than like the others. */
  private simplified(candidate: Candidate, cells: readonly number[]): Candidate {
    const { segment, signal } = candidate;
    for (const dropped of segment.length > 1 ? segment : []) {
      const wider = segment.filter((each) => each !== dropped);
      const [within, beyond] = split(this.cube, wider, cells);
      const [ownCells, addedCells] = split(this.cube, segment, within);
      const [own, added] = [sumsOf(signal, ownCells), sumsOf(signal, addedCells)];
      const [inside, outside] = [sumsOf(signal, within), sumsOf(signal, beyond)];
      const apart = signal.contrast(added, outside) * Math.sign(signal.contrast(own, outside));
      if (apart > 3 && apart > 1.5 * Math.abs(signal.contrast(added, own)))
        return this.simplified({ ...candidate, segment: wider, squared: signal.contrast(inside, outside) ** 2 }, cells);
    }
    return candidate;
  }

  private grouping(fields: readonly number[]): Grouping {
    const known = this.groupings.get(fields.join());
    if (known) return known;
    const groups = new Map<number, number>();
    const columns = fields.map((field) => this.cube.fields[field]?.codes);
    const index = this.eachCell.index.map((cell) => {
      const key = columns.reduce((sum, codes) => sum * 2 ** 17 + (codes?.[cell] ?? 0), 0);
      const group = groups.get(key) ?? groups.size;
      if (group === groups.size) groups.set(key, group);
      return group;
    });
    const grouping = { index, count: groups.size };
    this.groupings.set(fields.join(), grouping);
    return grouping;
  }
}

/** Orders findings by their effect on the metric, and leaves out those that have next to none or that repeat another. */
function ranked(cube: Cube, findings: readonly Finding[]): Segment[] {
  const all = allCells(cube);
  const rest = all.filter((cell) => !findings.some(({ segment }) => holds(cube, segment, cell)));
  const sides = (cells: readonly number[]) => [totalsOver(cube, cells, 0), totalsOver(cube, cells, 1)] as const;
  const [[before, after], [restBefore, restAfter]] = [sides(all), sides(rest)];
  const change = Math.abs(metricValue(cube, after) - metricValue(cube, before));
  const weighed = ({ segment, cells }: Pick<Finding, "segment" | "cells">) => {
    const [was, is] = sides(cells);
    const expected = was.map((total, part) => {
      const growth = (restAfter[part] ?? 0) / (restBefore[part] ?? 0);
      return total * (growth >= 0 && growth < Infinity ? growth : 1);
    });
    // What the metric would have been, had these cells followed the rest.
    const otherwise = after.map((total, part) => total - (is[part] ?? 0) + (expected[part] ?? 0));
    const effect = metricValue(cube, after) - metricValue(cube, otherwise);
    const isFarOff = is.some((total, part) => Math.abs(total - (expected[part] ?? 0)) > 0.03 * Math.abs(total));
    const level = Math.abs(metricValue(cube, after));
    // It must make a good part of the change, or be well off the trend and not minute.
    const least = Math.min(change / 4, isFarOff ? Math.max(change / 200, level / 700) : Infinity) + level * 1e-12;
    return { segment, cells, effect: Math.abs(effect) > least ? effect : 0 };
  };

  let kept: ReturnType<typeof weighed>[] = [];
  for (const finding of findings.map(weighed)) {
    // A later finding that holds an earlier one is either the same cause, more simply put, or a faint echo of it.
    const isHeld = ({ cells, effect }: (typeof kept)[number]) =>
      effect * finding.effect > 0 && cells.every((cell) => holds(cube, finding.segment, cell));
    const held = kept.filter(isHeld);
    const largest = Math.max(0, ...held.map(({ effect }) => Math.abs(effect)));
    if (Math.abs(finding.effect) <= largest / 4) continue;
    const cells = [finding, ...held].flatMap((each) => each.cells);
    kept = [...kept.filter((each) => !held.includes(each)), weighed({ ...finding, cells })];
  }
  kept.sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
  const top = Math.abs(kept[0]?.effect ?? 0);
  const drivers = kept.filter(({ effect }) => Math.abs(effect) > top / 10).map(({ segment }) => segment);
  return [...drivers, ...counterweight(cube, drivers, rest)].slice(0, MAX_DRIVERS);
}

/** The trend is taken from the rest. Where that is one value of a field, and undid much of what the drivers did, it is one too. */
function counterweight(cube: Cube, drivers: readonly Segment[], rest: readonly number[]): Segment[] {
  const [[field] = []] = drivers[0] ?? [];
  if (field === undefined || cube.denominator || drivers.some((each) => each.length > 1)) return [];
  const code = cube.fields[field]?.codes[rest[0] ?? -1];
  if (!code || !rest.every((cell) => holds(cube, [[field, code]], cell))) return [];
  const changeIn = (cells: readonly number[]) =>
    metricValue(cube, totalsOver(cube, cells, 1)) - metricValue(cube, totalsOver(cube, cells, 0));
  return changeIn(rest) / (changeIn(allCells(cube)) - changeIn(rest)) < -0.5 ? [[[field, code]]] : [];
}
