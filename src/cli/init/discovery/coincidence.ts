import { remembering } from "./guesses.js";
import { countBelow, isUnique, overlap, type Sketch } from "./sketch.js";

// That a key holds a column's values says little by itself: 1 to 7 lie in every table whose ids count from 1. So each
// match is weighed by how many as good would be expected in this lake if no column referred to any key.

/** A match counts when fewer like it are expected by chance. */
export const MAX_EXPECTED = 0.06;
export const BEYOND_DOUBT = 1e-30;
/** Of a column's distinct values, among which orphans weigh more than among its rows. */
export const MIN_SHARED = 0.6;
/** A range with fewer values could be anything: a rating, a month or a status. */
const MIN_RANGE = 20;
/** Sizes that unrelated things often share, beside the multiples of ten. */
const COMMON_SIZES = [24, 31, 32, 52, 53, 64, 99, 128, 255, 256, 365, 366, 999];
/** A key that fills more of its range holds most values that fall there. */
const DENSE = 0.5;

type Numbered = Sketch & Required<Pick<Sketch, "numbers">>;
const isNumbered = (sketch: Sketch): sketch is Numbered => sketch.numbers !== undefined;
const spanOf = ({ numbers }: Numbered) => numbers.max - numbers.min + 1;
const isAlike = (a: number, b: number) => a < 2 * b && b < 2 * a;

/** For a lake's columns, gives a function that says how many matches like that of `column` in `key` chance would make. */
export function coincidencesAmong(sketches: readonly Sketch[]): (column: Sketch, key: Sketch) => number {
  const [keys, columns] = [sketches.filter(isUnique), sketches.filter((sketch) => !isUnique(sketch))];
  const ranges = keys.filter(isNumbered);
  // Ranges that no key accounts for show how often one ends at any given place.
  const strays = columns.filter(isNumbered).filter((column) => !ranges.some((key) => endsAgree(column, key) < 1));

  const isReferred = (key: Sketch) =>
    columns.some((column) => column.family === key.family && chanceOfValues(column, key) <= BEYOND_DOUBT);

  const pairsLike = remembering((key: Sketch) => {
    const isNear = (other: Sketch) => {
      if (other.family !== key.family || other.numbers?.prefix !== key.numbers?.prefix) return false;
      if (isNumbered(other) && isNumbered(key)) return isAlike(other.numbers.max, key.numbers.max);
      return other.spellings <= 2 * key.spellings;
    };
    const rivals = keys.filter((other) => isNear(other) && (other.numbers || isAlike(other.spellings, key.spellings)));
    const strayEnds = new Set(strays.filter(isNear).map(({ numbers }) => numbers.max));
    return {
      // Once a column is known to refer to a key, that key is no longer one of many.
      byValues: Math.max(1, (isReferred(key) ? 1 : rivals.length) * columns.filter(isNear).length),
      byEnds: Math.max(1, rivals.length * (strayEnds.size + 0.25)),
      namesakes: ranges.filter(({ numbers }) => numbers.prefix === key.numbers?.prefix).length,
    };
  });

  return (column, key) => {
    const { found } = overlap(column, key);
    if (found < 2) return Infinity;
    const like = pairsLike(key);
    const byHoles = like.byValues * chanceOfValues(column, key);
    // Any two tables that count their rows from the same number contain each other.
    if (isUnique(column) || !isNumbered(column) || !isNumbered(key)) return byHoles;
    const { prefix, min, max } = key.numbers;
    // Numbers that begin with a prefix, or far from 0, need only be where no other key's are.
    const byPlace = prefix ? (like.namesakes > 2 ? 1 : 0.01) : min > 0 ? (like.byValues * spanOf(key)) / max : 1;
    return Math.min(byHoles, prefix || found >= 5 ? byPlace : 1, like.byEnds * endsAgree(column, key));
  };
}

/** Chernoff's bound on the key having so many of the column's values, if these fell among its own at random. */
function chanceOfValues(column: Sketch, key: Sketch): number {
  const { tested, found } = overlap(column, key);
  const share = found / tested;
  if (!(share >= MIN_SHARED)) return 1;
  const probability = !isNumbered(key)
    ? key.distinct / key.spellings
    : isNumbered(column)
      ? densityAround(column, key)
      : 1;
  if (share <= probability) return 1;
  const term = (p: number, q: number) => (p ? p * Math.log(p / q) : 0);
  return Math.exp(-tested * (term(share, probability) + term(1 - share, 1 - probability)));
}

/** The share of the numbers in the column's range that the key has. Among 10, 20 and 30 there are no holes. */
function densityAround(column: Numbered, key: Numbered): number {
  const { sample } = key.numbers;
  const shared = column.numbers.sample.filter((each) => each >= key.numbers.min && each <= key.numbers.max);
  const step = sample.reduce((divisor, each) => gcd(divisor, each - (sample[0] ?? 0)), 0) || 1;
  // Of the middle of the range too, since one value such as 99999 would make any key look sparse.
  const densities = [0, shared.length >> 2].map((skipped) => {
    const [low = 0, high = 0] = [shared[skipped], shared[shared.length - 1 - skipped]];
    const seen = countBelow(sample, high + 1) - countBelow(sample, low);
    const inRange =
      sample.length === key.distinct ? seen : ((seen + 3 * Math.sqrt(seen) + 3) * key.distinct) / sample.length;
    return inRange / ((high - low) / step + 1);
  });
  return Math.min(1, Math.max(...densities));
}

const gcd = (a: number, b: number): number => (b ? gcd(b, a % b) : a);

/** The chance that an unrelated range would end as near to where the key's does. 1 if it does not span the key's. */
function endsAgree(column: Numbered, key: Numbered): number {
  const [own, { min, max, prefix }, span] = [column.numbers, key.numbers, spanOf(key)];
  if (own.prefix !== prefix || column.distinct < MIN_RANGE || key.distinct < DENSE * span) return 1;
  // An orphan far outside, such as 99999, is no end of the range. The last sampled value inside is then taken for it.
  const isFar = own.max > max + span / 10 || own.min < min - span / 10;
  const inside = isFar ? own.sample.filter((each) => each >= min && each <= max) : own.sample;
  if (inside.length < 0.9 * own.sample.length) return 1;
  const [low = 0, high = 0] = isFar ? [inside[0], inside.at(-1)] : [own.min, own.max];
  const filled = Math.min(1, (isFar ? inside.length : column.distinct) / (high - low + 1));
  // A column that uses a third of the ids may miss the last few. One that uses them all may not.
  const slack = filled === 1 ? 0 : Math.min(span / 5, Math.max(Math.log(0.002) / Math.log(1 - filled), span / 200));
  if (max - high > slack || low - min > slack || Math.max(high - max, min - low - 2) > span / 50) return 1;
  const isCommon = span % 10 === 0 || max % 10 === 0 || COMMON_SIZES.includes(span);
  const window = Math.max(Math.abs(max - high) + 1, isCommon ? Math.sqrt(span) : 1);
  // Ranges of a like size, from half the key's to twice it, can end in this many places.
  return window / (1.5 * span);
}
