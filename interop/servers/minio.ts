import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ListBucketsCommand } from "@aws-sdk/client-s3";
import { type S3Server, s3Access } from "./s3-server.js";
import { freePorts, installed, launch } from "./server-process.js";

/** MinIO. Its STS is at the same endpoint, and lets the administrator's keys assume any role name. */
export async function startMinio(): Promise<S3Server> {
  const folder = mkdtempSync(join(tmpdir(), "minio-"));
  const { port } = await freePorts("port");
  const access = s3Access(port, "minio-admin", randomBytes(16).toString("hex"));
  const args = ["server", join(folder, "data"), "--address", `127.0.0.1:${port}`, "--quiet"];
  const stop = await launch(installed("minio", "minio"), args, {
    env: {
      PATH: process.env.PATH,
      HOME: folder,
      MINIO_ROOT_USER: access.accessKeyId,
      MINIO_ROOT_PASSWORD: access.secretAccessKey,
      MINIO_BROWSER: "off",
      MINIO_UPDATE: "off",
      // Accepts a data folder on the system's own disk, and reserves less memory.
      MINIO_CI_CD: "on",
    },
    ready: () => access.client.send(new ListBucketsCommand()),
  });
  return {
    ...access,
    async stop() {
      access.client.destroy();
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
