import { execFile } from "node:child_process";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { connect, writeConfig } from "../test/support/client.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { installed } from "./servers/server-process.js";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const PYTHON = join(resolve(process.env.LAKEHOUSE_INTEROP_HOME || here("../.interop")), "venv/bin/python");

/** Rejects with the script's stderr. */
async function python(script: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(PYTHON, ["-B", here(script), ...args])).stdout;
}

async function exported(warehouse: string, sql: string, format: string) {
  const config = writeConfig({ catalogs: { lake: { type: "folder", warehouse } }, limits: { timeout: "5m" } });
  const server = await connect(["--config", config]);
  const { data, error } = await server.call<{ path: string; rows: number }>("export", { sql, format });
  await server.close();
  expect(error).toBeUndefined();
  return data;
}

test.each(["arrow", "parquet", "csv"])("every type comes back exactly from %s", async (format) => {
  const sql: string = JSON.parse(await python("readers/exports.py", "query"));
  const { path } = await exported(temporaryFolder(), sql, format);
  await python("readers/exports.py", "types", format, path);
});

test("PyArrow reads back ten million rows equal to their source", async () => {
  const warehouse = temporaryFolder();
  await python("../bench/data/rows.py", warehouse, "10000000");
  const { path, rows } = await exported(warehouse, "FROM bulk.rows", "arrow");
  expect(rows).toBe(10_000_000);
  await python("readers/exports.py", "rows", path, warehouse);
});

describe("a workbook", async () => {
  const catalogs = { lake: { type: "folder", warehouse: temporaryFolder() } };
  const config = writeConfig({ catalogs, "time-zone": "Europe/Berlin", limits: { timeout: "5m" } });
  const server = await connect(["--config", config]);
  const save = (sql: string) => server.call<{ path: string; notices: string[] }>("export", { sql, format: "xlsx" });
  const openpyxl = async (...args: string[]) =>
    (await promisify(execFile)(installed("openpyxl", "python"), ["-B", here("readers/workbook.py"), ...args])).stdout;

  test("gives openpyxl real numbers and dates, text for what they cannot hold, and no formula", async () => {
    const { data, error } = await save(await openpyxl("query"));
    expect(error).toBeUndefined();
    await openpyxl("types", data.path);
    expect(data.notices).toEqual([expect.stringMatching(/written as text/), expect.stringMatching(/Europe\/Berlin/)]);
  });

  test("holds every row in order, up to the last of a sheet, and refuses one more", async () => {
    await openpyxl("rows", (await save("SELECT i FROM range(10000) t(i)")).data.path, "10000");
    expect((await save("SELECT NULL FROM range(1048575)")).data).toMatchObject({ rows: 1_048_575, notices: [] });
    expect((await save("SELECT NULL FROM range(1048576)")).error).toMatch(
      /^LIMIT_EXCEEDED: A sheet holds 1048575 rows/,
    );
  });
});
