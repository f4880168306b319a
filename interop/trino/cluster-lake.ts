import { setTimeout as sleep } from "node:timers/promises";
import { startSeaweedFs } from "../servers/seaweedfs.js";
import { startTrino } from "../servers/trino.js";
import { runWriter } from "../writer.js";

const TPCH = ["lineitem", "orders", "partsupp", "part", "customer", "supplier", "nation", "region"];

export interface ClusterLake {
  readonly uri: string;
  /** Our settings for the catalog that Trino calls `iceberg`. */
  readonly catalog: object;
  stop(): Promise<void>;
}

/** Asks Trino with none of the product's code. */
export async function askTrino(uri: string, sql: string): Promise<unknown[][]> {
  const headers = { "X-Trino-User": "interop" };
  const rows: unknown[][] = [];
  for (let response = await fetch(`${uri}/v1/statement`, { method: "POST", headers, body: sql }); ; ) {
    const reply: { data?: unknown[][]; nextUri?: string; error?: Error } = JSON.parse(await response.text());
    if (reply.error) throw new Error(`${sql}: ${reply.error.message}`);
    rows.push(...(reply.data ?? []));
    if (!reply.nextUri) return rows;
    response = await fetch(reply.nextUri, { headers });
  }
}

/** S3, a REST catalog and a cluster, with TPC-H at scale 0.01 and the tables of writers/trino_tables.py. */
export async function startClusterLake(): Promise<ClusterLake> {
  const store = await startSeaweedFs();
  await store.createTableBucket("warehouse");
  const properties = { uri: store.catalogUri, ...store.properties };
  const [trino] = await Promise.all([startTrino(store), runWriter("trino_tables.py", [JSON.stringify(properties)])]);
  const { uri } = trino;

  const workerAnswers = () => askTrino(uri, "SELECT max(r_name) FROM tpch.tiny.region").catch(() => false);
  for (let tries = 0; tries < 240 && !(await workerAnswers()); tries++) await sleep(500);
  await askTrino(uri, "CREATE SCHEMA iceberg.tpch WITH (location = 's3://warehouse/tpch')");
  await Promise.all(TPCH.map((name) => askTrino(uri, `CREATE TABLE iceberg.tpch.${name} AS TABLE tpch.tiny.${name}`)));
  return { uri, catalog: { type: "rest", ...properties }, stop: () => trino.stop().then(store.stop) };
}
