import { pathName, type Rule } from "../contract.js";
import { columnNamed, entryNamed } from "./object-names.js";
import type { Odcs, SchemaObject } from "./schema.js";
import type { Spot } from "./spot.js";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(s|sec|second)s?$/, 1000],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hr|hour)s?$/, HOUR],
  [/^(d|day)s?$/, DAY],
  [/^(w|wk|week)s?$/, 7 * DAY],
  [/^(mo|month)s?$/, 31 * DAY],
  [/^(y|yr|year)s?$/, 366 * DAY],
];
const ISO_DURATION = /^P(?=.*\d)(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?)?$/;

/** The `latency` and `freshness` entries of `slaProperties` that concern one object. */
export function freshnessRules(contract: Odcs, object: SchemaObject, root: Spot): Rule[] {
  return contract.slaProperties.flatMap(({ property, value, unit = "", element }, index): Rule[] => {
    if (!/^(latency|ly|freshness)$/i.test(property)) return [];
    const spot = root.at("slaProperties", index);
    const written = `${value} ${unit}`.trim();
    const maxAgeMs = millisecondsOf(written);
    if (maxAgeMs === undefined) return spot.mistake("needs a length of time, such as value: 4 with unit: h.");

    const elements = (element ?? contract.slaDefaultElement)?.split(",").map((each) => spot.parts(each)) ?? [[]];
    return elements.flatMap((parts): Rule[] => {
      const named = [parts.slice(0, -1).join("."), parts.at(-2) ?? "", parts.join(".")]
        .map((name) => entryNamed(contract.schema, name))
        .find(Boolean);
      if (named && named !== object) return [];
      const whole = !parts.length || entryNamed(contract.schema, parts.join("."));
      const column = whole ? undefined : columnNamed(object, parts.slice(-1));
      const label = `${column ? `the newest ${pathName(column)}` : "the last load"} must be at most ${written} old`;
      return [{ label, check: { kind: "freshness", maxAgeMs, column }, advisory: true, place: spot.place }];
    });
  });
}

function millisecondsOf(written: string): number | undefined {
  const iso = ISO_DURATION.exec(written);
  if (iso) return [7 * DAY, DAY, HOUR, MINUTE, 1000].reduce((sum, ms, i) => sum + ms * Number(iso[i + 1] ?? 0), 0);
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)\s*([a-z]+)$/.exec(written.toLowerCase()) ?? [];
  const ms = UNITS.find(([names]) => names.test(unit))?.[1];
  return ms && ms * Number(amount);
}
