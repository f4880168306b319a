import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BIN, isolatedEnv } from "../support/client.js";
import { temporaryFolder } from "../support/warehouse.js";

const cwd = temporaryFolder();
const run = (...args: string[]) =>
  spawnSync(process.execPath, [BIN, "model", ...args], { cwd, env: isolatedEnv(), encoding: "utf8" });
writeFileSync(
  join(cwd, "cube.yml"),
  "cubes:\n  - name: orders\n    sql_table: public.orders\nviews:\n  - name: sales\n",
);

test("import needs no lake, and keeps its report off stdout", () => {
  const { status, stdout, stderr } = run("import", "cube.yml", "--namespace", "lake.sales");
  expect([status, stdout]).toEqual([0, "datasets:\n  - name: orders\n    source: lake.sales.orders\n"]);
  expect(stderr).toContain('Left out:\n  cube.yml:5: view "sales"');
});

test("--output writes a new file, and never overwrites one", () => {
  expect(run("import", "cube.yml", "--output", "models/new.yaml").stdout).toBe("");
  const again = run("import", "cube.yml", "--namespace", "other", "--output", "models/new.yaml");
  expect([again.status, again.stderr]).toEqual([1, "error: models/new.yaml exists already. Name a new file.\n"]);
  expect(readFileSync(join(cwd, "models/new.yaml"), "utf8")).toContain("public.orders");
});

test.each([
  ["missing.yml", undefined, "missing.yml: there is no such file"],
  ["empty.yml", "", "no dataset can be imported"],
  ["ours.yml", "datasets: [{ name: a, source: b }]", "loads as it is"],
])("importing %s fails with the cause", (file, text, cause) => {
  if (text !== undefined) writeFileSync(join(cwd, file), text);
  expect(run("import", file)).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining(cause) });
});

test("export shows a caller only what they may see", () => {
  const [all, some] = [run("export", "--demo"), run("export", "--demo", "--as", "nobody")];
  expect(all.stdout).toMatch(/^version: 0\.2\.0\.dev0\n.*name: revenue/s);
  expect(some.stdout + some.stderr).not.toContain("revenue");
});
