import { invalid } from "../model-errors.js";
import type { Dimension } from "../request.js";
import type { FieldReference } from "../resolve/resolver.js";
import { followsFrom, isTime } from "../resolve/time-field.js";
import { sqlName } from "../sql-text.js";
import { DAY, nestsIn, usualDays } from "../time/grains.js";
import { looksBack, type TimeShift } from "../time/periods.js";
import type { Aggregation, Group } from "./aggregation.js";

/** An entry of `by` for one aggregation. It is refused where the field, or the way the metric looks back, cannot give it. */
export function groupOf(
  { written, grain: named, part }: Dimension,
  reference: FieldReference,
  { time, shift }: Pick<Aggregation, "time" | "shift">,
  neededBy: string,
): Group {
  const temporal = time !== undefined && followsFrom(reference, time);
  const { value } = reference;
  const [own, needed] = [value.grain, named ?? part?.grain];
  if (needed) requireTemporal(reference, written);
  if (needed && own && !nestsIn(own, needed) && !(value.uncut && usualDays(needed) >= 7))
    throw invalid(`${value.name} is kept by ${own.name}, so ${neededBy} cannot be grouped by ${written}.`);
  // A date field with no grain counts as grouped by day.
  const grain = named ?? (shift && temporal && !part ? (own ?? (value.kind === "date" ? DAY : undefined)) : undefined);
  if (shift && time && temporal && !((grain || part) && isTime(reference, time)))
    throw cannotGroup(shift, neededBy, written);
  // A week can lie in two months, so a longer grain is taken from the time as stored, not from its week.
  const uncut = needed && needed.name !== own?.name ? value.uncut : undefined;
  if (uncut && shift && temporal)
    throw invalid(`${subjectOf(shift, neededBy)} looks back by weeks. Group it by time:week.`);
  return {
    name: sqlName(written),
    reference: uncut ? { ...reference, value: { ...value, sql: uncut } } : reference,
    grain,
    part,
    temporal,
    ofPeriod: Boolean(shift && temporal && grain),
  };
}

/**
 * Beside `time:day`, the day of the week is that day's. Alone, it is each fact's own, so `compare` sets Mondays against
 * Mondays. A window or an offset would have no period to look back from.
 */
export function withPeriodParts(groups: readonly Group[], shift: TimeShift, neededBy: string): Group[] {
  return groups.map((group) => {
    const { part, temporal, name } = group;
    if (!part || !temporal) return group;
    const ofPeriod = groups.some((other) => other.ofPeriod && other.grain && nestsIn(other.grain, part.grain));
    if (!ofPeriod && looksBack(shift)) throw cannotGroup(shift, neededBy, `${name} alone`);
    return { ...group, ofPeriod };
  });
}

/** What looks back in time, for messages. */
export const subjectOf = (shift: TimeShift | undefined, neededBy: string): string =>
  looksBack(shift) ? neededBy : "compare";

const cannotGroup = (shift: TimeShift, neededBy: string, written: string): Error =>
  invalid(
    `${subjectOf(shift, neededBy)} looks back in time, so it cannot be grouped by ${written}. Use time:day, time:month or another grain.`,
  );

/** A masked column passes here, so that the refusal names its mask and not the type that the mask gives it. */
export function requireTemporal({ value }: FieldReference, neededBy: string): void {
  if (value.kind !== "other" || value.mask) return;
  throw invalid(
    `${neededBy} needs a date or a timestamp, and ${value.source.dataset.name}.${value.name} is neither. A field of the model can cast it.`,
  );
}
