import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tableFromIPC } from "apache-arrow";
import { describe, expect, test, vi } from "vitest";
import type { Export } from "../../src/tools/export/export.js";
import { ACCESS } from "../server/http/tenants.js";
import { BIN, connect, isolatedEnv } from "../support/client.js";
import { bareDuckDb } from "../support/lake.js";
import { auditRecords, sampleConfig } from "../support/sample-lake.js";

const ENDLESS = "SELECT i FROM range(1000000000000) t(i) WHERE hash(i) % 50 = 0";
const FORMATS = ["arrow", "parquet", "csv"];
const PATIENT = { timeout: 20_000 };

async function serve(settings: object = {}, ...flags: string[]) {
  const config = sampleConfig(settings);
  const server = await connect(["--config", config, ...flags]);
  const folder = join(dirname(config), "exports");
  const save = (sql: string, format = "csv", rest = {}) =>
    server.call<Export & { path: string }>("export", { sql, format, ...rest });
  async function content(sql: string, format = "csv", rest = {}): Promise<Buffer> {
    const { data, error } = await save(sql, format, rest);
    expect(error).toBeUndefined();
    return readFileSync(data.path);
  }
  return { ...server, config, folder, save, content, files: () => (existsSync(folder) ? readdirSync(folder) : []) };
}

const lake = await serve();
const duckdb = await bareDuckDb();
const lines = (content: Buffer) => content.toString().trimEnd().split("\n");

describe("the file", () => {
  test("is private, audited, and described without its rows", async () => {
    const { data, text } = await lake.save("SELECT 'x' || (41 + i) AS v FROM range(3) t(i)");
    expect(readFileSync(data.path, "utf8")).toBe("v\nx41\nx42\nx43\n");
    expect(data).toMatchObject({ rows: 3, bytes: 14, columns: [{ name: "v", type: "VARCHAR" }] });
    expect(text).toContain(data.path);
    expect(text).not.toContain("x42");
    expect([statSync(data.path).mode & 0o777, statSync(lake.folder).mode & 0o777]).toEqual([0o600, 0o700]);
    expect(auditRecords(lake.config).at(-1)).toMatchObject({ tool: "export", outcome: "ok", rows: 3 });
  });

  test.each(FORMATS)("holds every row in the query's order, as %s", async (format) => {
    const count = 300_000;
    const { data } = await lake.save(`SELECT i::INT AS i FROM range(${count}) t(i) ORDER BY i DESC`, format);
    const values =
      format === "arrow"
        ? [...(tableFromIPC(readFileSync(data.path)).getChild("i") ?? [])]
        : (await duckdb.runAndReadAll(`FROM '${data.path}'`)).getColumns()[0]?.map(Number);
    expect(values?.length).toBe(count);
    expect(values?.findIndex((value, index) => value !== count - 1 - index)).toBe(-1);
  });

  test("comes with a notice when a join inflates a sum in it, and only then", async () => {
    const notices = async (column: string) =>
      (await lake.save(`SELECT sum(${column}) FROM orders o JOIN order_items i ON i.order_id = o.id`)).data.notices;
    expect(await notices("o.total")).toContainEqual(expect.stringMatching(/orders.total is likely wrong/));
    expect((await notices("i.quantity")).join()).not.toContain("likely wrong");
  });

  test("keeps its columns when there are no rows", async () => {
    const sql = "SELECT 1 AS a, ['b'] AS b WHERE false";
    expect(tableFromIPC(await lake.content(sql, "arrow")).schema.names).toEqual(["a", "b"]);
    expect(lines(await lake.content(sql))).toEqual(["a,b"]);
    const { data } = await lake.save(sql, "parquet");
    expect((await duckdb.runAndReadAll(`FROM '${data.path}'`)).columnNames()).toEqual(["a", "b"]);
  });

  test("keeps columns that share a name, under names that it reports", async () => {
    const { data } = await lake.save('SELECT 1 AS a, 2 AS "A", 3 AS a_1');
    expect(lines(readFileSync(data.path))).toEqual(["a,A_2,a_1", "1,2,3"]);
    expect(data.notices).toEqual(["Columns that repeat an earlier name were renamed: A_2."]);
  });

  test("gives Arrow the strings and lists of just the rows that pass a filter", async () => {
    const text = "'number ' || i || repeat('.', i % 90)";
    const sql = `SELECT * FROM (SELECT i::INT AS i, ${text} AS s, [${text}, NULL] AS l FROM range(9000) t(i) OFFSET 0)`;
    const table = tableFromIPC(await lake.content(`${sql} WHERE i % 7 = 3`, "arrow"));
    const expected = Array.from({ length: 1286 }, (_, n) => n * 7 + 3).map((i) => `number ${i}${".".repeat(i % 90)}`);
    expect(table.toArray().map(({ s, l }) => [s, ...l])).toEqual(expected.map((s) => [s, s, null]));
  });

  test("never holds a formula in CSV, and keeps negative numbers", async () => {
    const cells = ["=1+1", "+x", "-x", "@x", " =x", "\tx", "'=x", "-2+3", "-1.5", "a=b", "'a"];
    const list = cells.map((cell) => `'${cell.replaceAll("'", "''")}'`).join();
    expect(lines(await lake.content(`SELECT unnest([${list}]) AS "=cmd", -5 AS n`))).toEqual([
      "'=cmd,n",
      ...["'=1+1", "'+x", "'-x", "'@x", "' =x", "'\tx", "''=x", "'-2+3", "-1.5", "a=b", "'a"].map((c) => `${c},-5`),
    ]);
  });

  test.each([
    ["170141183460469231731687303715884105727::HUGEINT", "parquet", "an integer of 39 digits"],
    ["['infinity'::DATE]", "arrow", "an infinite date or time"],
    ["'-infinity'::TIMESTAMP_NS", "parquet", "an infinite date or time"],
    ["'24:00:00'::TIME", "arrow", "the time 24:00:00"],
    ["to_hours(3000000)", "arrow", "an interval of so many hours"],
  ])("is refused rather than change %s", async (value, format, what) => {
    expect((await lake.save(`SELECT ${value} AS v`, format)).error).toBe(
      `QUERY_FAILED: The format cannot hold ${what}, as in the column "v". Cast it to VARCHAR.`,
    );
  });

  test.each([
    ["SELECT repeat('🧊', 16384) AS v", /^LIMIT_EXCEEDED: A cell holds 32767 characters, and the column "v" has more/],
    ["SELECT if(i < 500000, i, error('late')) FROM range(600000) t(i) WHERE i % 100 = 0", /^QUERY_FAILED: late/],
  ])("is no workbook at all when a row fails: %s", async (sql, error) => {
    const before = lake.files();
    expect((await lake.save(sql, "xlsx")).error).toMatch(error);
    expect(lake.files()).toEqual(before);
  });

  test.each(["NULL", "[]", "MAP {}", "1::VARIANT", "'{}'::JSON", "'2026-01-01'::TIMESTAMP_S", "{a: (1, [NULL])}"])(
    "can hold %s in every format",
    async (value) => {
      for (const format of [...FORMATS, "xlsx"])
        expect((await lake.save(`SELECT ${value}`, format)).error).toBeUndefined();
    },
  );
});

