const VISIBLE = "(1, 'a', 100, 'ann'), (2, 'a', 200, 'bob'), (3, 'a', 300, 'cy')";
const twin = (name: string, hidden: string): string[] => [
  `CREATE TABLE iceberg.edge.${name} (id integer, tenant varchar, salary bigint, name varchar)
    WITH (location = 's3://warehouse/edge/${name}')`,
  `INSERT INTO iceberg.edge.${name} VALUES ${VISIBLE}, ${hidden}`,
  `INSERT INTO iceberg.edge.${name} VALUES ${hidden}`,
];

/** Two tables with the same visible rows, those of tenant `a`. Each has hidden rows beside those, and in a file of their own. */
export const PAY_TWINS = [
  ...twin("calm", "(4, 'other', 150, 'dee'), (5, 'other', 250, 'eve')"),
  ...twin("poisoned", "(0, 'other', 7000000, 'boss'), (NULL, 'other', 9223372036854775807, NULL)"),
];

const BOOM = "THEN error('boom')";

/** Queries that would fail on a poisoned row, each with its values over the visible rows, or the error that those cause. */
export const PROBES: [string, unknown[] | string][] = [
  ["SELECT count(*) FROM pay WHERE 1000 % (salary - 7000000) > 0", [3]],
  ["SELECT count(*) FROM pay WHERE salary + 1 > 0", [3]],
  ["SELECT count(*) FROM pay WHERE salary::INT > 0", [3]],
  [`SELECT count(*) FROM pay WHERE CASE WHEN name = 'boss' ${BOOM} ELSE true END`, [3]],
  [`SELECT count(*) FROM pay WHERE CASE WHEN id IS NULL ${BOOM} ELSE true END`, [3]],
  [`SELECT count(*) FROM pay WHERE salary >= 7000000 AND CASE WHEN id IS NULL ${BOOM} ELSE true END`, [0]],
  ["SELECT sum(salary * 2) FROM pay", [1200]],
  ["SELECT count(*) FROM (SELECT 12 % id AS n FROM pay) WHERE n = 0", [3]],
  ["SELECT count(*) FROM (SELECT id FROM pay GROUP BY id HAVING 12 % id = 0)", [3]],
  ["SELECT count(*) FROM (SELECT id FROM pay UNION ALL SELECT id FROM pay) WHERE 12 % id = 0", [6]],
  ["SELECT count(*) FROM pay a JOIN pay b ON a.id = b.id WHERE 12 % b.id = 0", [3]],
  [
    "SELECT count(*) FROM pay a JOIN (SELECT n_nationkey + 1 AS k FROM tpch.nation) n ON a.id = k WHERE 12 % k = 0",
    [3],
  ],
  [
    "SELECT count(*) FROM tpch.region LEFT JOIN pay ON salary * 2 = (r_regionkey + 1) * 200 WHERE id IS NULL AND r_regionkey < 5",
    [2],
  ],
  ["SELECT count(*) FROM tpch.region WHERE r_regionkey IN (SELECT 12 % id FROM pay)", [1]],
  ["SELECT count(*) FROM tpch.region WHERE EXISTS (SELECT 1 FROM pay WHERE id = r_regionkey AND salary * 2 > 0)", [3]],
  ["SELECT (SELECT name FROM pay WHERE salary > 260)", ["cy"]],
  ["SELECT count(*) FROM (SELECT id, rank() OVER (PARTITION BY id ORDER BY salary) FROM pay) WHERE 12 % id = 0", [3]],
  ["SELECT count(*) FROM pay WHERE 12 % (id - 2) = 0", "QUERY_FAILED"],
];
