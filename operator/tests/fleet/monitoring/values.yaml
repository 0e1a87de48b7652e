# Values for a chart, which a folder of manifests often holds too.
replicaCount: 2
