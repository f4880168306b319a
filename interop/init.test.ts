import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli } from "../test/cli/run-cli.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { runWriter } from "./writer.js";

test.each([
  ["alone in its database", []],
  ["beside another", ["second"]],
])("from a .pyiceberg.yaml whose catalog is %s, init leads to the numbers that PyIceberg reads", async (_, second) => {
  const [home, folder] = [temporaryFolder(), temporaryFolder()];
  await runWriter("first_lake.py", [home, ...second]);

  const init = await runCli(folder, ["init"], { HOME: home });
  expect(init.stdout, init.stderr).toContain("Drafted 5 datasets, 4 keys, 3 relationships, 7 metrics.");
  expect((await runCli(folder, ["check"])).stdout).toContain("Passed: 0 failures, 0 warnings.");

  const by = ["customers.country", "time:month"];
  const ask = JSON.stringify({ metrics: ["orders_total_amount"], by, order_by: by });
  const { stdout, stderr } = await runCli(folder, ["call", "query-metrics", ask, "--json"]);
  expect(stderr).toBe("");
  expect(JSON.parse(stdout).rows).toEqual(JSON.parse(readFileSync(join(home, "answers.json"), "utf8")));
});
