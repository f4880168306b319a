/** Random expressions over `edge.mixed`, by type. A `{type}` in a template is another expression of that type. */
const COLUMNS = {
  int: ["i", "l", "id", "3", "-2", "CAST(NULL AS INT)"],
  dec: ["d", "e", "1.5", "-0.25"],
  dbl: ["f", "g", "f", "2.5e0", "CAST(r AS DOUBLE)"],
  str: ["s", '"mixed case"', "S", "'a'", "'it''s'", "nest.city"],
  bool: ["b", "s IS NULL"],
  date: ["dt", "DATE '2024-03-10'"],
  time: ["ts", "ts", "TIMESTAMP '2024-11-03 01:30:00'"],
  zoned: ["tz", "tz", "TIMESTAMPTZ '2024-11-03 01:30:00'", "TIMESTAMPTZ '2024-03-10 02:00:00+05:30'"],
};
type Kind = keyof typeof COLUMNS;

const WORDS = {
  op: ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"],
  unit: ["year", "quarter", "month", "week", "day", "hour", "minute"],
  part: ["year", "quarter", "month", "week", "day", "hour", "second", "dow", "isodow", "doy", "isoyear"],
  span: ["INTERVAL 1 MONTH", "INTERVAL '1 day'", "INTERVAL 25 HOUR", "INTERVAL (i) DAY", "INTERVAL '2 weeks'"],
};

const list = (text: string): string[] => text.split(";").map((template) => template.trim());

const TEMPLATES: Record<Kind, string[]> = {
  int: list(`{int} + {int}; {int} - {int}; {int} * i; {int} // nullif({int}, 0); {int} % nullif({int}, 0); abs({int});
    CAST({dec} AS BIGINT); CAST(CASE WHEN abs(f) < 9999 THEN f END AS INT); length({str}); strpos({str}, {str});
    date_part('{part}', {zoned}); date_part('{part}', {date}); {date} - {date}; date_diff('month', {time}, {date});
    date_diff('hour', {time}, {time}); date_diff('day', {time}, {time}); CAST({bool} AS INT); CAST({int} AS HUGEINT) // 2`),
  dec: list(`{dec} + {int}; {dec} - {dec}; d * e; d * i; {dec} % 0.7; round({dec}, 1); floor({dec}); ceil({dec}); -({dec});
    CAST({dec} AS DECIMAL(20,1)); coalesce({dec}, {int})`),
  dbl: list(`{int} / {int}; {dec} / {int}; {dbl} / {dbl}; {dbl} * {dec}; {dbl} + {int}; {dbl} % 2; round({dbl});
    round({dbl}, 2); floor({dbl}); ceil({dbl}); abs({dbl}); CAST(r * 1.5 AS DOUBLE)`),
  str: list(`{str} || {str}; concat({str}, {int}, {dec}, {date}, {bool}); upper({str}); lower({str}); trim({str});
    rtrim({str}); substring({str}, 2, 2); substr({str}, 3); left({str}, 1); replace({str}, 'a', {str})`),
  bool: list(`{int} {op} {dec}; {dbl} {op} {dbl}; {dbl} {op} {int}; {str} {op} {str}; {date} {op} {zoned}; r {op} 1.1;
    {time} {op} {zoned}; {date} {op} {time}; tz {op} '2024-03-10'; {dbl} BETWEEN {dbl} AND {dbl}; {dbl} IN ({dbl}, 0, NULL);
    {int} NOT IN ({int}, 7); NOT {bool}; {bool} AND {bool}; {bool} OR {bool}; {bool} IS TRUE; {str} LIKE 'a\\b';
    {str} LIKE '_'; {str} NOT LIKE 'a_b'; {str} ILIKE '%A%'; {str} LIKE 'a!%%' ESCAPE '!'; contains({str}, {str});
    starts_with({str}, {str}); ends_with({str}, {str})`),
  date: list(`{date} + i; CAST({zoned} AS DATE); CAST({time} AS DATE); last_day({date})`),
  time: list(`{date} + {span}; {time} - {span}; date_trunc('{unit}', {time}); date_trunc('{unit}', {date});
    CAST({zoned} AS TIMESTAMP)`),
  zoned: list(`{zoned} + {span}; {zoned} - {span}; date_trunc('{unit}', {zoned}); CAST({time} AS TIMESTAMPTZ)`),
};
const OF_ANY_TYPE = list(
  "coalesce(@, @); greatest(@, @); least(@, @); nullif(@, @); CASE WHEN {bool} THEN @ ELSE @ END",
);

const isKind = (name: string): name is Kind => name in COLUMNS;