describe("governance", async () => {
  const policies = [...ACCESS.policies, { on: "lake.sales.customers", columns: { email: "redact" } }];
  const ana = await serve({ access: { ...ACCESS, policies } }, "--as", "ana");

  test("filters rows and masks columns, and says so", async () => {
    const { data } = await ana.save("SELECT DISTINCT tenant, email FROM sales.customers");
    expect(lines(readFileSync(data.path))).toEqual(["tenant,email", "acme,"]);
    expect(data.notices.join()).toMatch(/email/);
    expect(data.scan).toEqual({ engine: "duckdb" });
  });

  test.each(["arrow", "parquet"])("leaves no trace in %s of where rows were left out", async (format) => {
    // The same rows, which reach the writer in chunks of different sizes.
    const rows = (spread: number) =>
      `SELECT i // ${spread} AS n FROM range(${300_000 * spread}) t(i)
       WHERE i % ${spread} = 0 AND (SELECT count(*) FROM sales.orders) > 0`;
    expect((await ana.content(rows(3), format)).equals(await ana.content(rows(7), format))).toBe(true);
  });

  test("refuses what run-sql refuses, in the same words", async () => {
    for (const sql of ["FROM supply.products", "COPY (SELECT 1) TO 'x'", "FROM read_text('x')", "SELECT nope"]) {
      const { error } = await ana.call("run-sql", { sql });
      expect(error).toBeDefined();
      expect((await ana.save(sql)).error).toBe(error);
    }
  });

  test("obeys max-scan", async () => {
    const small = await serve({ limits: { "max-scan": "1KB" } });
    expect((await small.save("FROM sales.orders")).error).toMatch(/^LIMIT_EXCEEDED: .*max-scan/);
  });

  test("reads one table as its net changes with since, and refuses several", async () => {
    const { history } = (await lake.call<{ history: { snapshot: string }[] }>("time-travel", { table: "orders" })).data;
    const since = history.at(-1)?.snapshot;
    const sql = "SELECT _change, count(*) FROM orders GROUP BY ALL ORDER BY ALL";
    const { rows } = (await lake.call("time-travel", { table: "orders", since, sql })).data;
    expect(lines(await lake.content(sql, "csv", { since })).slice(1)).toEqual(rows.map((row) => row.join()));
    expect((await lake.save("FROM orders, customers", "csv", { since })).error).toMatch(
      /^INVALID_ARGUMENT: .*exactly one table.*lake.sales.orders and lake.sales.customers/,
    );
  });
});

