apiVersion: v2
name: talward-controller
description: Verifies, tunes and repairs the nodes of a Talos Linux cluster
type: application
version: 0.1.0
appVersion: v0.1.0
# Tokens name their pod's node, and ValidatingAdmissionPolicy is stable, from 1.30.
kubeVersion: ">=1.30.0-0"
