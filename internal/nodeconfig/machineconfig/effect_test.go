package machineconfig

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/version"
)

// The shapes are read from the library's types and from newer.txt, so a field that either gains fails here.
func TestEveryFieldHasItsEffect(t *testing.T) {
	var walk func(kind string, s *shape, keys []string)
	walk = func(kind string, s *shape, keys []string) {
		switch {
		case len(keys) > 0 && (waysOf(kind, keys) != nil || len(keys) == 1 && isHeader(ID{Kind: kind}, keys[0])):
		case s.fields != nil:
			for _, key := range s.keys() {
				walk(kind, s.fields[key], append(slices.Clip(keys), key))
			}
		default:
			t.Errorf("effects.txt lacks %s %s", kind, strings.Join(keys, "."))
		}
	}
	for kind := range shapes() {
		if walk(kind, shapeOf(kind), nil); len(effectRows()[kind]) == 0 {
			t.Errorf("effects.txt lacks %s", kind)
		}
	}

	names := []string{
		"now", "extension", CRI, CoreDNS, Kubelet, APIServer, ControllerManager, Scheduler,
		"static-pods", "sync", "boot", "install", "ignored",
	}
	manifests := base(t, 13, true).Manifests()
	for kind, rows := range effectRows() {
		seen := map[string]bool{}
		for _, row := range rows {
			field, s := strings.Join(row.keys, "."), shapeBelow(shapeOf(kind), row.keys)
			// A row for a whole section would cover any field that a later Talos puts there.
			tooWide := kind == Legacy.Kind &&
				slices.Contains([]string{"machine", "cluster", "machine.features", "machine.network", "cluster.network"}, field)
			if s == nil || seen[field] || tooWide {
				t.Errorf("%s %s is no field, is listed twice, or is too wide", kind, field)
			}
			seen[field] = true
			for _, w := range row.ways {
				if !slices.Contains(names, w.name) || conditions[w.condition] == nil ||
					w.manifest != "" && !slices.ContainsFunc(manifests, func(m Manifest) bool { return m.ID == w.manifest }) {
					t.Errorf("%s %s has the unknown way %v", kind, field, w)
				}
			}
		}
	}
}

// shapeBelow returns the shape that the keys lead to, or nil if they name no field.
func shapeBelow(s *shape, keys []string) *shape {
	for _, key := range keys {
		if s != nil && s.list {
			s = s.item()
		}
		// newer.txt leaves some sections open.
		if s != nil && s.since > version.Library && s.fields == nil && s.each == nil && s.scalar == "" {
			break
		}
		s, _ = s.child(key)
	}
	return s
}

