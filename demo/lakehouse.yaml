version: 1
catalogs:
  lake:
    type: folder
    warehouse: ./warehouse
semantic-models: ../semantic-models
contracts: ./contracts

# Keys the hash mask. The sample's data is synthetic; for real data write ${LAKEHOUSE_SECRET}.
secret: a secret for the sample lake only

# --demo calls as admin. To see what one tenant sees, add --as acme-analyst.
access:
  principals:
    admin: { roles: [admin] }
    acme-analyst: { roles: [analyst], attributes: { tenant: acme } }
    globex-analyst: { roles: [analyst], attributes: { tenant: globex } }
  grants:
    - { role: admin, on: lake, privilege: read }
    - { role: analyst, on: lake.sales, privilege: read }
    - { role: analyst, on: lake.supply.products, privilege: read }
  policies:
    # On the namespace, so it also covers the tables created there tomorrow.
    - on: lake.sales
      rows: tenant = principal('tenant')
      except: [admin]
    - on: lake.sales.customers
      columns: { email: hash, phone: redact, ssn: hide, address.street: redact }
      except: [admin]
