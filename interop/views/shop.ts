import type { ViewEngine } from "./engines.js";

type Cell = string | number | boolean | null;

/** Each column has a type in Trino's words, and each value is cast to it from text. */
const TABLES: Record<string, { columns: string; rows: Cell[][] }> = {
  orders: {
    columns: `id bigint; customer_id int; status varchar; qty int; price decimal(10,2); rate double; weight real; paid boolean;
      day date; shipped date; placed timestamp(6) with time zone; seen timestamp(6); note varchar`,
    // biome-ignore format: a table
    rows: [
      [1, 1, "open", 7, "10.50", 2.5, 1.5, true, "2024-01-31", "2024-02-29", "2024-01-31 23:59:59.999999", "2024-01-31 10:00:00.0005", "42"],
      [2, 1, "paid", -7, "-3.35", -2.5, -0.25, false, "2024-02-29", "2025-02-28", "2024-02-29 00:00:00", "2024-03-01 09:59:59.9996", " 7 "],
      [3, 2, "paid", 2, "0.05", 0.145, 0.1, true, "2023-12-31", "2024-01-01", "2023-12-31 12:30:45.5", "2023-12-31 12:30:45.5", "1.5"],
      [4, 2, "", 0, "0.00", 0, 0, false, "2024-03-31", "2024-04-30", "2024-03-31 01:30:00", "2024-11-03 01:30:00", ""],
      [5, null, null, null, null, null, null, null, null, null, null, null, null],
      [6, 3, "Open", 3, "99999999.99", 1e10, 16777216, true, "2021-01-03", "2020-11-30", "2021-01-03 18:00:00", "1969-12-31 23:59:59.25", "abc"],
      [7, 9, "shipped", 1, "2.50", 3.5, 2.5, null, "2023-01-30", "2023-02-28", "2023-01-30 06:07:08", "2023-02-28 06:07:07", "2024-02-29"],
      [8, 3, "paid", 3, "19.99", 1.005, 3.25, true, "2024-12-30", null, "2024-12-30 00:00:00.000001", "2024-12-30 13:00:00", "-12"],
      [9, 4, "50%_off", 100, "-0.50", "NaN", "NaN", false, "2024-02-29", "2024-01-31", "2024-06-15 15:00:00", "2024-06-15 15:00:00", "true"],
    ],
  },
  customers: {
    columns: "id int; name varchar; email varchar; country varchar; joined date; tags varchar",
    rows: [
      [1, "Ana María", "ana@example.com", "ES", "2020-02-29", "a,b,c"],
      [2, "  Straße 5 ", "J.Doe+x@Example.ORG", "DE", "2021-12-31", "b"],
      [3, "İpek ΟΔΥΣΣΕΥΣ", null, "TR", null, ""],
      [4, "日本語 😀e\u0301", "a_b@x.jp", null, "2023-01-01", "a,,c,"],
      [5, "", "", "ES", "2024-03-31", null],
      [6, null, "back\\slash", "de", "2024-03-31", "x"],
      [7, "\to'neil-smith\u00a0", "no at sign", "US", "1999-12-31", "z, y"],
    ],
  },
};

export async function createShop(engine: ViewEngine, dialect: string): Promise<void> {
  const isSpark = dialect === "spark";
  const inSpark = (type: string) =>
    type
      .replace("varchar", "string")
      .replace(/timestamp.*zone/, "timestamp_ltz")
      .replace("timestamp(6)", "timestamp_ntz");
  const quoted = (text: string) => `'${isSpark ? text.replace(/['\\]/g, "\\$&") : text.replaceAll("'", "''")}'`;
  for (const [name, { columns, rows }] of Object.entries(TABLES)) {
    const definitions = (isSpark ? columns.split(/;\s+/).map(inSpark) : columns.split(/;\s+/)).map((each) =>
      each.split(/ (.*)/),
    );
    const values = rows.map((row) =>
      row.map((cell, at) => `CAST(${cell === null ? "NULL" : quoted(String(cell))} AS ${definitions[at]?.[1]})`),
    );
    await engine.run(`CREATE TABLE ${name} (${definitions.map((each) => each.join(" "))})`);
    await engine.run(`INSERT INTO ${name} VALUES ${values.map((row) => `(${row})`)}`);
  }
  await engine.run(
    isSpark
      ? `CREATE TABLE nests AS SELECT id, split(tags, ',') AS tags, named_struct('city', country, 'zip', id * 100) AS address,
          map('k', name) AS attributes FROM customers`
      : `CREATE TABLE nests AS SELECT id, split(tags, ',') AS tags, CAST(ROW(country, id * 100) AS ROW(city varchar, zip int)) AS address,
          map(ARRAY['k'], ARRAY[name]) AS attributes FROM customers`,
  );
  await engine.run(
    "CREATE VIEW paid_orders AS SELECT id, customer_id, qty * price AS total, day FROM orders WHERE status = 'paid'",
  );
}

/** Rows as sorted text, in which both engines' values and ours are spelled alike. */
export function canonical(rows: readonly (readonly unknown[])[], types: readonly string[]): string[] {
  const spell = (value: unknown, type: string): unknown => {
    if (value === null) return null;
    if (type.startsWith("TIMESTAMP")) {
      return String(value)
        .replace(/(?<=\d)T/, " ")
        .replace(/( UTC|Z|\+00(:00)?)$/, "")
        .replace(/\.0*$|(\.\d*?[1-9])0+$/, "$1");
    }
    // The last digits of a sum depend on the order of its rows.
    if (type === "DOUBLE")
      return String(Number((Number(String(value).replace(/^(-?)inf$/i, "$1Infinity")) + 0).toPrecision(14)));
    if (type === "FLOAT") return String(Math.fround(Number(String(value).replace(/^(-?)inf$/i, "$1Infinity"))) + 0);
    if (type.startsWith("MAP") && !Array.isArray(value)) return Object.entries(value as object);
    if (type.startsWith("STRUCT")) return Object.values(value as object);
    return typeof value === "object" ? value : String(value).replace(/^(-?)\./, type === "VARCHAR" ? "$&" : "$10.");
  };
  return rows.map((row) => JSON.stringify(row.map((value, at) => spell(value, types[at] ?? "")))).sort();
}
