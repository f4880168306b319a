import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { CreateBucketCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";

/** A running S3 store, with its administrator's keys. */
export interface S3Server {
  readonly endpoint: string;
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  /** Endpoint and keys under Iceberg's names, for a catalog's settings or for PyIceberg. */
  readonly properties: Readonly<Record<string, string>>;
  readonly client: S3Client;
  createBucket(bucket: string): Promise<void>;
  /** Copies everything under a local folder to `s3://bucket/prefix/`. */
  upload(folder: string, bucket: string, prefix: string): Promise<void>;
  stop(): Promise<void>;
}

export function s3Access(port: number, accessKeyId: string, secretAccessKey: string): Omit<S3Server, "stop"> {
  const endpoint = `http://127.0.0.1:${port}`;
  const region = "us-east-1";
  const credentials = { accessKeyId, secretAccessKey };
  const client = new S3Client({
    endpoint,
    region,
    credentials,
    forcePathStyle: true,
    maxAttempts: 8,
    requestChecksumCalculation: "WHEN_REQUIRED",
  });
  return {
    endpoint,
    ...credentials,
    client,
    properties: {
      "s3.endpoint": endpoint,
      "s3.region": region,
      "s3.access-key-id": accessKeyId,
      "s3.secret-access-key": secretAccessKey,
      "s3.path-style-access": "true",
    },
    async createBucket(bucket) {
      await client.send(new CreateBucketCommand({ Bucket: bucket }));
    },
    async upload(folder, bucket, prefix) {
      const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
      const queue = files.map((file) => join(file.parentPath, file.name)).values();
      const drain = async () => {
        for (const path of queue) {
          const Key = `${prefix}/${relative(folder, path)}`;
          await client.send(new PutObjectCommand({ Bucket: bucket, Key, Body: readFileSync(path) }));
        }
      };
      await Promise.all(Array.from({ length: 8 }, drain));
    },
  };
}
