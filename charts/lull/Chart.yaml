apiVersion: v2
name: lull
description: A graceful start and stop for any workload, with no change to its code or image
type: application
version: 0.3.0
appVersion: 0.3.0
# Native sidecars and webhook matchConditions.
kubeVersion: ">=1.30.0-0"
annotations:
  artifacthub.io/license: Apache-2.0
