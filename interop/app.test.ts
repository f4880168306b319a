// The MCP App in Chromium, under the official host bridge, with results from the built server.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import { connect, SHOWS_APPS } from "../test/support/client.js";
import { sampleConfig } from "../test/support/sample-lake.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { startChat } from "./clients/chat.js";

const folder = temporaryFolder();
const revenue = {
  name: "revenue",
  expression: "sum(orders.total)",
  unit: "EUR",
  format: "#,##0",
  description: "<b>Sales</b>",
};
const datasets = [{ name: "orders", source: "lake.sales.orders", time: "ordered_at" }];
writeFileSync(join(folder, "model.yaml"), JSON.stringify({ datasets, metrics: [revenue] }));
const args = ["--config", sampleConfig({ "semantic-models": folder, limits: { timeout: "5m" } })];
const [{ client, call }, plain, { page, show, faults }] = await Promise.all([
  connect(args, {}, SHOWS_APPS),
  connect(args),
  startChat(),
]);

afterEach(() => expect(faults.splice(0)).toEqual([]));

const soon = (read: () => Promise<unknown>) => expect.poll(read, { timeout: 60_000 });
const column = (app, number: number) => app.locator(`tbody td:nth-child(${number})`).allTextContents();
const rounded = (value: unknown) => Math.round(Number(value)).toLocaleString("en-US");
const series = (count: number) => ({
  sql: `SELECT i AS x, i * 2 AS y FROM range(${count}) t(i)`,
  type: "line",
  x: "x",
  y: "y",
});

test("the table sorts exact values by keyboard", async () => {
  const values = ["9007199254740993", "NULL", "-5", "9007199254740992", "10"];
  const app = await show(client, "run-sql", { sql: `SELECT unnest([${values}]) AS n` });
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  const ascending = ["-5", "10", "9007199254740992", "9007199254740993"];
  for (const [order, expected] of [
    ["ascending", [...ascending, "NULL"]],
    ["descending", [...ascending.toReversed(), "NULL"]],
    [null, values],
  ]) {
    await page.keyboard.press("Enter");
    await soon(() => column(app, 1)).toEqual(expected);
    expect(await app.locator("th").getAttribute("aria-sort")).toBe(order);
  }
});

test("a metric has its unit, format, exact values, definition, SQL and snapshots", async () => {
  const { data } = await call("run-sql", {
    sql: "SELECT sum(total) FROM sales.orders GROUP BY ROLLUP (tenant) ORDER BY tenant",
  });
  const [acme, globex, all] = data.rows.flat();
  const app = await show(client, "query-metrics", {
    metrics: ["revenue"],
    by: ["orders.tenant"],
    order_by: ["orders.tenant"],
    totals: true,
  });
  expect(await app.locator("th").allTextContents()).toEqual(["orders.tenant", "revenueEUR"]);
  expect(await column(app, 2)).toEqual([acme, globex].map(rounded));
  expect(await app.locator("tfoot td").allTextContents()).toEqual(["Total", rounded(all)]);
  await app.getByRole("button", { name: "Exact values" }).press("Space");
  await soon(() => column(app, 2)).toEqual([acme, globex]);
  await app.locator("summary").press("Enter");
  for (const text of ["<b>Sales</b>", "sum(orders.total)", "GROUP BY", data.snapshots[0].split("@")[1]]) {
    await soon(() => app.locator("details").innerText()).toContain(text);
  }
});

test("an explained change has its figures and its definition", async () => {
  const request = { metric: "revenue", period: "2026-06" };
  const { data } = await call("explain-change", request);
  const app = await show(client, "explain-change", request);
  expect(await app.locator(".headline dd").allTextContents()).toEqual(
    [data.before, data.after, data.change].map((each) => `${rounded(each)} EUR`),
  );
  expect(await app.locator(".notices li").allTextContents()).toEqual(data.notices);
  expect(await app.locator("details").textContent()).toContain("sum(orders.total)");
});

