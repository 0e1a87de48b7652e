apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: lull
spec:
  version: v@VERSION@
  shortDescription: See and prove that pods stop without loss
  description: |
    Forecasts what a stop of a workload would lose, shows what Lull's operator would add to its pods,
    and rolls it under load to prove that no request is lost.
  platforms:
