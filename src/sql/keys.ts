// SQL about a key, given the SQL of its parts. As in SQL, a key with a NULL in it equals no other.

export const hasWholeKey = (parts: readonly string[]): string =>
  parts.map((part) => `${part} IS NOT NULL`).join(" AND ");

export function distinctKeys(parts: readonly string[]): string {
  if (parts.length === 1) return `count(DISTINCT ${parts[0]})`;
  return `count(DISTINCT (${parts.join(", ")})) FILTER (WHERE ${hasWholeKey(parts)})`;
}

/** How many rows repeat an earlier one's key. */
export function repeatedKeys(parts: readonly string[]): string {
  return `count(*) FILTER (WHERE ${hasWholeKey(parts)}) - ${distinctKeys(parts)}`;
}
