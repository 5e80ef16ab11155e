package machineconfig

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
)

func TestRulesOfTalos114(t *testing.T) {
	// Each patch follows "kind: ". It is valid when the finding should say nothing.
	for patch, says := range map[string]string{
		"KubeAPIServerConfig\nextraArgs: {oidc-issuer-url: a}":                                                    "configuration.jwt",
		"KubeAPIServerConfig\nextraArgs: {anonymous-auth: a}":                                                     "configuration.anonymous",
		"KubeAPIServerConfig\nextraArgs: {authorization-mode: a}":                                                 "KubeAuthorizerConfig",
		"KubeAPIServerConfig\nextraArgs: {feature-gates: a}":                                                      "",
		"KubeAPIServerConfig\nresources: {limits: {gpu: 1}}":                                                      "gpu",
		"KubeNetworkConfig\npodSubnets: []":                                                                       "podSubnets is not set",
		"KubeNetworkConfig\npodSubnets: [10.244.0.1/16]":                                                          "write 10.244.0.0/16",
		"KubeNetworkConfig\npodSubnets: [10.244.0.0/25]":                                                          "from /8 to /24",
		"KubeNetworkConfig\npodSubnets: [10.1.0.0/16, 10.2.0.0/16]":                                               "second subnet",
		"KubeNetworkConfig\npodSubnets: [10.1.0.0/16, 'fd00::/56']":                                               "serviceSubnets has one",
		"KubeNetworkConfig\nserviceSubnets: [10.0.0.0/11]":                                                        "/12 or more",
		"KubeNetworkConfig\nserviceSubnets: [10.0.0.0/29]":                                                        "too small",
		"KubeNetworkConfig\nnodeCIDRMaskSizeIPv4: 33":                                                             "from 1 to 32",
		"KubeNetworkConfig\npodSubnets: [10.1.0.0/25]\nnodeCIDRMaskSizeIPv4: 26":                                  "",
		"KubeNetworkConfig\npodSubnets: [10.1.0.0/16, 'fd00::/48']\nserviceSubnets: [10.96.0.0/12, 'fd01::/108']": "",
		"KubePrismConfig\nport: 99999":                                                                            "65535",
		"KubeProxyConfig\nmode: bogus":                                                                            "nftables",
		"KubeProxyConfig\nmode: bogus\nenabled: false":                                                            "",
		"KubeProxyConfig\nresources: {limits: {gpu: 1}}":                                                          "cpu and memory",
		"KubeAuthorizerConfig\ntype: ABAC\nname: a":                                                               "Webhook",
		"KubeExternalManifestConfig\nurl: ftp://a/b\nname: a":                                                     "https://",
		"KubeInlineManifestConfig\nname: A_b":                                                                     "Kubernetes name",
		"KubeNodeConfig\nlabels: {a b: c}":                                                                        "a b",
		"KubeTalosAPIAccessConfig\nallowedRoles: [root]":                                                          "root",
		"DiscoveryServiceConfig\nendpoint: example.com\nname: a":                                                  "grpc://",
		"EtcFileConfig\nname: resolv.conf":                                                                        "ResolverConfig",
		"EtcFileConfig\nname: kubernetes/a":                                                                       "manages",
		"EtcFileConfig\nname: ../x":                                                                               "inside /etc",
		"EtcFileConfig\nname: hosts.allow":                                                                        "",
		"ResolverConfig\nhostDNS: {enabled: false}": "forwardKubeDNSToHost " +
			"to false",
		"ResolverConfig\nhostDNS: {enabled: false, forwardKubeDNSToHost: false}":               "",
		"ResolverConfig\nnameservers: [{address: 192.0.2.1, tlsServerName: a}]":                "plain DNS",
		"ResolverConfig\nnameservers: [{address: 192.0.2.1, protocol: DoT}]":                   "certificate",
		"ResolverConfig\nnameservers: [{address: 192.0.2.1, protocol: DoT, tlsServerName: a}]": "",
		"VolumeConfig\nmount: {secure: true}\nname: LOG":                                       "directory",
		"VolumeConfig\nname: ETCD\nprovisioning: {maxSize: 9GiB}":                              "",
		"VolumeConfig\nname: CRI\nprovisioning: {maxSize: 9GiB}\nmount: {secure: true}":        "",
	} {
		findings := mustPatch(t, base(t, 14, true), "apiVersion: v1alpha1\nkind: "+patch).Validate(Target{Talos: LastKnown(14)}, &Redactor{})
		if says == "" && len(findings) == 0 {
			continue
		}
		if says == "" || len(findings) != 1 {
			t.Errorf("%q: got %v", patch, findings)
			continue
		}
		if f := findings[0]; f.Code != finding.ConfigInvalid || f.Source.File != "1.yaml" || f.Source.Line == 0 || f.Fix == "" ||
			!strings.Contains(f.Message+f.Fix, says) {
			t.Errorf("%q: got %s at %s: %s; fix: %s", patch, f.Code, f.Source, f.Message, f.Fix)
		}
	}
}
