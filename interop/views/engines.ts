import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import Sqlite from "libsql";
import { startSeaweedFs } from "../servers/seaweedfs.js";
import { freePorts, home, installed, launch } from "../servers/server-process.js";

/** An engine whose current namespace is `prod.shop`, in a SQLite catalog at FOLDER/catalog.db. */
export interface ViewEngine {
  run(sql: string): Promise<unknown[][]>;
  /** Of the session, which starts in UTC. */
  setTimeZone(name: string): Promise<unknown>;
  /** What it takes to read its files. */
  readonly properties?: object;
  stop(): Promise<void>;
}

export async function startSpark(folder: string): Promise<ViewEngine> {
  const script = fileURLToPath(new URL("../writers/spark_shell.py", import.meta.url));
  const child = spawn(join(home, "venv/bin/python"), [script, folder], { cwd: folder });
  const closed = once(child, "close");
  let log = "";
  child.stderr.on("data", (text) => {
    log = `${log}${text}`.slice(-4000);
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function run(sql: string) {
    child.stdin.write(`${JSON.stringify(sql)}\n`);
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      if (!/^\{"(rows|error)"/.test(line.value)) continue;
      const { rows, error } = JSON.parse(line.value);
      if (error) throw new Error(error);
      return rows;
    }
    throw new Error(`Spark stopped:\n${log}`);
  }
  await run("CREATE NAMESPACE shop");
  await run("USE prod.shop");
  return {
    run,
    setTimeZone: (name) => run(`SET TIME ZONE '${name}'`),
    async stop() {
      child.stdin.end();
      await closed;
    },
  };
}

export async function startTrino(folder: string): Promise<ViewEngine> {
  const java = installed("view-engines", "java");
  // This Trino has no local file system.
  const store = await startSeaweedFs();
  await store.createBucket("views");
  const { port } = await freePorts("port");
  const uri = `http://127.0.0.1:${port}`;
  // Trino does not make the catalog's tables.
  const database = new Sqlite(join(folder, "catalog.db"));
  database.exec(`
    CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, previous_metadata_location, iceberg_type);
    CREATE TABLE iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)`);
  database.close();
  mkdirSync(join(folder, "etc/catalog"), { recursive: true });
  const write = (name: string, properties: object) => {
    const lines = Object.entries(properties).map(([key, value]) => `${key}=${value}\n`);
    writeFileSync(join(folder, "etc", `${name}.properties`), lines.join(""));
  };
  write("config", {
    "node.id": "only",
    "node.environment": "interop",
    "node.bind-ip": "127.0.0.1",
    "node.internal-address": "127.0.0.1",
    "node.external-address": "127.0.0.1",
    "http-server.http.port": port,
    "http-server.log.enabled": false,
    "discovery.uri": uri,
    "plugin.dir": join(home, "view-engines/plugin"),
    "task.concurrency": 1,
  });
  write("catalog/prod", {
    "connector.name": "iceberg",
    "iceberg.catalog.type": "jdbc",
    "iceberg.jdbc-catalog.catalog-name": "prod",
    "iceberg.jdbc-catalog.driver-class": "org.sqlite.JDBC",
    "iceberg.jdbc-catalog.connection-url": `jdbc:sqlite:${join(folder, "catalog.db")}`,
    "iceberg.jdbc-catalog.default-warehouse-dir": "s3://views/warehouse",
    "iceberg.extended-statistics.collect-on-write": false,
    "fs.native-s3.enabled": true,
    "s3.endpoint": store.endpoint,
    "s3.region": "us-east-1",
    "s3.path-style-access": true,
    "s3.aws-access-key": store.accessKeyId,
    "s3.aws-secret-key": store.secretAccessKey,
  });

  let timeZone = "UTC";
  async function run(sql: string) {
    const headers = {
      "x-trino-user": "test",
      "x-trino-catalog": "prod",
      "x-trino-schema": "shop",
      "x-trino-time-zone": timeZone,
      "x-trino-client-capabilities": "PARAMETRIC_DATETIME",
    };
    const rows: unknown[][] = [];
    for (let reply = await fetch(`${uri}/v1/statement`, { method: "POST", headers, body: sql }); ; ) {
      const { data = [], error, nextUri } = await reply.json();
      if (error) throw new Error(error.message);
      rows.push(...data);
      if (!nextUri) return rows;
      reply = await fetch(nextUri, { headers });
    }
  }
  const jvm = [
    "-Xmx1G",
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",
    "-XX:+UseSerialGC",
    "-Djdk.attach.allowAttachSelf=true",
  ];
  const main = [
    "-Dconfig=etc/config.properties",
    "-cp",
    join(home, "view-engines/trino-server-core-476/lib/*"),
    "io.trino.server.TrinoServer",
  ];
  const ready = () => run("CREATE SCHEMA IF NOT EXISTS shop").then(() => run("SELECT count(*) FROM UNNEST(ARRAY[1])"));
  const stop = await launch(java, [...jvm, ...main], { cwd: folder, ready }).catch(async (error) => {
    await store.stop();
    throw error;
  });
  const setTimeZone = async (name: string) => {
    timeZone = name;
  };
  return { run, setTimeZone, properties: store.properties, stop: () => stop().finally(() => store.stop()) };
}
