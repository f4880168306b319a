import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { runCli } from "../test/cli/run-cli.js";
import { BIN, isolatedEnv } from "../test/support/client.js";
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

test("the commands of docs/roll-out.md run as written", async () => {
  const page = readFileSync(new URL("../docs/roll-out.md", import.meta.url), "utf8");
  const blocks = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block);
  const script = `lakehouse-mcp() { node "$BIN" "$@" || echo "exit $? from $1 $2"; }\n${blocks.join("")}`;
  const env = isolatedEnv({ BIN, PATH: process.env.PATH ?? "" });
  const { stdout } = await promisify(execFile)("bash", ["-ec", script], { cwd: temporaryFolder(), env });
  expect(stdout.match(/^exit .*/gm)).toEqual(["exit 1 from check --against"]);
  expect(stdout).toContain("email: hash");
  expect(stdout).toContain("3 tests passed");
  expect(stdout).toMatch(/^metric +revenue was/m);
}, 600_000);
