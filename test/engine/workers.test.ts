import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { SpillFolders } from "../../src/engine/duckdb/spill.js";
import { LakehouseError } from "../../src/errors.js";
import { errorOf, openLake } from "../support/lake.js";
import { temporaryFolder, unpackWritten } from "../support/warehouse.js";
import { column, writeTable } from "./disk-table.js";

const warehouse = unpackWritten();
/** Takes minutes, and never looks at an interrupt. */
const STUBBORN = "SELECT levenshtein(repeat('a', 300000 + id), repeat('b', 300000)) FROM trino.mor";

/** The workers of one lake, which are told its cache folder on their command line. */
function workersOf({ config }: ReturnType<typeof openLake>): number[] {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,args="], { encoding: "utf8" }).split("\n");
  const own = lines
    .filter((line) => line.includes(config.cache.path))
    .map((line) => line.trim().split(/\s+/).map(Number));
  return own.filter(([, parent]) => parent === process.pid).map(([pid]) => pid ?? 0);
}

/** A lake that reports when a query has been handed to the engine. */
function watchedLake() {
  let started = () => {};
  const running = new Promise<void>((resolve) => {
    started = () => setTimeout(resolve, 300);
  });
  const lake = openLake(warehouse, {}, (run) => (...args) => {
    started();
    return run(...args);
  });
  return { lake, running };
}

describe.skipIf(process.platform === "win32")("a worker", () => {
  test("is ended by a cancel even inside a function that ignores interrupts, while others answer", async () => {
    const { lake, running } = watchedLake();
    const cancel = new AbortController();
    const stubborn = lake.as(undefined, cancel.signal).error(STUBBORN);
    await running;
    const [busy] = workersOf(lake);
    expect(await lake.rows("SELECT 1")).toEqual([[1]]);
    cancel.abort(new LakehouseError("TIMEOUT", "stop"));
    expect(await stubborn).toBe("TIMEOUT: stop");
    await expect.poll(() => workersOf(lake), { timeout: 5000 }).not.toContain(busy);
  });

  test("that dies fails only its own call", async () => {
    const { lake, running } = watchedLake();
    const query = lake.query(STUBBORN);
    const stubborn = errorOf(query);
    await running;
    for (const pid of workersOf(lake)) process.kill(pid, "SIGKILL");
    expect(await stubborn).toMatch(/^QUERY_FAILED: .*stopped unexpectedly/);
    // Without it, a contract would store the crash as a rule that fails.
    await expect(query).rejects.toMatchObject({ reason: "worker-stopped" });
    expect(await lake.rows("SELECT 1")).toEqual([[1]]);
  });

  test("leaves no process or spill folder when the engine closes", async () => {
    const { lake, running } = watchedLake();
    const stubborn = lake.error(STUBBORN);
    await running;
    await lake.engine.close();
    await stubborn;
    expect(workersOf(lake)).toEqual([]);
    expect(readdirSync(join(lake.config.cache.path, "spill"))).toEqual([]);
  });
});

test("what a killed server spilled is removed by the next, and a living server's is kept", () => {
  const cache = temporaryFolder();
  const living = new SpillFolders(cache).create();
  const spill = new URL("../../dist/engine/duckdb/spill.js", import.meta.url).href;
  const script = `
    import { writeFileSync } from "node:fs";
    import { SpillFolders } from ${JSON.stringify(spill)};
    writeFileSync(new SpillFolders(${JSON.stringify(cache)}).create() + "/block.tmp", "rows");
    process.kill(process.pid, "SIGKILL");`;
  spawnSync(process.execPath, ["--input-type=module", "--eval", script]);
  const [recent, stale] = [join(cache, "spill/elsewhere-1-a"), join(cache, "spill/elsewhere-2-b")];
  for (const path of [recent, stale]) mkdirSync(path);
  utimesSync(stale, Date.now() / 1000 - 660, Date.now() / 1000 - 660);
  const left = () => new Set(readdirSync(join(cache, "spill")).map((name) => join(cache, "spill", name)));
  expect(left().size).toBe(4);
  new SpillFolders(cache).close();
  expect(left()).toEqual(new Set([living, recent]));
});

