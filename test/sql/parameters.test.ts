import { expect, test } from "vitest";
import { withParameters } from "../../src/sql/parameters.js";
import { contractLake } from "../contracts/contract-lake.js";

const lake = contractLake().start();
const FROM = "FROM (VALUES (1, 'b'), (2, 'a')) v(n, s)";

test.each([
  [
    `SELECT n, s ${FROM} ORDER BY ?, n`,
    [
      [1, "b"],
      [2, "a"],
    ],
  ],
  [`SELECT count(*) ${FROM} GROUP BY ?`, [[2]]],
  [`SELECT count(*) ${FROM} GROUP BY ROLLUP (?)`, [[2], [2]]],
  [`SELECT DISTINCT ON (?) n, s ${FROM} ORDER BY n`, [[1, "b"]]],
  [`SELECT $1, count(*) ${FROM} GROUP BY $1 LIMIT $1`, [[2, 2]]],
  [`SELECT n, s ${FROM} UNION ALL SELECT ?, 'c' ORDER BY 2 DESC LIMIT 1`, [[2, "c"]]],
])("a parameter is a value, never a column's position: %s", async (sql, expected) => {
  const { session } = await lake.enter();
  const bound = await session.analyze((analyzer, signal) =>
    withParameters(sql, [{ name: "", sql: "2" }], analyzer, signal),
  );
  expect((await lake.query(bound)).rows).toEqual(expected);
});
