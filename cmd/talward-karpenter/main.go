// Command talward-karpenter is Karpenter with a provider for Talos on Hetzner Cloud.
package main

import "github.com/talward/talward/internal/karpenter"

func main() { karpenter.Main() }
