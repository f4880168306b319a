apiVersion: v3.1.0
kind: DataContract
id: products
name: Products
version: 1.0.0
status: active
team: { name: supply-data }
customProperties:
  - { property: onFailure, value: block }
schema:
  - name: products
    physicalName: supply.products
    properties:
      - { name: id, logicalType: integer, primaryKey: true }
      - name: sku
        logicalType: string
        unique: true
        logicalTypeOptions: { pattern: "^[A-Z]{3}-[0-9]{3}$" }
    quality:
      - { metric: rowCount, mustBeGreaterThan: 0 }
