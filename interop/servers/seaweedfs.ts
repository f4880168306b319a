import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { DeleteObjectCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { type S3Server, s3Access } from "./s3-server.js";
import { freePorts, installed, launch } from "./server-process.js";

export interface SeaweedFs extends S3Server {
  /** Its Iceberg REST catalog, which keeps its tables in a table bucket. */
  readonly catalogUri: string;
  createTableBucket(name: string): Promise<void>;
}

export async function startSeaweedFs(): Promise<SeaweedFs> {
  const weed = installed("seaweedfs", "weed");
  const folder = mkdtempSync(join(tmpdir(), "seaweedfs-"));
  // A gRPC port defaults to its service's port plus 10000, which may be taken or out of range.
  const ports = await freePorts(
    ...["master", "volume", "filer", "s3"].flatMap((service) => [`${service}.port`, `${service}.port.grpc`]),
    "s3.port.iceberg",
  );
  const access = s3Access(Number(ports["s3.port"]), "seaweed-admin", randomBytes(16).toString("hex"));
  const credentials = [{ accessKey: access.accessKeyId, secretKey: access.secretAccessKey }];
  const identities = [{ name: "admin", credentials, actions: ["Admin", "Read", "List", "Write"] }];
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities }));

  const flags = {
    ...ports,
    dir: folder,
    ip: "127.0.0.1",
    "ip.bind": "127.0.0.1",
    "master.telemetry": false,
    "master.volumeSizeLimitMB": 256,
    "volume.max": 100,
    "volume.minFreeSpace": "100MiB",
    filer: true,
    s3: true,
    "s3.config": join(folder, "s3.json"),
  };
  const stop = await launch(weed, ["server", ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)], {
    cwd: folder,
    // The S3 port opens before a volume can take a write.
    async ready() {
      await access.createBucket("ready").catch(() => {});
      await access.client.send(new PutObjectCommand({ Bucket: "ready", Key: "ready", Body: "ready" }));
    },
  });

  return {
    ...access,
    // A new bucket has no volume until its first write, and parallel first writes can fail while one is made.
    async createBucket(Bucket) {
      await access.createBucket(Bucket);
      await access.client.send(new PutObjectCommand({ Bucket, Key: "first", Body: "first" }));
      await access.client.send(new DeleteObjectCommand({ Bucket, Key: "first" }));
    },
    catalogUri: `http://127.0.0.1:${ports["s3.port.iceberg"]}`,
    async createTableBucket(name) {
      const master = `127.0.0.1:${ports["master.port"]}.${ports["master.port.grpc"]}`;
      const shell = promisify(execFile)(weed, ["shell", `-master=${master}`], { cwd: folder, timeout: 60_000 });
      shell.child.stdin?.end(`s3tables.bucket -create -name ${name} -account 000000000000\n`);
      await shell;
    },
    async stop() {
      access.client.destroy();
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