describe("no file is left", () => {
  test.each(FORMATS)("by an export past its limit, as %s", async (format) => {
    const small = await serve({ limits: { "max-export-size": "10KB" } });
    for (const count of [20_000, 1e12]) {
      const { error } = await small.save(`SELECT hash(i) FROM range(${count}) t(i)`, format);
      expect(error).toMatch(/^LIMIT_EXCEEDED: .*limits.max-export-size/);
      expect(small.files()).toEqual([]);
    }
  });

  test.each(FORMATS)("by a query that fails after many rows, as %s", async (format) => {
    const before = lake.files();
    const { error } = await lake.save("SELECT if(i < 2500000, i, error('late')) FROM range(2600000) t(i)", format);
    expect([error, lake.files()]).toEqual(["QUERY_FAILED: late", before]);
  });

  test("by a call that times out", async () => {
    const hurried = await serve({ limits: { timeout: "4s" } });
    expect((await hurried.save(ENDLESS)).error).toMatch(/^TIMEOUT/);
    expect(hurried.files()).toEqual([]);
  });

  test.runIf(process.platform === "linux")("by a call that is cancelled, or whose worker is killed", async () => {
    const server = await serve();
    const isWriting = () => {
      const [work = "none"] = server.files();
      expect(statSync(join(server.folder, work, work.replace("partial", "csv"))).size).toBeGreaterThan(0);
    };
    const cancel = new AbortController();
    const call = { name: "export", arguments: { sql: ENDLESS, format: "csv" } };
    const cancelled = server.client.callTool(call, { signal: cancel.signal }).catch(() => {});
    await vi.waitFor(isWriting, PATIENT);
    cancel.abort();
    await cancelled;
    await vi.waitFor(() => expect(server.files()).toEqual([]), PATIENT);

    const reply = server.save(ENDLESS);
    await vi.waitFor(isWriting, PATIENT);
    const workers = readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, "utf8").trim().split(" ");
    for (const pid of workers.map(Number)) if (pid > 0) process.kill(pid, "SIGKILL");
    expect((await reply).error).toMatch(/^QUERY_FAILED: The query's worker process stopped/);
    expect(server.files()).toEqual([]);
  });

  test.runIf(process.platform === "linux").each(FORMATS)("by a disk that takes no more, as %s", (format) => {
    const config = sampleConfig();
    const args = JSON.stringify({ sql: "SELECT hash(i) FROM range(500000) t(i)", format });
    // A limit on the size of this one process's files stands in for a full disk.
    const script = 'ulimit -f 200; trap "" XFSZ; "$@" 2>&1; true';
    const command = [process.execPath, BIN, "--config", config, "call", "export", args];
    const output = execFileSync("sh", ["-c", script, "sh", ...command], { env: isolatedEnv(), encoding: "utf8" });
    expect(output).toContain("UNAVAILABLE: The export could not be written. The server's disk is full.");
    expect(readdirSync(join(dirname(config), "exports"))).toEqual([]);
  });

  test("after exports.keep", async () => {
    const brief = await serve({ exports: { path: "./exports", keep: "1s" } });
    expect((await brief.save("SELECT 1")).error).toBeUndefined();
    await vi.waitFor(() => expect(brief.files()).toEqual([]), PATIENT);
  });

  test("by an earlier process, while other files stay", async () => {
    const first = await serve();
    const [old, fresh] = [(await first.save("SELECT 1")).data.path, (await first.save("SELECT 2")).data.path];
    await first.close();
    const [abandoned, foreign] = [old.replace(/csv$/, "partial"), join(first.folder, "notes.csv")];
    mkdirSync(abandoned);
    writeFileSync(foreign, "");
    for (const path of [old, abandoned, foreign]) utimesSync(path, 1, 1);
    await (await connect(["--config", first.config])).call("list-tables");
    expect([old, abandoned, fresh, foreign].map((path) => existsSync(path))).toEqual([false, false, true, true]);
  });
});

test("one caller keeps at most four times the largest export, whatever others keep", async () => {
  const ana = await serve({ access: ACCESS, limits: { "max-export-size": "1KB" } }, "--as", "ana");
  const sql = "SELECT repeat('x', 900) AS v";
  for (let kept = 0; kept < 4; kept++) await ana.content(sql);
  expect((await ana.save(sql)).error).toMatch(/^LIMIT_EXCEEDED: One caller may keep/);
  const gus = await connect(["--config", ana.config, "--as", "gus"]);
  expect((await gus.call("export", { sql, format: "csv" })).error).toBeUndefined();
});