/** Every template once, with operands that the seed chooses. */
export function generatedExpressions(seed: number): string[] {
  let state = seed;
  const pick = (choices: readonly string[]): string => {
    state = (state * 48_271) % 2_147_483_647;
    return choices[state % choices.length] ?? "";
  };
  const words = new Map(Object.entries(WORDS));
  const fill = (template: string, nested: boolean): string =>
    template.replace(/\{(\w+)\}/g, (_, name: string) => {
      if (!isKind(name)) return pick(words.get(name) ?? []);
      return `(${!nested && pick(["column", "call"]) === "call" ? fill(pick(TEMPLATES[name]), true) : pick(COLUMNS[name])})`;
    });
  return Object.entries(TEMPLATES).flatMap(([kind, templates]) =>
    [...templates, ...OF_ANY_TYPE.map((each) => each.replaceAll("@", `{${kind}}`))].map((each) => fill(each, false)),
  );
}

/** The clauses and aggregates, each over awkward values. All have a total order. */
export const CLAUSE_QUERIES = list(`
  SELECT * EXCLUDE (map) FROM edge.mixed ORDER BY id;
  SELECT id FROM edge.mixed ORDER BY f DESC, g NULLS FIRST, s DESC, id LIMIT 120 OFFSET 3;
  SELECT id FROM edge.mixed WHERE f > 1 AND NOT (g < 0) OR r = 'nan'::DOUBLE OR tz < DATE '2021-01-03' ORDER BY 1;
  SELECT i, sum(big), sum(d), avg(d), avg(l), sum(f), min(f), max(f), max(r), min(s), max(tz), sum(b), bool_or(b),
    count(DISTINCT f), count(*) FILTER (g > 0), sum(DISTINCT l) FROM edge.mixed GROUP BY ALL ORDER BY ALL;
  SELECT abs(f) AS k, count(*) AS n, n + 1 FROM edge.mixed WHERE k > 0 GROUP BY k HAVING n > 1 ORDER BY max(id);
  SELECT id AS i, -id AS l FROM edge.mixed WHERE i > 0 ORDER BY l;
  SELECT id, rank() OVER (ORDER BY f DESC), sum(d) OVER (PARTITION BY g ORDER BY i), lag(s, 2, 'x') OVER (ORDER BY id),
    max(f) OVER (ORDER BY id ROWS 2 PRECEDING), count(*) FILTER (b) OVER () FROM edge.mixed
    QUALIFY row_number() OVER (PARTITION BY i ORDER BY id) < 9 ORDER BY id;
  SELECT DISTINCT i, b FROM edge.mixed UNION ALL SELECT d, NULL FROM edge.mixed EXCEPT SELECT 1, true ORDER BY 1, 2;
  SELECT * FROM (SELECT DISTINCT i, b FROM edge.mixed) x FULL JOIN (SELECT DISTINCT l AS i FROM edge.mixed) y USING (i)
    ORDER BY ALL;
  SELECT count(*) FROM edge.mixed x JOIN edge.mixed y ON x.f = y.g ANTI JOIN edge.mixed z ON z.i = x.l;
  SELECT id, i NOT IN (SELECT l FROM edge.mixed), (SELECT count(*) FROM edge.mixed y WHERE y.i = x.i)
    FROM edge.mixed x WHERE ts < current_date ORDER BY id;
  SELECT date_trunc('day', tz) AS day, count(*) FROM edge.mixed GROUP BY day ORDER BY day DESC;
  SELECT x, count(*) FROM (SELECT DISTINCT f, g AS x FROM edge.mixed INTERSECT SELECT g, f FROM edge.mixed)
    WHERE x <> 0 GROUP BY x ORDER BY x;
  SELECT id, position('a' IN s), ltrim(s), if(b, i, d), isnan(r), nest['city'], dayofweek(tz),
    cume_dist() OVER (ORDER BY r), last_value(f) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING),
    avg(e) OVER (PARTITION BY b), min(f) OVER (PARTITION BY i) FROM edge.mixed ORDER BY id;
  SELECT count(*), max(t) FROM (SELECT unnest(generate_series(a, z, INTERVAL 1 HOUR)) AS t
    FROM (SELECT max(ts) - INTERVAL 3 YEAR AS a, max(ts) AS z FROM edge.mixed GROUP BY b, ts IS NULL
      HAVING max(ts) = date_trunc('second', max(ts))));
  SELECT date_trunc('hour', tz), date_trunc('minute', tz), avg(d) FILTER (b), avg(DISTINCT e), avg(f) FROM edge.mixed
    GROUP BY ALL ORDER BY ALL;
  SELECT * FROM edge.evolved ORDER BY n;
  SELECT n FROM edge.evolved WHERE a = 'was b' AND c = 'was a' ORDER BY n;
  SELECT count(b) FROM edge.evolved AT (VERSION => 'first') WHERE a = 'was a';
  SELECT * FROM edge.evolved AT (VERSION => 'first')`);
