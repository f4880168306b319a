import fc from "fast-check";

/** Those that ana can read, as she might write them. */
export const readableTable = fc.constantFrom("orders", "lake.sales.orders", "SALES.Orders", "customers", "crm.regions");

/** Described only, without a grant in one lake and absent from the other, or misspelt towards one of those. */
const otherTable = fc.constantFrom(
  ...["people", "hr.people", "hr.reviews", "reviews", "review", "hr.peoples", "peoples", "hr.orders", "sale.orders"],
  ...["crm.customer", "customer", "region_plans", "crm.region_plan", "lake.hr", "sale.order", "HR.REVIEWS"],
);

/** Readable, closed by what they read, or without a grant. */
const view = fc.constantFrom("sold", "pub.v.eastern", "buyers", "pub.v.buyers", "noted", "rated", "buyer", "rates");

export const table = fc.oneof(
  { arbitrary: readableTable, weight: 3 },
  { arbitrary: otherTable, weight: 2 },
  { arbitrary: view, weight: 2 },
);

/** Hidden or dropped in at least one lake, or misspelt towards such a column. */
export const secretColumn = fc.constantFrom(
  ...["ssn", "sn", "tax_number", "tax_numbr", "notes", "note", "margin", "margn", "discount_reason"],
  ...["address.door_code", "address.door", "_row_id", "file_row_number", "filename"],
);

export const point = fc.constantFrom(
  "close",
  "main",
  "2026-03-02",
  "2026-03-05",
  "2026-03-07",
  "2026-03-08",
  "clos",
  "12",
);

export const word = fc.constantFrom(
  ...["", "order", "orders", "revenue", "revenues", "margin", "secret", "review", "plans", "index", "customer"],
  ...["people", "hr", "hr/orders", "ssn", "Overview", "regions"],
);

/** Left out in two calls of three. */
export const sometimes = <T>(arbitrary: fc.Arbitrary<T>): fc.Arbitrary<T | undefined> =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: 2 }, arbitrary);
