import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { SeaweedFs } from "./seaweedfs.js";
import { freePorts, home, installed, launch } from "./server-process.js";

const SERVER = join(home, "trino/opt/trino-server");

/** Short runs on few cores are mostly start-up, which the optimising compiler and a parallel collector only slow. */
const JVM = ["-Xmx1G", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djdk.attach.allowAttachSelf=true"];

export interface TrinoCluster {
  readonly uri: string;
  stop(): Promise<void>;
}

/** A coordinator and one worker. Their catalog `iceberg` is the store's REST catalog, and `tpch` generates data. */
export async function startTrino(store: SeaweedFs): Promise<TrinoCluster> {
  const java = installed("trino", "java");
  const folder = mkdtempSync(join(tmpdir(), "trino-"));
  const ports = await freePorts("coordinator", "worker");
  const uri = `http://127.0.0.1:${ports.coordinator}`;
  mkdirSync(join(folder, "plugin"));
  for (const name of ["iceberg", "tpch"]) symlinkSync(join(SERVER, "plugin", name), join(folder, "plugin", name));

  const start = (role: keyof typeof ports, settings: object) => {
    const cwd = join(folder, role);
    mkdirSync(join(cwd, "etc/catalog"), { recursive: true });
    const write = (name: string, properties: object) => {
      const lines = Object.entries(properties).map(([key, value]) => `${key}=${value}\n`);
      writeFileSync(join(cwd, "etc", `${name}.properties`), lines.join(""));
    };
    write("config", {
      ...settings,
      "node.id": role,
      "node.environment": "interop",
      "node.bind-ip": "127.0.0.1",
      "node.internal-address": "127.0.0.1",
      "node.external-address": "127.0.0.1",
      "http-server.http.port": ports[role],
      "http-server.log.enabled": false,
      "discovery.uri": uri,
      "plugin.dir": join(folder, "plugin"),
      "task.concurrency": 1,
    });
    write("catalog/tpch", {
      "connector.name": "tpch",
      "tpch.column-naming": "STANDARD",
      "tpch.double-type-mapping": "DECIMAL",
      "tpch.splits-per-node": 1,
    });
    write("catalog/iceberg", {
      "connector.name": "iceberg",
      "iceberg.catalog.type": "rest",
      "iceberg.rest-catalog.uri": store.catalogUri,
      "iceberg.extended-statistics.collect-on-write": false,
      "fs.hadoop.enabled": false,
      "fs.native-s3.enabled": true,
      "s3.endpoint": store.endpoint,
      "s3.region": "us-east-1",
      "s3.path-style-access": true,
      "s3.aws-access-key": store.accessKeyId,
      "s3.aws-secret-key": store.secretAccessKey,
    });
    const main = ["-Dconfig=etc/config.properties", "-cp", join(SERVER, "lib/*"), "io.trino.server.TrinoServer"];
    // The port opens before the node can run a query, so whoever uses the cluster retries the first one.
    return launch(java, [...JVM, ...main], { cwd, ready: () => fetch(`http://127.0.0.1:${ports[role]}/v1/info`) });
  };

  const nodes = await Promise.allSettled([
    start("coordinator", { coordinator: true, "node-scheduler.include-coordinator": false }),
    start("worker", { coordinator: false }),
  ]);
  const stop = async () => {
    await Promise.all(nodes.map((node) => node.status === "fulfilled" && node.value()));
    rmSync(folder, { recursive: true, force: true });
  };
  const failed = nodes.find((node) => node.status === "rejected");
  if (failed) throw await stop().then(() => failed.reason);
  return { uri, stop };
}
