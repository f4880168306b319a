import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BIN, type Connection, connect, isolatedEnv } from "../support/client.js";
import { auditRecords, sampleConfig } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";

const settings = { "time-zone": "Asia/Tokyo", limits: { "max-result-size": "2KB", "max-rows": 3000 } };
const config = sampleConfig(settings);
const server = await connect(["--config", config], { TZ: "UTC" });

const line = (sql: string) => ({ sql, type: "line", x: "x", y: "y" });
const upTo = (count: number, y = "i") => line(`SELECT i AS x, ${y} AS y FROM range(${count}) t(i)`);

async function pictureOf({ client }: Connection, args: Record<string, unknown>): Promise<string> {
  const { content } = await client.callTool({ name: "chart", arguments: args });
  const [, image] = content;
  if (image?.type !== "image") throw new Error(JSON.stringify(content));
  return image.data;
}

test("a chart comes with the result that run-sql gives", async () => {
  const args = line("SELECT status AS x, count(*) AS y FROM sales.orders GROUP BY ALL ORDER BY ALL");
  const { data, text } = await server.call("run-sql", { sql: args.sql });
  const reply = await server.client.callTool({ name: "chart", arguments: args });
  expect(reply.structuredContent).toEqual(data);
  expect(reply.content).toEqual([
    { type: "text", text },
    { type: "image", mimeType: "image/png", data: expect.stringMatching(/^iVBORw0KGgo/) },
  ]);
});

test("rows that do not fit the result are still drawn and audited", async () => {
  const { data } = await server.call("chart", upTo(3000, "i / 7"));
  expect(data).toMatchObject({ truncated: true, notices: [expect.stringContaining("all 3000 rows")] });
  expect(JSON.stringify(data).length).toBeLessThanOrEqual(2048);
  expect(auditRecords(config).at(-1)).toMatchObject({ tool: "chart", rows: 3000 });
  expect(await pictureOf(server, upTo(3000, "if(i = 2999, 0, i)"))).not.toBe(await pictureOf(server, upTo(3000)));
});

test("more rows than a chart can show are refused", async () => {
  expect((await server.call("chart", upTo(3001))).error).toMatch(/^LIMIT_EXCEEDED.*3000 rows.*Aggregate/);
});

test("times are drawn in the configured zone, whatever the host's", async () => {
  const hours = (start: string, x: string) => ({
    ...line(`SELECT ${start} + to_hours(i) AS "${x}", i AS y FROM range(9) t(i)`),
    x,
    title: "Hours",
  });
  const elsewhere = await connect(["--config", sampleConfig(settings)], { TZ: "America/Lima" });
  expect(await pictureOf(elsewhere, hours("TIMESTAMPTZ '2026-03-01 12:00:00+00'", "at"))).toBe(
    await pictureOf(server, hours("TIMESTAMP '2026-03-01 21:00:00'", "at (Asia/Tokyo)")),
  );
});

test("a notice names the characters that the font lacks", async () => {
  const { data } = await server.call("chart", line("SELECT 'Ελλάδα Київ 東' AS x, 1 AS y"));
  expect(data.notices).toEqual([expect.stringContaining("lacks some characters (東)")]);
});

test("call --output saves the picture, and is only for charts", () => {
  const file = join(temporaryFolder(), "chart.png");
  const call = (...args: string[]) =>
    spawnSync(process.execPath, [BIN, "--demo", "call", ...args, "--output", file], {
      env: isolatedEnv(),
      encoding: "utf8",
    });
  expect(call("chart", JSON.stringify(upTo(2)))).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^x,y\n0,0/),
  });
  expect(readFileSync(file).toString("latin1", 1, 4)).toBe("PNG");
  expect(call("list-tables")).toMatchObject({ status: 1, stderr: expect.stringContaining("only for chart") });
});
