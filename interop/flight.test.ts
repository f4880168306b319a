import { execFile } from "node:child_process";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { sampleConfigWithKeys } from "../test/support/flight.js";
import { startHttpServer } from "../test/support/http-server.js";
import { SAMPLE_ANSWERS } from "../test/support/sample-lake.js";
import { temporaryFolder } from "../test/support/warehouse.js";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const HOME = resolve(process.env.LAKEHOUSE_INTEROP_HOME || here("../.interop"));
const run = promisify(execFile);

/** Rejects with the client's stderr. */
const client = (...args: string[]) =>
  run(join(HOME, "adbc/bin/python"), ["-B", here("clients/flight_client.py"), ...args]);
const serve = (settings = {}) => startHttpServer(sampleConfigWithKeys(settings), { args: ["--flight", "0"] });

const { url } = await serve();

test.each([
  ["types", "every type comes back exactly, and wide rows fit the driver's messages"],
  ["parameters", "parameters keep their values, and stay values"],
  ["metadata", "the catalog shows the caller's tables, with the schemas that queries give"],
  ["refusals", "writes, hidden tables, wrong keys and another caller's ticket are refused"],
  ["cancelling", "a query can be cancelled"],
])("ADBC, %s: %s", async (check) => {
  await client(check, url);
});

test("pandas and Polars get a tenant's rows, masked columns and agreed metrics", async () => {
  const revenues = SAMPLE_ANSWERS.find(({ question }) => question === "What is each tenant's revenue?");
  await client("frames", url, Object.fromEntries(revenues.rows).acme);
});

test("ADBC connects over TLS", async () => {
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(temporaryFolder(), name));
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"];
  await run("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject]);
  const server = await serve({ flight: { cert, key } });
  expect(server.url).toMatch(/^grpc\+tls:\/\/127\.0\.0\.1:\d+$/);
  await client("tls", server.url, cert);
});

test("ADBC reads two million rows equal to their source", async () => {
  const warehouse = temporaryFolder();
  await run(join(HOME, "venv/bin/python"), ["-B", here("../bench/data/rows.py"), warehouse, "2000000"]);
  const server = await serve({ catalogs: { lake: { type: "folder", warehouse } }, limits: { timeout: "5m" } });
  await client("rows", server.url, warehouse);
});
