/** A recorded leaf is DuckDB's text for it. A list is an array, a struct an object, a map an array of pairs. */
type Recorded = string | null | Recorded[] | { [field: string]: Recorded };

/** The JSON that a query result must hold for a recorded cell of this DuckDB type. */
export function expectedValue(cell: string | null, type: string): unknown {
  const nested = cell !== null && /^(STRUCT|MAP)\(|\[\]$/.test(type);
  return convert(nested ? JSON.parse(cell) : cell, type);
}

function convert(value: Recorded, type: string): unknown {
  if (value === null) return null;
  if (typeof value === "string") return convertLeaf(value, type);
  if (!Array.isArray(value)) {
    const types = new Map(typeArguments(type).map(splitField));
    return Object.fromEntries(Object.entries(value).map(([name, v]) => [name, convert(v, types.get(name) ?? "")]));
  }
  if (type.endsWith("[]")) return value.map((element) => convert(element, type.slice(0, -2)));
  const types = typeArguments(type);
  return value.map((pair) => (Array.isArray(pair) ? pair.map((side, i) => convert(side, types[i] ?? "")) : pair));
}

function convertLeaf(text: string, type: string): unknown {
  const number = Number(text);
  if (type === "BOOLEAN" && /^(true|false)$/.test(text)) return text === "true";
  if (/^U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)$/.test(type) && Number.isSafeInteger(number)) return number;
  // Adding zero turns -0 into 0, as JSON does.
  if (/^(FLOAT|DOUBLE)$/.test(type) && Number.isFinite(number)) return number + 0;
  return text;
}

/** `MAP(A, STRUCT(b B, c C))` gives `A` and `STRUCT(b B, c C)`. */
function typeArguments(type: string): string[] {
  const parts: string[] = [];
  let part = "";
  let depth = 0;
  for (const [token] of type.slice(type.indexOf("(") + 1, -1).matchAll(/"[^"]*"|./gs)) {
    if (token === "(") depth++;
    if (token === ")") depth--;
    if (token === "," && depth === 0) {
      parts.push(part);
      part = "";
    } else part += token;
  }
  return [...parts, part].map((text) => text.trim());
}

function splitField(field: string): [name: string, type: string] {
  const [, quoted, bare = "", type = ""] = /^(?:"((?:[^"]|"")*)"|(\S+)) (.*)$/s.exec(field) ?? [];
  return [quoted?.replaceAll('""', '"') ?? bare, type];
}
