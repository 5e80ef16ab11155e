package machineconfig

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/labels"
)

// kubernetes checks one of Talos 1.14's Kube*Config documents.
func (r *rules) kubernetes(document *Document) {
	if document.typed != nil {
		return
	}
	root := document.Root()
	if enabled := root.Get("enabled"); enabled.Exists() && !enabled.Bool() {
		return
	}
	const image = "an image with a Kubernetes version as its tag"
	switch document.ID.Kind {
	case "KubeAPIServerConfig":
		r.require(root.Get("image"), image)
		r.apiServerArgs(root.Get("extraArgs"))
	case "KubeControllerManagerConfig", "KubeSchedulerConfig", "KubeletConfig":
		r.require(root.Get("image"), image)
	case "KubeProxyConfig":
		r.require(root.Get("image"), image)
		r.oneOf(root.Get("mode"), "nftables", "iptables", "ipvs")
		r.resources(root.Get("resources"))
	case "KubeFlannelCNIConfig":
		r.require(root.Get("backendType"), "a Flannel backend, such as vxlan")
		r.resources(root.Get("resources"))
	case "KubeAuthorizerConfig":
		r.require(root.Get("type"), "Node, RBAC or Webhook")
		r.oneOf(root.Get("type"), "Node", "RBAC", "Webhook")
		if root.Get("type").Text() == "Webhook" {
			r.require(root.Get("webhook"), "the webhook's configuration")
		}
	case "KubeEtcdEncryptionConfig":
		r.require(root.Get("config"), "an EncryptionConfiguration")
	case "KubeNetworkConfig":
		r.clusterNetwork(root)
	case "KubePrismConfig":
		if port := root.Get("port"); number(port) < 1 || number(port) > 65535 {
			r.reject(port, "must be from 1 to 65535", "use a free port, such as the usual 7445")
		}
	case "KubeExternalManifestConfig":
		r.objectName(root.Get("name"))
		r.address(root.Get("url"), "https", "http")
	case "KubeInlineManifestConfig":
		r.objectName(root.Get("name"))
	case "KubeStaticPodConfig":
		r.objectName(root.Get("name"))
		r.require(root.Get("pod"), "the Pod's manifest")
	}
}

// number returns 0 for a value that is not set.
func number(v Value) (n int) {
	if !v.Exists() || v.Node.Decode(&n) != nil {
		return 0
	}
	return n
}

// documentedFlags holds the beginnings of the kube-apiserver flags whose work a document does.
var documentedFlags = map[string]string{
	"anonymous-auth":         "configuration.anonymous in KubeAuthenticationConfig",
	"oidc-":                  "configuration.jwt in KubeAuthenticationConfig",
	"authentication-config":  "configuration in KubeAuthenticationConfig",
	"authorization-config":   "one KubeAuthorizerConfig for each authorizer",
	"authorization-mode":     "one KubeAuthorizerConfig for each authorizer",
	"authorization-webhook-": "a KubeAuthorizerConfig of type Webhook",
}

func (r *rules) apiServerArgs(args Value) {
	for flag, value := range args.Entries() {
		for prefix, instead := range documentedFlags {
			if strings.HasPrefix(flag, prefix) {
				r.reject(value, "is a flag that Talos does not allow there", "take it out, and use "+instead)
			}
		}
	}
}

func (r *rules) resources(resources Value) {
	for _, amounts := range resources.Entries() {
		for name, amount := range amounts.Entries() {
			if name != "cpu" && name != "memory" {
				r.reject(amount, "is not a resource that Talos can set", "use only cpu and memory")
			}
		}
	}
}

func (r *rules) objectName(name Value) {
	if labels.ValidateDNS1123Subdomain(name.Text()) != nil {
		r.reject(name, "is not a valid Kubernetes name",
			"use at most 253 lower-case letters, digits, - and ., with a letter or digit at each end")
	}
}

// Talos's limits on the size of subnets, in bits.
const (
	minHostBits    = 4
	maxServiceBits = 20
	maxNodeBits    = 16
)

func (r *rules) clusterNetwork(root Value) {
	earlier := len(r.findings)
	// Both are keyed by the length of the family's addresses.
	maskKeys := map[int]string{32: "nodeCIDRMaskSizeIPv4", 128: "nodeCIDRMaskSizeIPv6"}
	masks := map[int]int{32: 24, 128: 64}
	for _, length := range []int{32, 128} {
		mask := root.Get(maskKeys[length])
		if number(mask) < 0 || number(mask) > length {
			r.reject(mask, fmt.Sprintf("must be from 1 to %d", length), fmt.Sprintf("take it out to give each node a /%d", masks[length]))
			return
		}
		masks[length] = cmp.Or(number(mask), masks[length])
	}

	pods, services := root.Get("podSubnets"), root.Get("serviceSubnets")
	r.subnets(pods, "10.244.0.0/16", func(v Value, subnet netip.Prefix) {
		length := subnet.Addr().BitLen()
		if mask := masks[length]; subnet.Bits() > mask || subnet.Bits() < mask-maxNodeBits {
			r.reject(v, fmt.Sprintf("is %s, which cannot be divided into a /%d for each node", subnet, mask),
				fmt.Sprintf("use a prefix length from /%d to /%d, or change %s",
					max(mask-maxNodeBits, 0), min(mask, length-minHostBits), maskKeys[length]))
		}
	})
	r.subnets(services, "10.96.0.0/12", func(v Value, subnet netip.Prefix) {
		if widest := subnet.Addr().BitLen() - maxServiceBits; subnet.Bits() < widest {
			r.reject(v, fmt.Sprintf("is %s, which is too large for Services", subnet), fmt.Sprintf("use a prefix length of /%d or more", widest))
		}
	})
	longer, shorter := pods, services
	if len(pods.Items()) < len(services.Items()) {
		longer, shorter = services, pods
	}
	if len(r.findings) == earlier && len(longer.Items()) != len(shorter.Items()) {
		r.reject(longer, fmt.Sprintf("has two subnets, and %s has one", shorter.Path),
			"give both lists an IPv4 and an IPv6 subnet, or both a single subnet")
	}
}

// subnets checks what pod and Service subnets have in common, and calls
// checkSize on each subnet that passes.
func (r *rules) subnets(list Value, usual string, checkSize func(Value, netip.Prefix)) {
	r.require(list, "a list of subnets, such as ["+usual+"]")
	seen := map[int]bool{}
	for _, item := range list.Items() {
		subnet, err := netip.ParsePrefix(item.Text())
		length := subnet.Addr().BitLen()
		switch {
		case err != nil:
			r.reject(item, "is not a subnet", "write one such as "+usual)
		case seen[length]:
			r.reject(item, "is a second subnet of its address family", "keep at most one IPv4 and one IPv6 subnet")
		case subnet != subnet.Masked():
			r.reject(item, fmt.Sprintf("is %s, which is not the start of a subnet", subnet), "write "+subnet.Masked().String())
		case subnet.Bits() > length-minHostBits:
			r.reject(item, fmt.Sprintf("is %s, which is too small", subnet), "use a larger subnet, such as "+usual)
		default:
			checkSize(item, subnet)
		}
		seen[length] = true
	}
}