test("a chart of 10,000 rows has every one, by keyboard, by pointer and in its table", async () => {
  const app = await show(client, "chart", series(10_000));
  const tooltip = () => app.locator(".tooltip dd").allTextContents();
  await app.locator("svg path").first().waitFor({ state: "attached" });
  await app.locator(".frame").press("End");
  await soon(tooltip).toEqual(["9999", "19998"]);
  await app.locator(".frame").hover({ position: { x: 1, y: 270 } });
  await soon(tooltip).toEqual(["0", "0"]);
  await app.getByRole("button", { name: "Table" }).click();
  await app.getByRole("button", { name: "Next" }).click();
  await soon(() => app.getByRole("status").textContent()).toBe("101–200 of 10,000 rows");
  for (const _ of ["ascending", "descending"]) await app.getByRole("button", { name: "y", exact: true }).click();
  await soon(async () => (await column(app, 2))[0]).toBe("19998");
});

test("given only some of a chart's rows, it shows the server's picture and the notice", async () => {
  const app = await show(plain.client, "chart", series(500));
  await soon(() => app.locator("img").evaluate((image) => image.naturalWidth)).toBeGreaterThan(0);
  expect(await app.locator("svg").count()).toBe(0);
  expect(await app.locator(".notices").innerText()).toContain("all 500 rows");
});

test.each([{ type: "bar", color: "c", stack: true }, { type: "pie" }, { type: "heatmap", color: "c" }])(
  "values stay text, and a narrow page does not overflow, in a $type chart",
  async (kind) => {
    const markup = `<img src=x onerror=alert(1)></script>${"w".repeat(80)}`;
    const sql = `SELECT '${markup}' || i AS "<u>", '<u>' AS c, i + 1 AS y FROM range(2) t(i)`;
    const app = await show(client, "chart", { sql, x: "<u>", y: "y", title: markup, ...kind }, { width: 320 });
    const overflow = () => app.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    await app.locator("svg path").first().waitFor({ state: "attached" });
    await app.locator(".frame").press("End");
    await soon(() => app.locator(".tooltip dd").allTextContents()).toEqual([
      `${markup}1`,
      ...(kind.color ? ["<u>"] : []),
      "2",
    ]);
    expect(await overflow()).toBe(0);
    await app.getByRole("button", { name: "Table" }).click();
    await app.locator("summary").click();
    await soon(() => column(app, 1)).toEqual([`${markup}0`, `${markup}1`]);
    expect([await app.locator("img, u").count(), await overflow()]).toEqual([0, 0]);
  },
);

test("long labels that differ only in the middle stay apart on a narrow page", async () => {
  const sql = "SELECT repeat('start ', 9) || i || repeat(' end', 9) AS x, i AS y FROM range(1, 4) t(i)";
  const app = await show(client, "chart", { sql, type: "bar", x: "x", y: "y" }, { width: 320 });
  const labels = () => app.locator("svg text", { hasText: "start" }).allTextContents();
  await soon(labels).toEqual([1, 2, 3].map((number) => expect.stringContaining(`start ${number} end`)));
});

test("it says when there are no rows or an error, and follows the host's theme and asks for its height", async () => {
  expect(await (await show(client, "run-sql", { sql: "SELECT 1 WHERE false" })).innerText()).toContain("No rows");
  const app = await show(client, "run-sql", { sql: 'FROM "<i>"' });
  expect(await app.getByRole("alert").innerText()).toMatch(/NOT_FOUND.*<i>/s);
  const background = () => app.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(await background()).toBe("rgb(255, 255, 255)");
  await page.evaluate(() => bridge.setHostContext({ theme: "dark" }));
  await soon(background).toBe("rgb(28, 29, 32)");
  await page.evaluate(() =>
    bridge.setHostContext({ styles: { variables: { "--color-background-primary": "#010203" } } }),
  );
  await soon(background).toBe("rgb(1, 2, 3)");
  await soon(() => app.evaluate((main) => Math.abs(innerHeight - main.offsetHeight))).toBeLessThanOrEqual(1);
  await page.evaluate(() => bridge.teardownResource({}));
});
