import { expect, test } from "vitest";
import { personalColumn } from "../../src/access/personal-columns.js";

const guess = ({ name = "c17", type = "string", ...rest }) => personalColumn({ name, type: { kind: type }, ...rest });

test.each([
  [{ name: "contactEmail" }, "email", "name"],
  [{ name: "EMAIL_ADDRESS" }, "email", "name"],
  [{ name: "c_phone" }, "phone", "name"],
  [{ name: "tax_id" }, "national id", "name"],
  [{ name: "birth_date", type: "date" }, "birth date", "name"],
  [{ name: "address_line_1" }, "address", "name"],
  [{ name: "name", table: "dim_customers" }, "name", "name"],
  [{ name: "salary", type: "double" }, "pay", "name"],
  [{ doc: "The customer's date of birth", type: "date" }, "birth date", "comment"],
  [{ doc: "Free text, from agents [PII]" }, "sensitive", "comment"],
  [{ values: ["late", null, "write to ana@example.com", "ok"] }, "email", "values"],
  // The card networks' and ISO 13616's own examples.
  [{ values: ["4111 1111 1111 1111", "378282246310005"] }, "card", "values"],
  [{ values: ["GB82 WEST 1234 5698 7654 32"] }, "bank account", "values"],
  [{ values: ["+44 20 7946 0958", "(212) 555-0142", "25-989-741-2988"] }, "phone", "values"],
  [{ values: ["078-05-1120"] }, "national id", "values"],
  [{ values: ["192.0.2.1", "2001:db8::1"] }, "ip address", "values"],
])("%j looks like %s, by its %s", (column, kind, by) => {
  expect(guess(column)).toEqual({ kind, by });
});

test.each([
  { name: "name", table: "products" },
  { name: "email_verified", type: "boolean" },
  { name: "emails", type: "long" },
  { name: "address_id" },
  { name: "phone_type" },
  { name: "ship_mode" },
  { doc: "The campaign that sent the email" },
  { doc: "Holds no personal data" },
  { values: ["4111111111111112", "1700000000000"] },
  { values: ["2026-01-05", "01-02-2026", "1.2.3"] },
  { values: [null, ""] },
])("%j does not look personal", (column) => {
  expect(guess(column)).toBeUndefined();
});
