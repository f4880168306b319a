import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { S3Server } from "./s3-server.js";
import { freePorts, launch } from "./server-process.js";

const home = process.env.LAKEHOUSE_INTEROP_HOME || fileURLToPath(new URL("../../.interop", import.meta.url));
const classes = resolve(home, "iceberg-rest");

/** Apache Iceberg's reference REST catalog, over SQLite, with its warehouse on S3. It vends nothing. */
export async function startIcebergRest(s3: S3Server, warehouse: string) {
  if (!existsSync(classes)) throw new Error(`${classes} is missing. Run: interop/install.sh iceberg-rest`);
  const folder = mkdtempSync(join(tmpdir(), "iceberg-rest-"));
  const { port } = await freePorts("port");
  const uri = `http://127.0.0.1:${port}`;
  const client = randomBytes(16).toString("hex");
  const properties = {
    ...s3.properties,
    warehouse,
    uri: `jdbc:sqlite:${join(folder, "catalog.db")}`,
    "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
    "client.region": "us-east-1",
  };
  const classPath = [classes, join(classes, "iceberg-open-api.jar")].join(delimiter);
  const settings = Object.entries(properties).map((entry) => entry.join("="));
  const args = ["-XX:TieredStopAtLevel=1", "-cp", classPath, "ReferenceCatalog", String(port), client, ...settings];
  const stop = await launch("java", args, { cwd: folder, ready: () => fetch(`${uri}/v1/config`) });
  return {
    uri,
    credential: `${client}:secret`,
    token: `client-credentials-token:sub=${client}`,
    async stop() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
