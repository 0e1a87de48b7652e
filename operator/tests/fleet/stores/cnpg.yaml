# A database whose pods are made by its operator.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: ledger}
spec: {instances: 3}
