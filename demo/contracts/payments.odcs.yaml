apiVersion: v3.1.0
kind: DataContract
id: payments
name: Payments
version: 1.0.0
status: active
team: { name: finance-data }
customProperties:
  # A bad load is held back, and readers get the last snapshot that passes.
  - { property: onFailure, value: pin }
schema:
  - name: payments
    physicalName: sales.payments
    properties:
      - { name: id, logicalType: integer, primaryKey: true }
      - { name: tenant, logicalType: string, required: true }
      - { name: order_id, logicalType: integer, required: true }
      - { name: paid_at, logicalType: timestamp, required: true }
      - name: method
        logicalType: string
        quality:
          - { metric: invalidValues, arguments: { validValues: [bank_transfer, card, check] }, mustBe: 0 }
      - name: amount
        logicalType: number
        physicalType: decimal(12, 2)
        required: true
        logicalTypeOptions: { exclusiveMinimum: 0 }
