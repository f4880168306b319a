import { pathName, type Rule } from "../contract.js";
import { columnNamed, entryNamed, physicalNameOf } from "./object-names.js";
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
      const { named, path } = elementOf(parts, contract.schema);
      if (named && named !== object) return [];
      const column = path.length ? columnNamed(object, path) : undefined;
      const label = `${column ? `the newest ${pathName(column)}` : "the last load"} must be at most ${written} old`;
      const check = { kind: "freshness", maxAgeMs, column, ifPresent: !named } as const;
      return [{ label, check, advisory: true, place: spot.place }];
    });
  });
}

/** The object that an element names, under any namespace, and the properties that follow it. */
function elementOf(parts: readonly string[], objects: readonly SchemaObject[]) {
  const whole = entryNamed(objects, parts.join("."));
  if (whole) return { named: whole, path: [] };
  for (let end = parts.length - 1; end > 0; end--) {
    const named =
      entryNamed(objects, parts.slice(0, end).join(".")) ??
      entryNamed(objects, parts[end - 1] ?? "") ??
      byLastName(objects, parts[end - 1] ?? "");
    if (named) return { named, path: parts.slice(end) };
  }
  return { path: parts.slice(-1) };
}

/** `orders.placed_at` is about the object `sales.orders`. */
function byLastName(objects: readonly SchemaObject[], name: string): SchemaObject | undefined {
  const found = objects.filter((each) => physicalNameOf(each)?.toLowerCase().endsWith(`.${name.toLowerCase()}`));
  return found.length === 1 ? found[0] : undefined;
}

function millisecondsOf(written: string): number | undefined {
  const iso = ISO_DURATION.exec(written);
  if (iso) return [7 * DAY, DAY, HOUR, MINUTE, 1000].reduce((sum, ms, i) => sum + ms * Number(iso[i + 1] ?? 0), 0);
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)\s*([a-z]+)$/.exec(written.toLowerCase()) ?? [];
  const ms = UNITS.find(([names]) => names.test(unit))?.[1];
  return ms && ms * Number(amount);
}
