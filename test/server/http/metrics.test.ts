import { expect, test, vi } from "vitest";
import { asBearer, type HttpServer, keyHash, post, startHttpServer, toolCall } from "../../support/http-server.js";
import { sampleConfig } from "../../support/sample-lake.js";
import { ACCESS, ENDLESS, TENANTS, tenantConfig } from "./tenants.js";

const principals = { ...ACCESS.principals, scraper: { roles: ["watch"], "api-key-sha256": keyHash("key-of-scraper") } };
const server = await startHttpServer(
  tenantConfig({ "metrics-role": "watch" }, { access: { ...ACCESS, principals }, limits: { concurrency: 1 } }),
);

const scrape = (on: HttpServer, key?: string) => fetch(new URL("/metrics", on.url), { headers: asBearer(key) });
const samples = async () => (await (await scrape(server, "key-of-scraper")).text()).split("\n");

test("metrics take a caller with their role", async () => {
  const replies = await Promise.all([undefined, "key-of-ana", "key-of-scraper"].map((key) => scrape(server, key)));
  expect(replies.map(({ status }) => status)).toEqual([401, 403, 200]);
  expect(replies[2]?.headers.get("content-type")).toContain("text/plain; version=0.0.4");
});

test("metrics are open where nobody signs in", async () => {
  expect((await scrape(await startHttpServer(sampleConfig({ http: { auth: "none" } })))).status).toBe(200);
});

test("calls are counted by tool and outcome, under no name that a caller chose", async () => {
  const ana = await server.connect("key-of-ana");
  for (const sql of [TENANTS, TENANTS, "FROM sales.nothing"]) await ana.call("run-sql", { sql });
  await ana.call("made-up").catch(() => {});
  const lines = await samples();
  expect(lines).toEqual(
    expect.arrayContaining([
      'lakehouse_calls_total{tool="run-sql",outcome="ok"} 2',
      'lakehouse_calls_total{tool="run-sql",outcome="NOT_FOUND"} 1',
      'lakehouse_call_duration_seconds_count{tool="run-sql"} 3',
      'lakehouse_call_duration_seconds_count{tool="other"} 1',
      "lakehouse_result_cache_hits_total 1",
      "lakehouse_store_fetched_bytes_total 0",
      expect.stringMatching(/^process_resident_memory_bytes \d+$/),
    ]),
  );
  expect(lines.join()).not.toMatch(/\bana\b|sales|made-up/);
});

test("the queue shows what runs and what waits", async () => {
  const cancel = new AbortController();
  const send = () => post(server.url, toolCall("run-sql", { sql: ENDLESS }), asBearer("key-of-ana"), cancel.signal);
  const calls = Promise.allSettled([send(), send(), send()]);
  const busy = expect.arrayContaining(["lakehouse_queries_running 1", "lakehouse_queries_waiting 2"]);
  await vi.waitFor(async () => expect(await samples()).toEqual(busy), { timeout: 20_000, interval: 200 });
  cancel.abort();
  await calls;
});
