// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the references that configs hold
import { expect, test } from "vitest";
import { parse } from "yaml";
import { keyCandidates, measures, nameEvidence } from "../../src/cli/init/discovery/guesses.js";
import { fileStem, yamlText } from "../../src/cli/init/files.js";
import { tableModel } from "../../src/cli/init/model.js";
import { moved, withoutSecrets } from "../../src/cli/init/settings.js";
import { joinName } from "../../src/table/names.js";
import type { Field } from "../../src/table/types.js";
import { ask } from "../semantic/exchange/converting.js";

const table = (...parts: string[]) => ({ name: joinName(parts), parts });
const columns = (names: string): Field[] =>
  names.split(" ").map((name, id) => ({ id, name, type: { kind: "long" }, required: false }));
const namesOf = (fields: readonly Field[]) => fields.map(({ name }) => name).join(" ");

test.each([
  ["postgresql://ana:p%40ss@db/x", "postgresql://ana:${LAKEHOUSE_LAKE_PASSWORD}@db/x"],
  ["postgresql+psycopg2://ana:p@s/s?@db:5432/x", "postgresql+psycopg2://ana:${LAKEHOUSE_LAKE_PASSWORD}@db:5432/x"],
  [
    "jdbc:postgresql://db:5432/x?user=a@b&password=p",
    "jdbc:postgresql://db:5432/x?user=a@b&password=${LAKEHOUSE_LAKE_PASSWORD}",
  ],
  ["postgresql:///x?host=db&password=p", "postgresql:///x?host=db&password=${LAKEHOUSE_LAKE_PASSWORD}"],
  ["https://t0ken@example.com/api", "https://${LAKEHOUSE_LAKE_USER}@example.com/api"],
  ["postgresql://ana:${MINE}@db/x", "postgresql://ana:${MINE}@db/x"],
  ["postgresql://ana@db:5432/x", "postgresql://ana@db:5432/x"],
  ["sqlite:////a:b@c/catalog.db", "sqlite:////a:b@c/catalog.db"],
])("the uri %s is written as %s", (uri, written) => {
  expect(withoutSecrets({ catalogs: { lake: { uri } } }).settings).toEqual({ catalogs: { lake: { uri: written } } });
});

test("a header, a principal's credential and a token that looks like a number are secrets too", () => {
  const { variables } = withoutSecrets({
    catalogs: { a: { token: 1234, "header.X-Api": "k", "header.X-Iceberg-Access-Delegation": "vended-credentials" } },
    access: { principals: { ana: { credentials: { a: "id:s" }, attributes: { tenant_key: "acme" } } } },
  });
  expect(variables.map(({ name }) => name)).toEqual([
    "LAKEHOUSE_A_TOKEN",
    "LAKEHOUSE_A_HEADER_X_API",
    "LAKEHOUSE_ANA_CREDENTIALS_A",
  ]);
});

test("paths still lead to the same place from another folder", () => {
  const catalogs = {
    a: { type: "sql", uri: "sqlite:///c.db", warehouse: "out/w" },
    b: { type: "rest", warehouse: "w" },
  };
  expect(moved({ catalogs }, "/data", "/data/out").catalogs).toEqual({
    a: { type: "sql", uri: "sqlite:////data/c.db", warehouse: "./w" },
    b: catalogs.b,
  });
});

test("an identifier is never summed, whatever quantity its name mentions", () => {
  const ids = "sales_person cost_center refund_ref paid_by SalesOrderID sales_orderid fee_account tip_ids total_seq";
  const sums = "units_sold amount_paid total_tax revenue_usd duration_ms";
  expect(namesOf(measures(table("l", "s", "t"), columns(`${ids} ${sums}`)))).toBe(sums);
});

test("a sum that was drafted over one currency is NULL across a second that arrives later", async () => {
  const fields = columns("amount currency");
  const source = "FROM (VALUES (1, 'EUR'), (2, 'EUR'), (400, 'JPY')) t(amount, currency)";
  const currency = { fields: fields.slice(1), isSingle: true };
  const survey = {
    table: { name: source, parts: ["t"] },
    fields,
    keys: [],
    links: [],
    required: new Set<Field>(),
    currency,
  };
  const { text } = tableModel(survey, [], { datasetOf: () => "t", unique: (name) => name }, () => {});
  expect(await ask(text, ["t_total_amount"])).toEqual([[null]]);
  expect((await ask(text, ["t_total_amount"], { by: ["t.currency"] })).join(" ")).toBe("EUR,3 JPY,400");
});

test("only what adds up is summed", () => {
  const fields = columns(
    "amount netRevenue qty unit_price total_price tax_rate sales_rep_id fee_code avg_cost cost zip",
  );
  expect(namesOf(measures(table("l", "s", "t"), fields))).toBe("amount netRevenue qty");
  expect(measures(table("l", "s", "stock_levels"), fields)).toEqual([]);
});

test.each([
  ["categories", "name categoryId", "categoryId"],
  ["dim_customer", "x customer_key", "customer_key"],
  ["orders", "o_custkey_x o_orderkey", "o_orderkey"],
  ["transactions", "txn_id amount", "txn_id"],
  ["visits", "customer_id amount", ""],
])("the key of %s (%s) is sought in '%s'", (name, fields, expected) => {
  expect(namesOf(keyCandidates(table("l", "s", name), columns(fields), [table("l", "s", "customers")]))).toBe(expected);
});

test("no two tables share a file name, and none leaves its folder", () => {
  const names = ["a_b", "a b", "A_B", "a.b", "../../a", "x".repeat(300), `${"x".repeat(300)}y`];
  const stems = names.map((name) => fileStem(table("lake", "s", name)));
  expect(new Set(stems).size).toBe(names.length);
  for (const stem of stems) expect(stem).toMatch(/^[a-z0-9_.-]{1,140}$/);
});

test("a number named after a table in the plural is a count, not a reference", () => {
  const referring = (name: string, fields: string) =>
    namesOf(
      columns(fields).filter((field) =>
        columns("id").some((key) => nameEvidence(field, table("l", "s", "t"), table("l", "s", name), key, true)),
      ),
    );
  expect(referring("orders", "orders order order_id orders_id")).toBe("order order_id orders_id");
  expect(referring("statuses", "status statuses")).toBe("status");
  expect(referring("crm_customers", "cust_no cstmr_id cost_id")).toBe("cust_no cstmr_id");
  expect(referring("order_items", "order_id")).toBe("");
  expect(referring("address", "address")).toBe("address");
});

test("a catalog's text stays text in a draft, for a terminal and for either version of YAML", () => {
  const texts = [
    "no",
    "2026-01-01",
    "1:30",
    "1_000",
    "<<",
    "a\u0085b",
    "\u009b2J",
    "\u202ex",
    "a\u2028b",
    "\ufffe",
    "a\n---",
  ];
  const value = { texts, columns: Object.fromEntries(texts.map((text) => [text, "hash"])) };
  const draft = yamlText(value, "A draft");
  expect(draft).toMatch(/^[\n -~]*$/);
  for (const version of ["1.1", "1.2"] as const) expect(parse(draft, { version, merge: true })).toEqual(value);
});
