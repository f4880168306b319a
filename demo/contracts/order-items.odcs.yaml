apiVersion: v3.1.0
kind: DataContract
id: order-items
name: Order items
version: 1.0.0
status: active
team: { name: sales-data }
# With no onFailure, a failing snapshot is served with a notice.
schema:
  - name: order_items
    physicalName: sales.order_items
    properties:
      - { name: id, logicalType: integer, primaryKey: true }
      - name: order_id
        logicalType: integer
        required: true
        relationships: [{ to: sales.orders.id }]
      - name: quantity
        logicalType: integer
        logicalTypeOptions: { minimum: 1 }
    quality:
      - type: sql
        name: No product is given away
        query: SELECT count(*) FROM {object} WHERE unit_price <= 0
        mustBe: 0
