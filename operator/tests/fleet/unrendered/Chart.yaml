# A chart, whose templates are no YAML until Helm has rendered them.
apiVersion: v2
name: unrendered
version: 0.1.0
