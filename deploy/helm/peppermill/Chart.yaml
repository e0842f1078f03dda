apiVersion: v2
name: peppermill
description: Issues, verifies and rolls over API keys, on PostgreSQL
type: application
version: 0.1.0
appVersion: 0.1.0
# For the preStop hook's sleep.
kubeVersion: ">=1.30.0-0"