func TestWhatAChangeTakes(t *testing.T) {
	doc := func(kind, rest string) string { return "{apiVersion: v1alpha1, kind: " + kind + ", " + rest + "}" }
	auth := func(password string) string {
		return doc("RegistryAuthConfig", "name: example.com, username: me, password: "+password)
	}
	modules := func(list string) string { return "machine: {kernel: {modules: [" + list + "]}}" }
	volume := func(rest string) string {
		return doc("UserVolumeConfig", "name: data, provisioning: {diskSelector: {match: '!system_disk'}, "+rest)
	}
	roots := func(name string, bodies ...string) string {
		var text string
		for _, body := range bodies {
			text += `-----BEGIN CERTIFICATE-----\n` + body + `\n-----END CERTIFICATE-----\n`
		}
		return doc("TrustedRootsConfig", "name: "+name+`, certificates: "`+text+`"`)
	}
	file := func(path, content string) string {
		return "machine: {files: [{op: create, path: " + path + ", content: " + content + "}]}"
	}
	etc := func(rest string) string { return doc("EtcFileConfig", "name: a.conf, "+rest) }
	logical := func(size string) string {
		return doc("LVMLogicalVolumeConfig", "name: a, type: linear, provisioning: {volumeGroup: b, maxSize: "+size+"}")
	}
	port := func(rest string) string { return doc("LinkConfig", "name: eth0, up: true, "+rest) }
	device := func(rest string) string { return "machine: {network: {interfaces: [{" + rest + "}]}}" }
	bond := func(rest string) string {
		return doc("BondConfig", "name: bond0, links: [eth0], bondMode: active-backup, "+rest)
	}
	vlan := func(rest string) string { return doc("VLANConfig", "name: eth0.7, parent: eth0, vlanID: 7, "+rest) }
	peers := func(list string) string { return doc("WireguardConfig", "name: wg0, privateKey: a, peers: ["+list+"]") }
	const and = "\n---\n"
	const cri = "/etc/cri/conf.d/20-customization.part"
	const hugePages = "{kernel.mm.transparent_hugepage.enabled: never}"
	const legacyAuth = "machine: {registries: {config: {example.com: {auth: {username: me, password: a}}}}}"
	const key = "encryption: {provider: luks2, keys: [{slot: 0, nodeID: {}}"
	for _, c := range []struct {
		talos          version.Minor
		from, to, want string
	}{
		{12, auth("a"), auth("b"), "reboot"},
		{13, "", legacyAuth, "reboot"},
		{13, auth("a"), "", "reboot"},
		{13, legacyAuth, auth("a"), "now"},
		{14, auth("a"), auth("b"), "cri"},
		{13, "", "machine: {registries: {config: {example.com: {tls: {insecureSkipVerify: true}}}}}", "now"},

		{13, modules("{name: a}"), modules("{name: a}, {name: b}"), "now"},
		{13, modules("{name: a}, {name: b}"), modules("{name: b}, {name: a}"), "now"},
		{13, modules("{name: a}, {name: b}"), modules("{name: b}"), "reboot"},
		{13, modules("{name: a}"), modules("{name: b}"), "reboot"},
		{13, modules("{name: a}"), modules("{name: a, parameters: [x=1]}"), "reboot"},
		{14, doc("KernelModuleConfig", "name: a"), "", "reboot"},
		{14, modules("{name: a, parameters: [x=1]}"), doc("KernelModuleConfig", "name: a, parameters: [x=1]"), "now"},

		{12, "", roots("a", "AAAA"), "reboot"},
		{14, roots("a", "AAAA", "BBBB"), roots("a", "AAAA"), "reboot"},
		{13, roots("a", "AAAA", "BBBB"), roots("b", "BBBB", "AAAA"), "now"},

		{13, file(cri, "a"), file(cri, "b"), "reboot"},
		{14, file(cri, "a"), file(cri, "b"), "cri"},
		{14, file(cri, "a"), doc("CRICustomizationConfig", "name: a, content: a"), "cri"},
		{14, file(cri, "a"), file("/var/a", "a"), "reboot"},
		{14, etc("contents: a"), etc("contents: a, mode: 0o600"), "reboot"},
		{14, etc("contents: a"), etc("contents: a, mode: 0o644"), "now"},
		{14, etc("contents: a"), etc("contents: b, mode: 0o600"), "now"},
		{14, "", etc("contents: a, mode: 0o600"), "now"},
		{14, doc("UdevRulesConfig", "rules: [a]"), "", "reboot"},
		{14, "machine: {udev: {rules: [a]}}", "", "reboot"},
		{14, "machine: {udev: {rules: [a, b]}}", doc("UdevRulesConfig", "rules: [a]"), "now"},
		{13, "", "machine: {token: abcdef.0123456789abcdef}", "reboot"},
		{14, "", "machine: {token: abcdef.0123456789abcdef}", "now"},

		{13, "", "machine: {sysfs: " + hugePages + "}", "now"},
		{13, "machine: {sysfs: " + hugePages + "}", "", "reboot"},
		{14, "machine: {sysfs: " + hugePages + "}", doc("SysfsConfig", "params: "+hugePages), "now"},
		{14, doc("SysfsConfig", "params: {block/sda/queue/scheduler: bfq}"), "", "reboot"},
		{13, "machine: {sysfs: {kernel.mm.transparent_hugepage.khugepaged.defrag: '0'}}", "", "now"},
		{13, "machine: {sysctls: {vm.swappiness: '1'}}", "", "now"},
		{13, "", "machine: {sysctls: {kernel.kexec_load_disabled: '1'}}", "now"},
		{13, "machine: {sysctls: {kernel.kexec_load_disabled: '1'}}", "", "reboot"},

		{13, port("mtu: 9000"), port("mtu: 1500"), "now"},
		{13, port("mtu: 9000"), port(""), "reboot"},
		{12, port("mtu: 9000"), "", "reboot"},
		{13, port("mtu: 1500"), "", "now"},
		{13, port("mtu: 9000"), bond(""), "now"},
		{13, port("multicast: false"), port(""), "reboot"},
		{13, port("multicast: true"), port(""), "now"},
		{13, device("interface: eth0, mtu: 9000"), device("interface: eth0"), "reboot"},
		{13, device("interface: eth0, mtu: 9000"), port("mtu: 9000"), "now"},
		{13, device("deviceSelector: {physical: true}, mtu: 9000"), port("mtu: 9000"), "now"},
		{13, device("interface: eth0, vlans: [{vlanId: 7, mtu: 1400}]"), vlan(""), "reboot"},
		{13, port("mtu: 9000") + and + vlan("mtu: 9000"), port("mtu: 9000") + and + vlan(""), "now"},
		{13, bond("mtu: 9000"), bond(""), "reboot"},
		{13, bond("mtu: 9000"), "", "now"},
		{13, bond("hardwareAddr: '02:00:00:00:00:01'"), bond(""), "reboot"},
		{13, port("routes: [{gateway: 192.0.2.1, source: 192.0.2.9}]"), port("routes: [{gateway: 192.0.2.1}]"), "reboot"},
		{13, port("routes: [{gateway: 192.0.2.1, source: 192.0.2.9}]"), port("routes: [{gateway: 192.0.2.2}]"), "now"},
		{13, port("routes: [{gateway: 192.0.2.1, source: 192.0.2.9}]"), "", "now"},
		{13, device("interface: eth0, routes: [{gateway: 192.0.2.1, source: 192.0.2.9}]"),
			device("interface: eth0, routes: [{gateway: 192.0.2.1}]"), "reboot"},
		{13, peers("{publicKey: b, presharedKey: c}"), peers("{publicKey: b, allowedIPs: [192.0.2.0/24]}"), "reboot"},
		{13, peers("{publicKey: b, presharedKey: c}"), peers("{publicKey: d}"), "now"},

		{14, logical("1GiB"), logical("2GiB"), "now"},
		{14, logical("1GiB"), logical("900MiB"), "reinstall"},
		{14, logical("80%"), logical("50%"), "reinstall"},
		{14, logical("1GiB"), "", "now"},

		{13, "", "cluster: {allowSchedulingOnControlPlanes: true}", "kubelet"},
		{13, "", "cluster: {etcd: {extraArgs: {quota-backend-bytes: '1'}}}", "reboot"},
		{13, doc("EthernetConfig", "name: eth0, rings: {rx: 256}"), doc("EthernetConfig", "name: eth0, rings: {rx: 512}"), "now"},
		{13, doc("EthernetConfig", "name: eth0, rings: {rx: 256}"), "", "reboot"},
		{13, "", "machine: {features: {rbac: false}}", "reboot"},
		{14, "", "machine: {features: {rbac: false}}", "now"},

		{13, "", volume("maxSize: 1GiB}, " + key + "]}"), "now"},
		{13, volume("maxSize: 1GiB}"), volume("maxSize: 2GiB}"), "reinstall"},
		{13, volume("maxSize: 1GiB}"), volume("maxSize: 1GiB}, " + key + "]}"), "reinstall"},
		{13, volume("maxSize: 1GiB}, " + key + "]}"), volume("maxSize: 1GiB}, " + key + ", {slot: 1, tpm: {}}]}"), "reboot"},
		{13, "", doc("VolumeConfig", "name: EPHEMERAL, mount: {secure: false}"), "reboot"},

		{13, "", "cluster: {proxy: {mode: ipvs}}", "sync 10-kube-proxy"},
		{14, "", doc("KubeCoreDNSConfig", "image: example.com/dns:1"), "sync 11-core-dns"},
		{13, "", "machine: {features: {kubePrism: {enabled: false}}}", "kubelet sync 11-kube-config-in-cluster 05-flannel"},
		{13, "machine: {features: {kubePrism: {enabled: false}}}", "machine: {features: {kubePrism: {enabled: false, port: 1}}}", "kubelet"},
		{13, "", "cluster: {inlineManifests: [{name: a, contents: b}]}", "sync"},
		{13, "", "cluster: {token: abcdef.0123456789abcdef}",
			"kube-apiserver kube-controller-manager kube-scheduler kubelet sync 00-kubelet-bootstrapping-token"},

		{13, "", doc("ResolverConfig", "searchDomains: {domains: []}"), "now"},
		{13, doc("ResolverConfig", "searchDomains: {disableDefault: true}"),
			doc("ResolverConfig", "searchDomains: {disableDefault: true, domains: []}"), "now"},
		{13, "", "machine: {kubelet: {extraConfig: {enforceNodeAllocatable: []}}}", "kubelet"},
		{13, "", "machine: {kubelet: {clusterDNS: []}}", ""},
	} {
		start := base(t, c.talos, true)
		from, to := mustPatch(t, start, c.from), mustPatch(t, start, c.to)
		var words, manifests []string
		for _, d := range Diff(from, to) {
			effect := to.EffectOf(from, d, c.talos)
			words, manifests = append(append(words, "now"), effect.Restarts...), append(manifests, effect.Manifests...)
			for word, set := range map[string]bool{"reboot": effect.Reboot, "reinstall": effect.Reinstall, "sync": effect.Sync} {
				if set {
					words = append(words, word)
				}
			}
		}
		if words = slices.Compact(slices.Sorted(slices.Values(words))); len(words) > 1 {
			words = slices.DeleteFunc(words, func(word string) bool { return word == "now" })
		}
		if got := strings.Join(append(words, slices.Compact(manifests)...), " "); got != c.want {
			t.Errorf("on 1.%d, %s to %s: got %q, want %q", c.talos, c.from, c.to, got, c.want)
		}
	}
}

