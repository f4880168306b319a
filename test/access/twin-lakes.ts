import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { extract } from "tar";
import { writeConfig } from "../support/client.js";
import { keyHash } from "../support/http-server.js";
import { writeWiki } from "../support/sample-lake.js";
import { type View, viewCatalog } from "../support/views.js";
import { fixtureFolder, temporaryFolder } from "../support/warehouse.js";
import { writeTwinModel } from "./twin-models.js";

export type Side = "left" | "right";

/** Under these rules the two lakes of interop/writers/twin_lakes.py look the same to ana. */
const ACCESS = {
  principals: {
    ana: { roles: ["analyst"], attributes: { tenant: "acme" }, "api-key-sha256": keyHash("ana") },
    root: { roles: ["admin"], "api-key-sha256": keyHash("root") },
  },
  grants: [
    { role: "admin", on: "lake", privilege: "read" },
    { role: "admin", on: "pub", privilege: "read" },
    { role: "analyst", on: "pub.v", privilege: "read" },
    { role: "analyst", on: "lake.sales", privilege: "read" },
    { role: "analyst", on: "lake.crm.customers", privilege: "read" },
    { role: "analyst", on: "lake.crm.regions", privilege: "read" },
    { role: "analyst", on: "lake.hr.people", privilege: "describe" },
  ],
  policies: [
    { on: "lake", rows: "tenant = principal('tenant')", "if-present": true, except: ["admin"] },
    {
      on: "lake.crm",
      columns: { ssn: "hide", "not*s": "hide", "*door*": "hide" },
      except: ["admin"],
    },
    {
      on: "lake.crm.customers",
      columns: { email: "hash" },
      tags: { pii: "redact", payment: "last4" },
      except: ["admin"],
    },
    { on: "pub.v.eastern", rows: "region = 'east'", columns: { code: "hash" }, except: ["admin"] },
  ],
};

const SALES =
  "id long; tenant string; region string; customer_id long; total decimal(12,2); code string; placed_on date";
const BUYERS = "id long; name string; email string; phone string; card long";

/** They differ in what they make of hidden columns, in which forbidden table they read, and outside ana's grants. */
function twinViews(side: Side) {
  const pick = <T>(left: T, right: T): T => (side === "left" ? left : right);
  const views: Record<string, View> = {
    "v.sold": [SALES, "SELECT id, tenant, region, customer_id, total, code, placed_on FROM sales.orders"],
    "v.eastern": [SALES, "SELECT * FROM pub.v.sold", "trino"],
    "v.buyers": [
      `${BUYERS}; ${pick("tax_number", "notes")} string`,
      `SELECT id, name, email, phone, card, ${pick("upper(ssn)", "notes")} FROM crm.customers`,
    ],
    "v.noted": ["id long", `SELECT id FROM crm.customers WHERE ${pick("ssn", "notes")} IS NOT NULL`],
    "v.rated": ["id long", `SELECT id FROM ${pick("hr.reviews", "crm.region_plans")}`],
    [pick("secret.buyer", "secret.rates")]: ["id long", "SELECT id FROM crm.regions"],
  };
  return viewCatalog(views);
}

const page = (front: object, text: string): string => `---\n${JSON.stringify(front)}\n---\n${text}`;

const SHARED_PAGES = {
  "overview.md": "# Overview\n\nA small shop.",
  "orders.md": page({ tables: ["sales.orders"], synonyms: ["revenue"], caution: "Totals are gross." }, "One a sale."),
  "customers.md": page({ tables: ["crm.customers"], roles: ["analyst", "admin"] }, "Those who buy."),
};

const SECRET_PAGES: Record<Side, Record<string, string>> = {
  left: { "reviews.md": page({ tables: ["hr.reviews"], synonyms: ["revenues"] }, "Secret ratings.") },
  right: {
    "index.md": page({ roles: ["admin"] }, "# Secret overview"),
    "order.md": page(
      { tables: ["sales.orders"], roles: ["admin"], synonyms: ["margin"], caution: "Secret." },
      "Secret.",
    ),
    "plans.md": page({ tables: ["crm.regions", "crm.region_plans"], caution: "Secret plans." }, "Secret closures."),
    "hr/orders.md": page({ tables: ["hr.orders"], synonyms: ["revenue"] }, "Secret orders."),
  },
};

const NEVER_KEPT = [{ metric: "rowCount", mustBeLessThan: 0 }];

/** Both lakes fail, which ana may know. They differ in which other rules fail, and by how many rows. */
const CONTRACT = {
  kind: "DataContract",
  schema: [
    {
      name: "sales.orders",
      quality: [...NEVER_KEPT, { type: "sql", query: "SELECT max(code::INT) FROM {object}", mustBeLessThan: 99 }],
      properties: [
        { name: "total", logicalTypeOptions: { minimum: 0 } },
        { name: "region", quality: [{ metric: "invalidValues", arguments: { pattern: "st$" }, severity: "warning" }] },
      ],
    },
    {
      name: "crm.customers",
      quality: NEVER_KEPT,
      properties: [
        { name: "ssn", required: true, unique: true },
        { name: "phone", classification: "PII" },
      ],
    },
    { name: "hr.people", quality: NEVER_KEPT, customProperties: [{ property: "onFailure", value: "block" }] },
    { name: "hr.reviews", quality: NEVER_KEPT },
  ],
};

function writeContracts(): string {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "lake.yaml"), JSON.stringify(CONTRACT));
  return folder;
}

/** The config of one lake, unpacked afresh. */
export function twinConfig(side: Side): string {
  const folder = temporaryFolder();
  extract({ file: fixtureFolder("twin-lakes.tar.gz"), cwd: folder, sync: true, preserveOwner: false });
  return writeConfig({
    catalogs: { lake: { type: "folder", warehouse: join(folder, side) }, pub: twinViews(side) },
    "semantic-models": writeWiki({ ...SHARED_PAGES, ...SECRET_PAGES[side] }, writeTwinModel(side)),
    contracts: writeContracts(),
    secret: "a secret that only these tests use",
    http: { auth: "api-key" },
    access: ACCESS,
  });
}
