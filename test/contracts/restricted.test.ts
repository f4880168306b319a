import { describe, expect, test } from "vitest";
import { AMOUNT_REQUIRED, BAD, checksDuring, contract, contractLake, GOOD, MORE } from "./contract-lake.js";

const access = {
  principals: {
    root: { roles: ["admin"] },
    ana: { roles: ["analyst"], attributes: { tenant: "acme" } },
    cy: { roles: ["clerk"] },
    di: { roles: ["browser"] },
  },
  grants: [
    { role: "admin", on: "lake", privilege: "read" },
    { role: "analyst", on: "lake", privilege: "read" },
    { role: "clerk", on: "lake.test.payments", privilege: "read" },
    { role: "browser", on: "lake.test.payments", privilege: "describe" },
  ],
  policies: [{ on: "lake.test", rows: "tenant = principal('tenant')", except: ["admin", "clerk", "browser"] }],
};

describe("a table that fails on rows that a caller cannot see", async () => {
  const lake = contractLake({ access });
  await lake.load([GOOD, BAD]);
  await lake.load([MORE], {}, "vault");
  const server = lake.start();

  test("is held back for that caller too, under that caller's policy", async () => {
    lake.agree(contract("pin", AMOUNT_REQUIRED));
    expect((await server.as("ana").query()).rows).toEqual([[10]]);
    expect(await checksDuring(server.as("root").query)).toBe(0);
  });

  test.each([
    ["warn", "warning"],
    ["pin", "pinned"],
    ["block", "blocked"],
  ])("under %s gives the status and no rule, column or count", async (mode, status) => {
    lake.agree(contract(mode, AMOUNT_REQUIRED, { team: { name: "finance" } }));
    for (const caller of [server.as("ana"), server.as("di")]) {
      const told = await caller.status();
      expect(told).toEqual({ status, notices: [expect.stringContaining("fails its data contract")] });
      const answer = await caller.call("run-sql", { sql: "SELECT id FROM payments" });
      expect(`${told?.notices} ${answer}`).not.toMatch(/amount|NULL|required|finance|since/);
    }
  });

  test("a rule that reads a hidden table gives neither its name nor a count", async () => {
    lake.agree(contract("warn", { properties: [{ name: "id", relationships: [{ to: "vault.id" }] }] }));
    expect(JSON.stringify(await server.as("root").status())).toMatch(/vault.*no match for 4 rows/);
    const told = await server.as("cy").status();
    expect(told?.status).toBe("warning");
    expect(JSON.stringify(told)).not.toMatch(/vault|4 rows|measured/);
  });

  test("a hidden table's contract is not listed, and the judge's reads stay out of the caller's trail", async () => {
    lake.agree(contract("warn", { name: "test.vault" }), "vault.yaml");
    const { contracts, session } = await server.as("cy").enter();
    expect((await contracts.tables()).map(({ name }) => name)).toEqual(["lake.test.payments"]);
    await session.query({ sql: "FROM payments" });
    expect([...session.trail.tables]).toEqual(["lake.test.payments"]);
  });
});

describe("a model's declared key", async () => {
  const lake = contractLake({ access });
  await lake.load([GOOD]);
  await lake.load([GOOD, "(2, 'globex', 7)", "(1, 'acme', 7)"], {}, "orders");
  lake.write("models/shop.yaml", {
    datasets: ["payments", "orders"].map((name) => ({ name, source: `test.${name}`, primary_key: ["id"] })),
    relationships: [{ name: "paid", from: "payments", to: "orders", from_columns: ["id"], to_columns: ["id"] }],
    metrics: [{ name: "cash", expression: "sum(payments.amount)" }],
  });
  const server = lake.start();
  const ask = (who: string, orders: number, by = "orders.tenant") =>
    server.as(who).call("query-metrics", { metrics: ["cash"], by: [by], snapshots: [`test.orders@${orders}`] });

  test("earns a notice when a metric joins on it and it is broken", async () => {
    expect(await ask("root", 3)).toMatch(/key of orders \(id\) is not unique.*2 rows/);
    expect(await ask("root", 1)).not.toMatch(/key of/);
    expect(await ask("root", 3, "payments.tenant")).not.toMatch(/key of/);
    expect(await checksDuring(() => ask("root", 3))).toBe(0);
  });

  test("is judged over a restricted caller's own rows", async () => {
    expect(await ask("ana", 2)).toMatch(/acme,10/);
    expect(await ask("ana", 2)).not.toMatch(/key of/);
    expect(await ask("ana", 3)).toMatch(/not unique.*1 row /);
    const { contracts, session } = await server.as("ana").enter();
    expect(await contracts.verifyKey(await session.table("orders"), ["id"])).toBeUndefined();
  });
});
