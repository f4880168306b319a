import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "../support/warehouse.js";

const link = (name: string, from: string, column: string, to: string) => ({
  name,
  from,
  to,
  from_columns: [column],
  to_columns: ["id"],
});

/** The fields of a visible dataset that rest on hidden columns. */
const SECRET_FIELDS = {
  left: [{ name: "ssn", description: "Secret number", synonyms: ["customer"] }],
  right: [
    { name: "notes", description: "Secret notes on orders", synonyms: ["margin"] },
    { name: "door", expression: "address.door_code", description: "Secret revenue door" },
  ],
};

const shared = (side: keyof typeof SECRET_FIELDS) => ({
  description: "Orders and those who place them.",
  datasets: [
    { name: "orders", source: "lake.sales.orders", primary_key: ["id"], time: "placed_on", synonyms: ["sales"] },
    {
      name: "customers",
      source: "lake.crm.customers",
      primary_key: ["id"],
      fields: [
        { name: "city", expression: "address.city" },
        { name: "street", expression: "upper(address.street)", tags: ["pii"] },
        ...SECRET_FIELDS[side],
      ],
    },
  ],
  relationships: [link("buyer", "orders", "customer_id", "customers")],
  metrics: [
    { name: "revenue", expression: "sum(orders.total)", description: "What orders came to" },
    { name: "customer_count", expression: "count(customers.id)" },
    { name: "phones", expression: "count(customers.phone)" },
  ],
  verified_queries: [{ question: "How many orders?", sql: "SELECT count(*) FROM sales.orders" }],
});

const SECRET = {
  left: {
    description: "Secret reviews of orders.",
    datasets: [{ name: "reviews", source: "lake.hr.reviews", primary_key: ["id"], synonyms: ["revenues"] }],
    relationships: [link("reviewed", "reviews", "id", "customers")],
    metrics: [
      { name: "revenues", expression: "count(reviews.id)", description: "Secret revenue" },
      { name: "margin", expression: "count(customers.ssn)", synonyms: ["order"] },
    ],
    tests: [{ name: "Secret revenue", sql: "SELECT 'secret' FROM orders", rows: [["margin"]] }, { name: "Secret" }],
    verified_queries: [{ question: "Secret customer revenue?", sql: "SELECT ssn FROM crm.customers" }],
  },
  right: {
    description: "Secret plans for revenue.",
    calendar: { dataset: "plans", date: "id", grains: { term: "label", fiscal_year: "label" } },
    datasets: [
      { name: "plans", source: "lake.crm.region_plans", primary_key: ["id"], description: "Secret orders" },
      { name: "noted", source: "SELECT id, notes FROM lake.crm.customers", synonyms: ["customer"] },
    ],
    relationships: [link("planned", "orders", "id", "plans")],
    metrics: [
      { name: "planned_revenue", expression: "sum(orders.total)", filter: "plans.label = 'secret 1'" },
      { name: "secret", expression: "sum(customers.id)", filter: "customers.notes IS NOT NULL" },
      { name: "revenue_share", expression: "revenue / planned_revenue", synonyms: ["revenue"] },
    ],
    verified_queries: [
      { question: "Secret orders?", sql: "SELECT count(*) FROM sales.orders, hr.orders" },
      { question: "How many orders have secret notes?", sql: "SELECT notes FROM crm.customers" },
    ],
  },
};

/** A new folder with a model that differs between the twin lakes only in what ana may not see. */
export function writeTwinModel(side: keyof typeof SECRET): string {
  const folder = temporaryFolder();
  // The secret file sorts first, so that anything which counts entries would be shifted by it.
  writeFileSync(join(folder, "private.yaml"), JSON.stringify(SECRET[side]));
  writeFileSync(join(folder, "shop.yaml"), JSON.stringify(shared(side)));
  return folder;
}