test("memory that DuckDB does not count still fails the call at the limit", async () => {
  const lake = openLake(warehouse, { limits: { memory: "128MB" } });
  expect(await lake.error("SELECT sum(length(repeat('x', 300000000 + id))) FROM trino.mor")).toMatch(
    /^LIMIT_EXCEEDED: .*limits.memory \(128MB\)/,
  );
  expect(await lake.rows("SELECT 1")).toEqual([[1]]);
});

test("a sort larger than the memory limit spills and answers", async () => {
  const lake = openLake(warehouse, { limits: { memory: "64MB" } });
  const sql =
    "SELECT count(*), max(n) FROM (SELECT row_number() OVER (ORDER BY hash(i)) AS n FROM range(8000000) t(i))";
  expect(await lake.rows(sql)).toEqual([[8_000_000, 8_000_000]]);
});

test("the engine itself can open no file but the query's, should the allow-list ever let one through", async () => {
  const outside = join(warehouse, "trino", "v1", "metadata", "*");
  const written = join(warehouse, "written.csv");
  for (const sql of [
    `SELECT count(*) FROM read_blob('${outside}')`,
    `WITH x AS (COPY (SELECT 1) TO '${written}') SELECT 1`,
  ]) {
    const lake = openLake(
      warehouse,
      {},
      (run) =>
        (query, ...rest) =>
          run({ ...query, statement: { ...query.statement, sql } }, ...rest),
    );
    expect(await lake.error("SELECT count(*) FROM trino.mor")).not.toBe("no error");
  }
  expect(existsSync(written)).toBe(false);
});

test("queries that take turns on one worker each open only their own files", async () => {
  const folder = temporaryFolder();
  const numbers = [1, 2, 3, 4, 5, 6];
  for (const n of numbers) {
    await writeTable(folder, `t${n}`, {
      fields: [column(1, "n", "int")],
      commits: [{ files: [{ rows: `SELECT ${n} AS n` }] }],
    });
  }
  let instead: string | undefined;
  const lake = openLake(
    folder,
    { cache: { results: 0 } },
    (run) =>
      (query, ...rest) =>
        run({ ...query, statement: { ...query.statement, sql: instead ?? query.statement.sql } }, ...rest),
  );
  for (const n of [1, 2, 1, ...numbers, 5, 1]) expect(await lake.rows(`FROM test.t${n}`)).toEqual([[n]]);
  instead = `SELECT n FROM read_parquet('${join(folder, "test/t1/data/1-0.parquet")}')`;
  expect(await lake.rows("FROM test.t1")).toEqual([[1]]);
  expect(await lake.error("FROM test.t5")).not.toBe("no error");
});

test("a table copied over another, file for file, is read afresh by a worker that is still warm", async () => {
  const [source, folder] = [temporaryFolder(), temporaryFolder()];
  const lake = openLake(folder);
  for (const value of [1, 2]) {
    await writeTable(source, "t", {
      fields: [column(1, "n", "int")],
      commits: [{ files: [{ rows: `SELECT ${value} AS n` }] }],
      metadata: { "table-uuid": `table-${value}` },
    });
    const data = "test/t/data/1-0.parquet";
    cpSync(source, folder, { recursive: true, filter: (path) => !path.endsWith(".parquet") });
    writeFileSync(join(folder, data), readFileSync(join(source, data)));
    utimesSync(join(folder, data), 1000, 1000);
    expect(await lake.rows("SELECT max(n) FROM test.t")).toEqual([[value]]);
  }
});

test("a process stays until its pool has closed, even when a worker is reaped along with another", () => {
  const pool = new URL("../../dist/engine/duckdb/pool.js", import.meta.url).href;
  const settings = { timeZone: "UTC", memoryBytes: 2e9, maxDepth: 100, cachePath: temporaryFolder(), maxIdle: 2 };
  // The pauses put a cancelled worker's end, the closing and its replacement's end into one turn of the event loop.
  const script = `
    import { stat } from "node:fs/promises";
    import { WorkerPool } from ${JSON.stringify(pool)};
    const pause = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
    const pool = new WorkerPool(${JSON.stringify(settings)});
    const cancel = new AbortController();
    pool.ask("parse", "SELECT 1", cancel.signal).catch(() => {});
    cancel.abort();
    const read = stat(".");
    pause();
    await read;
    const closed = pool.close();
    pause();
    await closed;
    console.log("closed");`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "--eval", script], { encoding: "utf8" });
  expect(printed).toBe("closed\n");
});
