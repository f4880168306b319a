import { describe, expect, test } from "vitest";
import { draw } from "../../src/tools/chart/chart.js";
import { CHART_TYPES, type Plot } from "../../src/tools/chart/plot.js";
import { type PlotRequest, plotOf } from "../../src/tools/chart/plot-of.js";
import { svgOf } from "../../src/tools/chart/worker/svg.js";
import { errorOf, openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";

const ZONE = "America/New_York";
const lake = openLake(SAMPLE_WAREHOUSE, { "time-zone": ZONE });

const plotted = async (sql: string, request: Partial<PlotRequest> = {}) =>
  plotOf(await lake.query(sql), { type: "bar", x: "x", y: "y", ...request }, ZONE);
const xs = ({ points }: Plot) => points.map(({ x }) => x);
const textsOf = async (plot: Plot) =>
  [...(await svgOf(plot)).matchAll(/>([^<>]+)<\/t(?:ext|span)>/g)].map(([, text]) => text);

describe("values", () => {
  test.each(["-1.25::DECIMAL(38, 2)", "9007199254740993::BIGINT", "1e30::HUGEINT", "7::UTINYINT", "0.5::FLOAT"])(
    "%s is a number",
    async (value) => {
      const { plot } = await plotted(`SELECT ${value} AS x, x AS y`, { type: "scatter" });
      const number = Number.parseFloat(value);
      expect(plot.points).toEqual([{ x: number, y: number, series: 0 }]);
    },
  );

  test.each([
    ["DATE '0099-03-01'", "0099-03-01T00:00:00Z"],
    ["TIMESTAMP '2026-03-08 02:30:00.25'", "2026-03-08T02:30:00.250Z"],
    ["TIMESTAMP_NS '2026-03-01 12:00:00'", "2026-03-01T12:00:00Z"],
    ["TIMESTAMPTZ '2026-11-01 01:30:00-04'", "2026-11-01T05:30:00Z"],
    ["TIMESTAMPTZ '2026-11-01 01:30:00-05'", "2026-11-01T06:30:00Z"],
  ])("%s has its place in time", async (value, instant) => {
    expect(xs((await plotted(`SELECT ${value} AS x, 1 AS y`)).plot)).toEqual([Date.parse(instant)]);
  });

  test("rows that have no place are counted in a notice", async () => {
    const sql = "FROM (VALUES (1, 1::DOUBLE), (2, NULL), (3, 'nan'), (4, 'inf'), (NULL, 5)) t(x, y)";
    const { plot, notices } = await plotted(sql, { type: "line" });
    expect(plot.points.map(({ y }) => y)).toEqual([1, null, null, null]);
    expect(notices).toEqual([expect.stringContaining("leaves out 4 of 5 rows")]);
  });

  test("values whose labels are alike stay apart", async () => {
    const { plot } = await plotted("FROM (VALUES (NULL, 1), ('(NULL)', 2), ('', 3), (' ', 4)) t(x, y)");
    expect(xs(plot)).toEqual([0, 1, 2, 3]);
  });

  test("long labels that differ only in the middle show where they differ", async () => {
    const x = "'https://shop.example.com/catalogue/' || name || '/reviews?sort=newest'";
    const { plot } = await plotted(`SELECT ${x} AS x, 1 AS y FROM (VALUES ('boots'), ('hats')) t(name)`);
    expect(plot.x).toMatchObject({ labels: [expect.stringContaining("/boots/"), expect.stringContaining("/hats/")] });
  });

  test("a series keeps its colour whichever row comes first", async () => {
    const { plot } = await plotted("FROM (VALUES (1, 1, 'b'), (1, 2, 'a')) t(x, y, c)", { color: "c" });
    expect(plot).toMatchObject({ series: { labels: ["a", "b"] }, points: [{ series: 1 }, { series: 0 }] });
  });
});

describe("parts of a whole, and grids", () => {
  const sparse = "FROM (VALUES (2, 5, 'b'), (2, 3, 'a'), (1, -4, 'c'), (1, 7, 'b'), (1, -2, 'a')) t(x, y, c)";
  const extents = ({ points }: Plot) => points.map(({ base, y }) => [base, base + y]);

  test("a stack piles each sign away from zero, in the legend's order", async () => {
    const { plot } = await plotted(sparse, { color: "c", stack: true });
    expect(extents(plot)).toEqual([
      [3, 8],
      [0, 3],
      [-2, -6],
      [0, 7],
      [0, -2],
    ]);
    expect(await textsOf(plot)).toEqual(expect.arrayContaining(["−6", "8"]));
  });

  test("a stacked area closes its gaps with zero, and says so", async () => {
    const { plot, notices } = await plotted(`${sparse} WHERE y > 0`, { type: "area", color: "c", stack: true });
    expect(extents(plot)).toEqual([
      [3, 8],
      [0, 3],
      [0, 7],
      [0, 0],
    ]);
    expect(notices).toEqual([expect.stringContaining("drawn as zero")]);
  });

  test("a pie names every share, and rounds none away", async () => {
    const sql = "FROM (VALUES ('<a>', 7500), ('b', 2499), ('c', 1), ('d', 0), ('e', NULL)) t(x, y)";
    expect(await textsOf((await plotted(sql, { type: "pie" })).plot)).toEqual(
      expect.arrayContaining(["&lt;a&gt;: 75.0%", "b: 25.0%", "c: &lt;0.1%", "d: 0.0%", "e: no value"]),
    );
  });

  test.each([
    { y: "c", color: "y" },
    { y: "y", color: "c" },
  ])("a heat map has a cell for each row, and its numbers ascend: %o", async (request) => {
    const { plot } = await plotted(sparse, { type: "heatmap", ...request });
    expect(plot).toMatchObject({ x: { labels: ["1", "2"] }, series: { labels: ["b", "a", "c"] }, yTitle: "y" });
    expect(plot.points[2]).toEqual({ x: 0, y: -4, series: 2 });
    expect((await svgOf(plot)).match(/stroke="white"/g)).toHaveLength(5);
  });
});

describe("the picture", () => {
  test("bars keep the query's order, for dates too", async () => {
    const days = "SELECT DATE '2026-01-01' + i::INT AS x, 1 AS y FROM range(3) t(i) ORDER BY x";
    const texts = await textsOf((await plotted(`${days} DESC`)).plot);
    expect(texts.slice(0, 3)).toEqual(["2026-01-03", "2026-01-02", "2026-01-01"]);
    expect((await plotted(days)).plot.x.kind).toBe("time");
  });

  test.each(CHART_TYPES.filter((type) => type !== "pie"))("names and labels stay text in a %s chart", async (type) => {
    const name = `a.b[0]'\\ + datum`;
    const sql = `SELECT x AS "${name}", 1 AS "__proto__" FROM (VALUES ('<image href="a.png"/>&'), ('x' || chr(0) || chr(65535))) t(x)`;
    const { plot } = await plotted(sql, { type, x: name, y: "__proto__", color: name, title: "{{1}} </text>" });
    expect(await svgOf(plot)).not.toContain("<image");
    expect(await textsOf(plot)).toEqual(
      expect.arrayContaining([
        name,
        "__proto__",
        "{{1}} &lt;/text&gt;",
        "x\ufffd\ufffd",
        '&lt;image href="a.png"/&gt;&amp;',
      ]),
    );
  });

  test.each(["constructor", "width", "null"])("a column and its value may be %s", async (name) => {
    const { plot } = await plotted(`SELECT '${name}' AS "${name}", 1 AS y`, { x: name, color: name, title: name });
    expect((await textsOf(plot)).filter((text) => text === name)).toHaveLength(5);
  });

  test("a NULL in time has no bar", async () => {
    const { plot } = await plotted(
      "FROM (VALUES (DATE '2026-01-01', -1), ('2026-01-02', NULL), ('2026-01-03', 2)) t(x, y)",
    );
    expect((await svgOf(plot)).match(/fill="#4c78a8"/g)).toHaveLength(2);
  });

  test("drawing stops when its call does", async () => {
    const { plot } = await plotted("SELECT 1 AS x, 1 AS y");
    await expect(draw(plot, ZONE, AbortSignal.timeout(20))).rejects.toMatchObject({ name: "TimeoutError" });
  });
});

test.each<[string, string, Partial<PlotRequest>, RegExp]>([
  ["an unknown column", "SELECT 1 AS x, 2 AS total", { y: "totl" }, /^INVALID_ARGUMENT.*Did you mean "total"/],
  ["a name that two columns have", "SELECT 1 AS x, 2 AS y, 3 AS y", {}, /^INVALID_ARGUMENT.*several columns/],
  ["text as y", "SELECT 1 AS x, '2' AS y", {}, /^INVALID_ARGUMENT: y must be a number.*VARCHAR/],
  ["a list as y", "SELECT 1 AS x, [2.5] AS y", {}, /^INVALID_ARGUMENT: y must be a number/],
  ["no rows", "SELECT 1 AS x, 2 AS y WHERE false", {}, /^INVALID_ARGUMENT.*no rows/],
  ["only NULLs", "SELECT 1 AS x, NULL::INT AS y", {}, /^INVALID_ARGUMENT.*nothing to draw/],
  ["two bars in one place", "SELECT 'a' AS x, i AS y FROM range(2) t(i)", {}, /^INVALID_ARGUMENT.*GROUP BY/],
  ["too many categories", "SELECT 'c' || i AS x, i AS y FROM range(61) t(i)", {}, /^LIMIT_EXCEEDED.*60 categories/],
  ["too many series", "SELECT i AS x, i AS y FROM range(11) t(i)", { color: "x" }, /^LIMIT_EXCEEDED.*10 series/],
  ["a negative slice", "SELECT i AS x, i - 1 AS y FROM range(3) t(i)", { type: "pie" }, /^INVALID_ARGUMENT.*value -1/],
  ["an infinite slice", "FROM (VALUES (1, 1e0), (2, 'inf')) t(x, y)", { type: "pie" }, /^INVALID_ARGUMENT.*value inf/],
  ["a pie of nothing", "SELECT 'a' AS x, 0 AS y", { type: "pie" }, /^INVALID_ARGUMENT.*adds up to zero/],
  ["a slice twice", "SELECT 'a' AS x, 1 AS y FROM range(2)", { type: "pie" }, /^INVALID_ARGUMENT.*GROUP BY\.$/],
  ["too many slices", "SELECT i AS x, i AS y FROM range(11) t(i)", { type: "pie" }, /^LIMIT_EXCEEDED.*10 slices/],
  ["a pie of series", "SELECT 1 AS x, 2 AS y", { type: "pie", color: "y" }, /^INVALID_ARGUMENT.*no color/],
  ["a cell twice", "SELECT 1 AS x, 1 AS y, i FROM range(2) t(i)", { type: "heatmap", color: "i" }, /GROUP BY\.$/],
  ["a heat map with no number", "SELECT 1 AS x, 2 AS y", { type: "heatmap" }, /^INVALID_ARGUMENT.*needs color/],
  ["stacked lines", "SELECT 1 AS x, 2 AS y", { type: "line", stack: true }, /^INVALID_ARGUMENT: stack is for/],
  ["a negative band", "SELECT 1 AS x, -2 AS y", { type: "area", color: "x", stack: true }, /value -2/],
  [
    "bars too thin to see",
    "FROM (VALUES (DATE '2000-01-01', 1), ('2000-01-02', 1), ('2026-01-01', 1)) t(x, y)",
    {},
    /^LIMIT_EXCEEDED.*line chart/,
  ],
])("refuses %s", async (_, sql, request, error) => {
  expect(await errorOf(plotted(sql, request))).toMatch(error);
});