func TestClearedSearchDomainsReachTheNode(t *testing.T) {
	const resolver = "{apiVersion: v1alpha1, kind: ResolverConfig, "
	for _, contract := range []version.Minor{13, 14} {
		noDomains := mustPatch(t, base(t, contract, false), resolver+"searchDomains: {domains: []}}")
		config := mustPatch(t, noDomains, resolver+"nameservers: [{address: 192.0.2.53}]}")
		live, err := Parse([]byte(text(t, config)))
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(text(t, live), "domains: []") || len(Diff(live, config)) > 0 {
			t.Errorf("with the contract 1.%d the node has\n%s", contract, text(t, live))
		}
	}
}

func TestTheObjectsOfAnInlineManifest(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n---\n\n---\nkind: A\n---\nkind: List\nitems: [{kind: B}, {kind: C}]\n": "[A B C] <nil>",
		"kind: A\n---\ndata: hush\n": "[] its document 2 is not a Kubernetes object",
		"kind: [hush\n":              "[] its document 1 is not YAML",
	} {
		objects, err := Manifest{Origin: FromConfig, Input: text}.Objects()
		var kinds []string
		for _, object := range objects {
			kinds = append(kinds, object.GetKind())
		}
		if got := fmt.Sprint(kinds, " ", err); !strings.HasPrefix(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%q: got %s", text, got)
		}
	}
}
