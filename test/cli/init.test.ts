// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the references that configs hold
import { randomUUID } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { writeConfig } from "../support/client.js";
import { serveOnLoopback } from "../support/issuer.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { temporaryFolder, unpackWritten } from "../support/warehouse.js";
import { runCli } from "./run-cli.js";

function filesIn(folder: string): Record<string, string> {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const files = paths.filter((path) => statSync(join(folder, path)).isFile());
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(folder, path), "utf8")]));
}

function modelIn(folder: string) {
  const files = Object.entries(filesIn(join(folder, "semantic-models"))).filter(([path]) => path.endsWith(".yaml"));
  const all = (key: string): Record<string, unknown>[] => files.flatMap(([, text]) => parse(text)[key] ?? []);
  return { datasets: all("datasets"), relationships: all("relationships"), metrics: all("metrics") };
}

async function init(folder: string, args: readonly string[], env?: Record<string, string>) {
  const run = await runCli(folder, ["init", ...args], env);
  expect(run.code, run.stderr).toBe(0);
  return run;
}

async function expectCheckToPass(folder: string, env?: Record<string, string>) {
  const { stdout } = await runCli(folder, ["check"], env);
  expect(stdout).toContain("Passed: 0 failures");
}

/** Copies a sample table to another name, with text in its metadata replaced. */
function copyTable(warehouse: string, from: string, to: string, changes: Record<string, string> = {}) {
  cpSync(join(SAMPLE_WAREHOUSE, from), join(warehouse, to), { recursive: true });
  const metadata = join(warehouse, to, "metadata");
  // With the same UUID it would be the same table, and come under the other's contract too.
  const uuid = `"table-uuid":"${randomUUID()}"`;
  for (const file of readdirSync(metadata).filter((name) => name.endsWith(".json"))) {
    let text = readFileSync(join(metadata, file), "utf8").replace(/"table-uuid": ?"[^"]*"/, uuid);
    for (const [old, now] of Object.entries(changes)) {
      text = text.replace(new RegExp(`(?<=: ?)"${old}"`, "g"), () => JSON.stringify(now));
    }
    writeFileSync(join(metadata, file), text);
  }
}

