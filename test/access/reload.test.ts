import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { connect } from "../support/client.js";
import { sampleConfig } from "../support/sample-lake.js";

const rules = (rows: string) => ({
  principals: { ana: { roles: ["analyst"] } },
  grants: [{ role: "analyst", on: "lake.sales", privilege: "read" }],
  policies: [{ on: "lake.sales", rows }],
});

async function running() {
  const file = sampleConfig({ access: rules("tenant = 'acme'") });
  const original = JSON.parse(readFileSync(file, "utf8"));
  const server = await connect(["--config", file, "--as", "ana"]);
  const tenants = async () => {
    const { data, error } = await server.call("run-sql", { sql: "SELECT DISTINCT tenant FROM sales.orders" });
    return error ?? data.rows.join();
  };
  const edit = (change: object) => writeFileSync(file, JSON.stringify({ ...original, ...change }, null, 2));
  return { file, server, tenants, edit };
}

test("an edit to the access rules applies to the next call", async () => {
  const { tenants, edit } = await running();
  expect(await tenants()).toBe("acme");
  edit({ access: rules("tenant = 'globex'") });
  expect(await tenants()).toBe("globex");
  edit({
    secret: "a secret that came with its mask",
    access: { ...rules("true"), policies: [{ on: "lake", columns: { tenant: "hash" } }] },
  });
  expect(await tenants()).toMatch(/^[0-9a-f]{64},[0-9a-f]{64}$/);
  edit({ access: { ...rules("true"), grants: [] } });
  expect(await tenants()).toMatch(/^NOT_FOUND/);
});

test("a broken edit keeps the last good rules and logs why", async () => {
  const { file, server, tenants, edit } = await running();
  const broken: [() => void, RegExp][] = [
    [() => edit({ access: { ...rules("true"), polices: [] } }), /lakehouse.yaml:\d+: .*policies/],
    [() => edit({ access: rules("tenant = = 1") }), /lakehouse.yaml:\d+: syntax error/],
    [() => edit({ access: undefined }), /removes the access block/],
    [() => edit({ access: { principals: {} } }), /removes the grants key/],
    [() => rmSync(file), /lakehouse.yaml/],
  ];
  for (const [breakIt, reason] of broken) {
    const logged = server.stderr().length;
    breakIt();
    expect(await tenants()).toBe("acme");
    await expect.poll(() => server.stderr().slice(logged)).toMatch(reason);
  }
  edit({ access: rules("tenant = 'globex'") });
  expect(await tenants()).toBe("globex");
});
