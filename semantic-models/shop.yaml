# yaml-language-server: $schema=../schemas/semantic-model.json
name: shop
description: Orders, payments and stock of a wholesaler of workshop supplies. Money is in US dollars, before tax.

# Another company might start its year in February, or name a table of 4-5-4 periods.
calendar: { fiscal_year_starts: january, week_starts: monday }

datasets:
  - name: orders
    source: lake.sales.orders
    primary_key: [id]
    time: ordered_at
    synonyms: [sales, purchases]
    fields:
      - { name: status, description: "placed, shipped or cancelled", synonyms: [state] }
      - { name: channel, description: "How the order came in: web, sales_rep or edi", synonyms: [source] }
      - { name: is_large, expression: total > 5000, description: "Worth more than $5,000" }

  - name: order_items
    source: lake.sales.order_items
    primary_key: [id]
    time: orders.ordered_at
    synonyms: [order lines]
    fields:
      - { name: amount, expression: quantity * unit_price, description: What the line is worth }

  - name: customers
    source: lake.sales.customers
    primary_key: [id]
    time: signed_up_on
    synonyms: [accounts, clients, buyers]
    fields:
      - { name: segment, description: "small, mid-market or enterprise", synonyms: [size, tier] }
      - { name: country, expression: address.country, description: Two-letter ISO code }
      - { name: city, expression: address.city }

  - name: payments
    source: lake.sales.payments
    primary_key: [id]
    time: paid_at

  - name: products
    source: lake.supply.products
    primary_key: [id]
    synonyms: [articles, SKUs]

  - name: inventory
    source: lake.supply.inventory
    primary_key: [counted_on, product_id, warehouse]
    time: counted_on

relationships:
  - { name: buyer, from: orders, to: customers, from_columns: [customer_id], to_columns: [id] }
  - { name: item_order, from: order_items, to: orders, from_columns: [order_id], to_columns: [id] }
  - { name: item_product, from: order_items, to: products, from_columns: [product_id], to_columns: [id] }
  - { name: paid_order, from: payments, to: orders, from_columns: [order_id], to_columns: [id] }
  - { name: stocked_product, from: inventory, to: products, from_columns: [product_id], to_columns: [id] }

metrics:
  - name: revenue
    description: Value of the orders that were not cancelled, by order date. To split it by product, use product_revenue.
    synonyms: [sales, turnover]
    expression: sum(orders.total)
    filter: orders.status <> 'cancelled'
    unit: USD
    format: "#,##0.00"
    owner: finance
    status: certified
  - name: order_count
    description: Orders that were not cancelled.
    expression: count(orders.id)
    filter: orders.status <> 'cancelled'
  - name: average_order
    description: Revenue per order.
    synonyms: [AOV, basket size]
    expression: revenue / order_count
    unit: USD
    format: "#,##0.00"
  - name: cancellation_rate
    description: The share of all orders that were cancelled, from 0 to 1.
    expression: count(orders.id) FILTER (orders.status = 'cancelled') / count(orders.id)
    format: "0.0%"
  - name: buying_customers
    description: Customers with an order that was not cancelled.
    expression: count(DISTINCT orders.customer_id)
    filter: orders.status <> 'cancelled'
  - name: customer_count
    description: Customers with an account, by the day it was opened.
    expression: count(customers.id)
  - name: revenue_share
    description: The group's part of all revenue in the range, from 0 to 1.
    expression: share(revenue)
    format: "0.0%"
  - name: regulars_revenue
    description: Revenue from the customers who have more than 40 orders in all.
    expression: revenue
    filter: per(customers, order_count, all_time) > 40

  - name: revenue_last_month
    description: Revenue one month earlier.
    expression: revenue
    offset: 1 month
  - name: revenue_growth
    description: Change in revenue against the month before, where 0.1 is 10%.
    synonyms: [MoM]
    expression: revenue / revenue_last_month - 1
    format: "0.0%"
  - name: revenue_3m
    description: Revenue over the three months that end with the period.
    expression: revenue
    window: 3 months
  - name: revenue_ytd
    description: Revenue from the start of the fiscal year, 1 January, to the end of the period.
    expression: revenue
    to_date: fiscal_year

  - name: product_revenue
    description: Revenue at the level of order lines, so that it adds up by product and category.
    expression: sum(order_items.amount)
    filter: orders.status <> 'cancelled'
    unit: USD
    format: "#,##0.00"
  - name: units_sold
    description: Units on orders that were not cancelled.
    expression: sum(order_items.quantity)
    filter: orders.status <> 'cancelled'
    format: "#,##0"
  - name: gross_margin
    description: Product revenue less what the products cost.
    synonyms: [gross profit]
    expression: sum(order_items.amount - order_items.quantity * products.unit_cost)
    filter: orders.status <> 'cancelled'
    unit: USD
    format: "#,##0.00"

  - name: cash_collected
    description: Payments received, by payment date.
    synonyms: [receipts]
    expression: sum(payments.amount)
    unit: USD
    format: "#,##0.00"
  - name: stock
    description: Units on hand at the last count in the period.
    synonyms: [inventory level]
    expression: sum(inventory.units)
    over_time: last
    format: "#,##0"

# `check` runs these. No caller is shown them.
tests:
  - name: first-quarter revenue as reported at the close
    ask: { metrics: [revenue], from: 2026-01-01, to: 2026-03-31, as_of: q1-close }
    rows: [[1867537.06]]
  - name: order lines add up to the same revenue
    ask: { metrics: [product_revenue], from: 2026-01-01, to: 2026-03-31, as_of: q1-close }
    rows: [[1867537.06]]

verified_queries:
  - question: Who are our ten best customers?
    sql: |
      SELECT c.name, sum(o.total) AS revenue
      FROM lake.sales.orders o JOIN lake.sales.customers c ON c.id = o.customer_id
      WHERE o.status <> 'cancelled'
      GROUP BY c.id, c.name ORDER BY revenue DESC LIMIT 10
  - question: How much is owed on shipped orders?
    sql: |
      SELECT sum(o.total) AS receivables
      FROM lake.sales.orders o ANTI JOIN lake.sales.payments p ON p.order_id = o.id
      WHERE o.status = 'shipped'
