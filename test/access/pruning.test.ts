import { expect, test } from "vitest";
import { connect } from "../support/client.js";
import { twinConfig } from "./twin-lakes.js";

test("whether an error is reached does not tell how large a small table's hidden values are", async () => {
  // Only in the right lake does another tenant have a total this large.
  const sql =
    "SELECT count(*) FROM orders, (SELECT error('reached') AS e FROM range(2)) WHERE total = 5000 AND code = e";
  const [left, right] = await Promise.all(
    (["left", "right"] as const).map(async (side) => {
      const lake = await connect(["--config", twinConfig(side), "--as", "ana"]);
      return (await lake.call("run-sql", { sql })).text;
    }),
  );
  expect(left).toBe(right);
});
