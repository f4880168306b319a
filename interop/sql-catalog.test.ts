import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, describe, expect, test } from "vitest";
import { postgresDatabase } from "../src/catalog/sql/postgres.js";
import { BIN, type Connection, connect, isolatedEnv, writeConfig } from "../test/support/client.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { startPostgres } from "./servers/postgres.js";
import { home } from "./servers/server-process.js";
import { runWriter } from "./writer.js";

const postgres = await startPostgres();
afterAll(postgres.stop);

const SUM = "SELECT sum(id)::INT FROM shop.eu.orders";
const run = promisify(execFile);
const append = (folder: string, properties: object) =>
  runWriter("sql_catalog.py", [folder, JSON.stringify(properties), "orders"]);

async function sum(server: Connection) {
  const { data, error } = await server.call("run-sql", { sql: SUM });
  return error ?? data.rows[0]?.[0];
}

async function tables(server: Connection): Promise<string[]> {
  return (await server.call<{ tables: { name: string }[] }>("list-tables")).data.tables.map(({ name }) => name);
}

test.each(["file://FOLDER/warehouse", "warehouse", "file://warehouse"])(
  "PyIceberg's SQLite catalog with its warehouse at %s is read, and a commit is seen by a running server",
  async (warehouse) => {
    const folder = temporaryFolder();
    const properties = { uri: `sqlite:///${folder}/catalog.db`, warehouse: warehouse.replace("FOLDER", folder) };
    await append(folder, properties);
    const server = await connect(["--catalog", properties.uri]);
    expect(await tables(server)).toEqual(["lake.shop.eu.orders"]);
    expect(await sum(server)).toBe(6);

    let isWriting = true;
    const writing = append(folder, properties).finally(() => {
      isWriting = false;
    });
    while (isWriting) expect([6, 12]).toContain(await sum(server));
    await writing;
    expect(await sum(server)).toBe(12);
    await server.close();
  },
);

describe("PyIceberg's PostgreSQL catalog", async () => {
  const folder = temporaryFolder();
  const properties = {
    uri: postgres.uri().replace("postgresql", "postgresql+psycopg2"),
    warehouse: `file://${folder}`,
  };
  await append(folder, properties);

  test("is read, and a running server sees a commit and outlives its connections", async () => {
    const server = await connect(["--catalog", properties.uri]);
    expect(await tables(server)).toEqual(["lake.shop.eu.orders"]);
    expect(await sum(server)).toBe(6);
    await postgres.run(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'lakehouse-mcp'",
    );
    await append(folder, properties);
    expect(await sum(server)).toBe(12);
  });

  test("does not keep a command from exiting", async () => {
    await run(process.execPath, [BIN, "sql", SUM, "--catalog", postgres.uri()], { env: isolatedEnv(), timeout: 9000 });
  });

  test("cannot be written, even by a superuser", async () => {
    const deleting = postgresDatabase(postgres.uri()).query(
      "DELETE FROM iceberg_tables",
      [],
      new AbortController().signal,
    );
    await expect(deleting).rejects.toThrow("25006");
  });

  test("names each fault, never the password, and works once it clears", async () => {
    const server = await connect(["--catalog", `postgresql://reader:hunter2@127.0.0.1:${postgres.port}/postgres`]);
    expect(await sum(server)).toMatch(/^UNAVAILABLE.*refused the login/);
    await postgres.run("CREATE USER reader PASSWORD 'hunter2'");
    expect(await sum(server)).toMatch(/^UNAVAILABLE.*does not let this user read/);
    await postgres.run("GRANT SELECT ON iceberg_tables, iceberg_namespace_properties TO reader");
    expect(await sum(server)).toBeTypeOf("number");
    expect(server.stderr()).not.toContain("hunter2");
  });
});

test.each(["V0", "V1"])("Java's JDBC catalog in schema %s is read through its own URI", async (version) => {
  const database = version.toLowerCase();
  await postgres.run(`CREATE DATABASE ${database}`);
  await postgres.run("CREATE SCHEMA iceberg", database);
  const uri = `jdbc:postgresql://127.0.0.1:${postgres.port}/${database}?user=postgres&password=${postgres.password}&currentSchema=iceberg`;
  const [python = ""] = readdirSync(join(home, "venv/lib"));
  const jars = ["spark", "jdbc", `venv/lib/${python}/site-packages/pyspark/jars`].map((folder) =>
    join(home, folder, "*"),
  );
  const source = fileURLToPath(new URL("writers/JdbcTables.java", import.meta.url));
  await run("java", ["-cp", jars.join(delimiter), source, uri, `file:${temporaryFolder()}`, version]);

  const server = await connect(["--config", writeConfig({ catalogs: { lake: { type: "sql", uri } } })]);
  expect(await sum(server)).toBe(6);
  const { data, error } = await server.call("run-sql", { sql: "FROM shop.eu.recent ORDER BY id" });
  expect(error ?? data.rows.join()).toMatch(version === "V1" ? /^1,2,3$/ : /^NOT_FOUND/);
});
