"""The sample lake's tables. Comments name no tenant and no figure, since a caller under a row policy reads them too."""

from dataclasses import dataclass

from pyiceberg.schema import Schema
from pyiceberg.types import (
    DateType,
    DecimalType,
    IcebergType,
    IntegerType,
    LongType,
    NestedField,
    StringType,
    StructType,
    TimestamptzType,
)

MONEY = DecimalType(12, 2)


@dataclass(frozen=True)
class Definition:
    comment: str
    schema: Schema
    partition_by_month_of: str | None = None


def required(field_id: int, name: str, kind: IcebergType, doc: str) -> NestedField:
    return NestedField(field_id, name, kind, required=True, doc=doc)


def optional(field_id: int, name: str, kind: IcebergType, doc: str) -> NestedField:
    return NestedField(field_id, name, kind, required=False, doc=doc)


TENANT = required(2, "tenant", StringType(), "The seller that owns this row")

ADDRESS = StructType(
    optional(10, "street", StringType(), "Number and street"),
    optional(11, "city", StringType(), "City, in its local spelling"),
    optional(12, "country", StringType(), "Two-letter ISO code, such as US or DE"),
)

TABLES = {
    "sales.customers": Definition(
        "One row for each company that has an account with a seller",
        Schema(
            required(1, "id", LongType(), "Customer number"),
            TENANT,
            required(3, "name", StringType(), "Company name"),
            required(4, "segment", StringType(), "small, mid-market or enterprise"),
            optional(5, "email", StringType(), "Email address of the purchasing contact"),
            optional(6, "phone", StringType(), "Phone number of the purchasing contact"),
            optional(7, "ssn", StringType(), "Social security number of the account's guarantor"),
            optional(8, "address", ADDRESS, "Billing address"),
            required(9, "signed_up_on", DateType(), "The day the account was opened"),
            identifier_field_ids=[1],
        ),
    ),
    "sales.orders": Definition(
        "One row for each order, cancelled ones included",
        Schema(
            required(1, "id", LongType(), "Order number"),
            TENANT,
            required(3, "customer_id", LongType(), "The customer who placed the order"),
            required(4, "ordered_at", TimestamptzType(), "When the order was placed"),
            required(5, "status", StringType(), "placed, shipped or cancelled"),
            required(6, "channel", StringType(), "web, sales_rep or edi"),
            required(7, "amount", MONEY, "Order value in US dollars, after discounts and before tax"),
            identifier_field_ids=[1],
        ),
        partition_by_month_of="ordered_at",
    ),
    "sales.order_items": Definition(
        "One row for each product on an order",
        Schema(
            required(1, "id", LongType(), "Line number, unique across orders"),
            TENANT,
            required(3, "order_id", LongType(), "The order that this line belongs to"),
            required(4, "product_id", LongType(), "The product ordered"),
            required(5, "quantity", IntegerType(), "Units ordered"),
            required(6, "unit_price", MONEY, "US dollars charged for one unit, after discounts"),
            identifier_field_ids=[1],
        ),
    ),
    "sales.payments": Definition(
        "One row for each payment received",
        Schema(
            required(1, "id", LongType(), "Payment number"),
            TENANT,
            required(3, "order_id", LongType(), "The order that was paid"),
            required(4, "paid_at", TimestamptzType(), "When the money arrived"),
            required(5, "method", StringType(), "bank_transfer, card or check"),
            optional(6, "amount", MONEY, "US dollars received"),
            identifier_field_ids=[1],
        ),
    ),
    "supply.products": Definition(
        "The product range that all sellers share",
        Schema(
            required(1, "id", LongType(), "Product number"),
            required(2, "sku", StringType(), "Stock code, such as TOO-016"),
            required(3, "name", StringType(), "Product name"),
            required(4, "category", StringType(), "Fasteners, Packaging, Safety, Storage or Tools"),
            required(5, "list_price", MONEY, "US dollars for one unit, before discounts"),
            required(6, "unit_cost", MONEY, "US dollars paid to the supplier for one unit"),
            identifier_field_ids=[1],
        ),
    ),
    "supply.inventory": Definition(
        "Weekly stock counts: one row for each Sunday, product and warehouse",
        Schema(
            required(1, "counted_on", DateType(), "The Sunday of the count"),
            required(2, "product_id", LongType(), "The product counted"),
            required(3, "warehouse", StringType(), "east or west"),
            required(4, "units", IntegerType(), "Units on hand that day; a level, not a flow"),
            identifier_field_ids=[1, 2, 3],
        ),
    ),
}