describe("init", { timeout: 120_000 }, () => {
  test("money is not summed where its table, or one that it refers to, has several currencies", async () => {
    const [warehouse, folder] = [temporaryFolder(), temporaryFolder()];
    copyTable(warehouse, "sales/orders", "sales/orders", { status: "ccy" });
    for (const table of ["sales/payments", "sales/order_items"]) copyTable(warehouse, table, table);
    const { stdout } = await init(folder, ["--warehouse", warehouse]);
    const sums = modelIn(folder).metrics.filter(({ expression }) => String(expression).includes("sum("));
    expect(sums.map(({ expression }) => expression)).toEqual(["sum(order_items.quantity)"]);
    expect(stdout).toContain("Did not sum amount of lake.sales.payments: lake.sales.orders.ccy may differ");
  });

  test("the sample lake's draft passes check, and a second run changes nothing and brings no deleted draft back", async () => {
    const folder = temporaryFolder();
    const { stdout, stderr } = await init(folder, ["--demo"]);
    expect(stderr).toContain("[3/6] Reading lake.sales.orders");
    expect(stdout).toContain("Did not take (id) as the key of lake.sales.payments");
    expect(stdout).toMatch(/Next:\n.*lakehouse-mcp check\n/);
    const { datasets, relationships, metrics } = modelIn(folder);
    expect(datasets.find(({ name }) => name === "orders")).toMatchObject({
      primary_key: ["id"],
      time: "ordered_at",
      description: "One row for each order, cancelled ones included",
    });
    expect(relationships.map(({ from, to }) => `${from} > ${to}`).sort()).toEqual([
      "inventory > products",
      "order_items > orders",
      "order_items > products",
      "orders > customers",
      "payments > orders",
    ]);
    expect(metrics.map(({ expression }) => String(expression)).filter((sql) => sql.startsWith("sum"))).toEqual([
      "sum(order_items.quantity)",
      "sum(orders.total)",
      "sum(payments.amount)",
    ]);
    await expectCheckToPass(folder);

    writeFileSync(join(folder, "semantic-models/lake.sales.payments.yaml"), "# Not wanted.\n");
    for (const path of ["semantic-models/lake.sales.orders.yaml", "contracts", "policies.draft.yaml"]) {
      rmSync(join(folder, path), { recursive: true });
    }
    const before = filesIn(folder);
    const again = await init(folder, []);
    expect(filesIn(folder)).toEqual(before);
    expect(again.stdout.match(/Kept as they were:\n(?: {2}.*\n)+/)?.[0].match(/^ {2}/gm)).toHaveLength(6);
  });

  test("a capped draft grows by namespace, around the user's own model", async () => {
    const folder = temporaryFolder();
    const capped = await init(folder, [
      "--demo",
      "--max-tables",
      "1",
      "--exclude",
      "order*",
      "--exclude",
      "sales.pay*",
    ]);
    expect(capped.stdout).toContain("Left out 2 tables of 3");
    writeFileSync(
      join(folder, "semantic-models/mine.yaml"),
      `datasets: [{ name: deals, source: sales.orders, primary_key: [id] }]
metrics: [{ name: payments_count, expression: count(deals.id) }]`,
    );
    await init(folder, ["--namespace", "sales"]);
    const { datasets, relationships } = modelIn(folder);
    expect(datasets.map(({ name }) => name).sort()).toEqual([
      "customers",
      "deals",
      "inventory",
      "order_items",
      "payments",
    ]);
    expect(relationships.map(({ to }) => to)).toEqual(["deals", "deals"]);
    await expectCheckToPass(folder);
  });

  test("awkward names stay text, and tables that cannot be read are skipped with a word", async () => {
    const warehouse = temporaryFolder();
    const written = unpackWritten();
    for (const table of ["a_view", "orc_format", "all_types"]) {
      cpSync(join(written, "trino", table), join(warehouse, "trino", table), { recursive: true });
    }
    copyTable(warehouse, "sales/orders", "a/orders", { total: 'net "amount"; --', ordered_at: "placed.on: day" });
    copyTable(warehouse, "sales/orders", "b/orders", { id: "Order ID", "Order number": "x\n---\n# ${HOME}: [" });
    copyTable(warehouse, "sales/customers", "a/customers");
    copyTable(warehouse, "sales/customers", "b/order");
    copyTable(warehouse, "sales/customers", 'b/9 lives: it\'s "größe".#1');
    copyTable(warehouse, "sales/customers", "b/注文");
    const folder = temporaryFolder();
    const { stdout } = await init(folder, ["--warehouse", warehouse]);
    expect(stdout).toMatch(/Skipped lake.trino.a_view: .*\n.*Skipped lake.trino.orc_format: ORC/);
    expect(modelIn(folder).datasets).toHaveLength(7);
    expect(Object.keys(filesIn(folder)).filter((path) => !/^[\w./-]+$/.test(path))).toEqual([]);
    await expectCheckToPass(folder);
    const ask = { metrics: ["a_orders_total_net_amount", "b_orders_total"], by: ["time:year"] };
    const answer = await runCli(folder, ["call", "query-metrics", JSON.stringify(ask), "--json"]);
    expect(answer.stderr).toBe("");
    const [[, a, b]] = JSON.parse(answer.stdout).rows;
    expect(a).toBe(b);
  });

  test("a name that the data does not bear out makes no relationship", async () => {
    const warehouse = temporaryFolder();
    copyTable(warehouse, "sales/order_items", "s/lines", { order_id: "customer_id" });
    copyTable(warehouse, "sales/customers", "s/customers");
    const folder = temporaryFolder();
    const { stdout } = await init(folder, ["--warehouse", warehouse]);
    expect(stdout).toContain("Did not take lake.s.lines.customer_id as a reference to lake.s.customers");
    expect(modelIn(folder).relationships).toEqual([]);
  });

  test("another config's rules and limits come along, and what a limit keeps untested is left out", async () => {
    const access = {
      principals: { ana: { roles: ["analyst"] } },
      policies: [{ on: "lake.sales", columns: { password: "hide" } }],
    };
    const catalogs = { lake: { type: "folder", warehouse: SAMPLE_WAREHOUSE } };
    const config = writeConfig({
      catalogs,
      access,
      limits: { "max-scan": "1KB" },
      secret: "a-long-enough-secret-value",
    });
    const folder = temporaryFolder();
    const { stdout } = await init(folder, [
      "--config",
      config,
      "--max-tables",
      "1",
      "--exclude",
      "order*",
      "--exclude",
      "pay*",
      "--namespace",
      "sales",
    ]);
    expect(stdout).toContain("Did not check (id) as the key of lake.sales.customers");
    expect(modelIn(folder).datasets[0]).not.toHaveProperty("primary_key");
    expect(parse(readFileSync(join(folder, "lakehouse.yaml"), "utf8"))).toMatchObject({
      access,
      secret: "${LAKEHOUSE_SECRET}",
    });
    await expectCheckToPass(folder, { LAKEHOUSE_SECRET: "a-long-enough-secret-value" });
  });

  test("a catalog from .pyiceberg.yaml is reached with its secrets, which are neither written nor shown", async () => {
    const tokens = new Set<string | undefined>();
    const uri = await serveOnLoopback(({ url = "", headers }, response) => {
      tokens.add(headers.authorization);
      const path = url.split("?")[0];
      const replies: Record<string, object> = {
        "/v1/config": { defaults: {}, overrides: {} },
        "/v1/namespaces": { namespaces: url.includes("parent") ? [] : [["s"]] },
        "/v1/namespaces/s/tables": { identifiers: [{ namespace: ["s"], name: "gone" }] },
      };
      const reply = replies[path ?? ""];
      response.writeHead(reply ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(reply ?? {}));
    });
    const env = { PYICEBERG_HOME: temporaryFolder(), PYICEBERG_CATALOG__PROD__S3__SECRET_ACCESS_KEY: "hush-2" };
    writeFileSync(
      join(env.PYICEBERG_HOME, ".pyiceberg.yaml"),
      `catalog:
  dynamo: { type: dynamodb }
  hive: { uri: "thrift://127.0.0.1:1", hive.kerberos-authentication: true }
  Prod: { uri: "${uri}", token: "hush-1", s3.access-key-id: hush-3, py-io-impl: some.FileIO,
    adls.connection-string: AccountKey=hush-4, adls.sas-token.acme.dfs.core.windows.net: sig=hush-5,
    adls: { account-key: hush-6, client-secret: hush-7, credential: hush-8 }, gcs.oauth2.token: hush-9 }`,
    );
    const folder = temporaryFolder();
    expect((await runCli(folder, ["init"], env)).stderr).toContain("--pyiceberg NAME: dynamo, hive, prod");
    expect((await runCli(folder, ["init", "--pyiceberg", "dynamo"], env)).stderr).toContain("of type dynamodb");
    expect((await runCli(folder, ["init", "--pyiceberg", "hive"], env)).stderr).toContain("Kerberos, which is not");

    const { stdout, stderr } = await init(folder, ["--pyiceberg", "prod"], env);
    expect([...tokens]).toEqual(["Bearer hush-1"]);
    expect(stdout + stderr + JSON.stringify(filesIn(folder))).not.toContain("hush");
    expect(stdout).toContain("LAKEHOUSE_PROD_TOKEN: the value of catalogs.prod.token");
    expect(stdout).toContain("no use here: py-io-impl");
    expect(stdout).toMatch(/LAKEHOUSE_PROD_ADLS_CONNECTION_STRING.*LAKEHOUSE_PROD_GCS_OAUTH2_TOKEN/s);
    expect(stdout).toContain("Skipped prod.s.gone");

    const again = await init(folder, [], { ...env, PYICEBERG_DEFAULT_CATALOG: "prod" });
    expect(again.stdout).toMatch(/nothing to add.*LAKEHOUSE_PROD_TOKEN/s);
  });

  test.each([
    [[], "No lake is named"],
    [["--warehouse", "."], "lists no tables"],
    [["--demo", "--namespace", "lake.sale"], 'Did you mean "lake.sales"'],
    [["--demo", "--max-tables", "0"], "whole number"],
    [["--demo", "--dbt-manifest", join(import.meta.dirname, "../../package.json")], "is not a manifest.json of dbt"],
  ])("init %j fails and writes nothing", async (args, message) => {
    const folder = temporaryFolder();
    expect(await runCli(folder, ["init", "new", ...args])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
    expect(existsSync(join(folder, "new"))).toBe(false);
  });
});
