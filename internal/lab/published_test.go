package lab

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/version"
)

func TestOnlyPublishedImagesExist(t *testing.T) {
	l := &Lab{}
	l.Release(version.Version{Minor: 12, Patch: 20})
	factory := "factory.talos.dev/metal-installer/" + strings.Repeat("3", 64)
	for reference, exists := range map[string]bool{
		factory + ":v1.12.6":                          true,
		factory + ":v1.12.19":                         true,
		factory + ":v1.12.21":                         false,
		factory + ":v1.13.10":                         true,
		factory + ":v1.14.0-rc.1":                     true,
		factory + ":v1.13.11":                         false,
		factory + ":v1.14.0-rc.7":                     false,
		factory + ":latest":                           false,
		"factory.talos.dev/metal-installer:v1.13.9":   false,
		"ghcr.io/siderolabs/installer:v1.13.9":        true,
		"ghcr.io/siderolabs/installer:v1.14.0":        false,
		"ghcr.io/siderolabs/instaler:v1.13.9":         false,
		"ghcr.io/siderolabs/kubelet:v1.34.3":          true,
		"ghcr.io/siderolabs/kubelet:v1.34.3-slim":     true,
		"ghcr.io/siderolabs/kubelet:v1.34.30":         false,
		"registry.k8s.io/kube-proxy:v1.35.2":          true,
		"registry.k8s.io/kubelet:v1.35.2":             false,
		"registry.k8s.io/coredns/coredns:v1.14.6":     true,
		"mirror.test:5000/k8s/kube-apiserver:v1.35.2": true,
		"mirror.test:5000/k8s/kube-apiserver:v1.53.2": false,
		"registry.test/installer:v1.13.9":             true,
		"registry.test/installer:v0.0.0":              false,
		"registry.test/app:v0.0.0":                    true,
	} {
		if l.unpublished(reference) == exists {
			t.Errorf("%s: exists should be %t", reference, exists)
		}
	}
}
