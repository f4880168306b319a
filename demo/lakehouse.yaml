version: 1
catalogs:
  lake:
    type: folder
    warehouse: ./warehouse
semantic-models: ../semantic-models
