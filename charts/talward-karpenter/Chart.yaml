apiVersion: v2
name: talward-karpenter
description: Karpenter with a provider for Talos Linux on Hetzner Cloud
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.30.0-0"
