package check_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/check"
	"github.com/talward/talward/internal/project/render"
)

var bundle = sync.OnceValues(func() (*secrets.Bundle, error) { return secrets.Generate(12) })

const clusterFile = `apiVersion: talward.dev/v1alpha1
kind: Cluster
name: test
endpoint: https://192.0.2.10:6443
talos: {version: %[1]s.9, contract: %[1]s}
kubernetes: {version: v1.34.3}
install: {disk: {serial: system}}
patches: [@all]
pools:
  control:
    controlPlane: true
    patches: [@control]
    nodes: {cp1: {address: 192.0.2.11}, cp2: {address: 192.0.2.12}, cp3: {address: 192.0.2.13}}
  workers:
    patches: [@workers]
    nodes: {w1: {address: 192.0.2.21, patches: [@w1]}, w2: {address: 192.0.2.22}}
`

// hazards checks a cluster with one patch on a layer.
func hazards(t *testing.T, talos, layer, patch string) finding.List {
	t.Helper()
	desired := rendered(t, fmt.Sprintf(clusterFile, talos), layer, patch)
	return check.Run(desired, check.Subjects(desired)).Merged()
}

func rendered(t *testing.T, file, layer, patch string) *render.Desired {
	t.Helper()
	desired, findings := renderedOrNot(t, file, layer, patch)
	if findings.HasErrors() {
		t.Fatalf("Talos should accept this: %v", findings)
	}
	return desired
}

// nextFile parts a text into several patch files.
const nextFile = "\n===\n"

func renderedOrNot(t *testing.T, file, layer, patch string) (*render.Desired, finding.List) {
	t.Helper()
	dir := t.TempDir()
	files := map[string]string{}
	var names []string
	for i, text := range strings.Split(strings.ReplaceAll(patch, "{kind:", "{apiVersion: v1alpha1, kind:"), nextFile) {
		name := strings.Repeat("p", i+1) + ".yaml"
		if strings.Contains(text, "{{") {
			name += ".tpl"
		}
		names, files[name] = append(names, name), text
	}
	file = strings.Replace(file, "@"+layer, strings.Join(names, ", "), 1)
	files["cluster.yaml"] = strings.NewReplacer("@all", "", "@control", "", "@workers", "", "@w1", "").Replace(file)
	testenv.WriteFiles(t, dir, files)
	cluster, findings := spec.Load(t.Context(), filepath.Join(dir, "cluster.yaml"))
	keys, err := bundle()
	if cluster == nil || err != nil {
		t.Fatal(findings, err)
	}
	return render.Render(t.Context(), cluster, keys, &machineconfig.Redactor{})
}

func TestHazardsAndTheirHarmlessTwins(t *testing.T) {
	const (
		block  = "{kind: NetworkDefaultActionConfig, ingress: block}\n---\n"
		uplink = "{kind: LinkConfig, name: eth0, addresses: [{address: %s}], routes: [{gateway: 192.0.2.1}]}"
		rule   = "{kind: NetworkRuleConfig, name: r, portSelector: {ports: [%s], protocol: tcp}, ingress: [{subnet: %s}]}"
		file   = "machine: {files: [{content: x, %s}]}"
		volume = "{kind: UserVolumeConfig, name: data, provisioning: {diskSelector: {match: '%s'}, minSize: 1GiB}}"
		vxlan  = "{kind: NetworkRuleConfig, name: vxlan, portSelector: {ports: [4789], protocol: udp}, ingress: [{subnet: 192.0.2.0/24}]}\n---\n"
		bond   = "{kind: BondConfig, name: bond0, links: [eth0, eth1], bondMode: active-backup, mtu: 1500}\n---\n" +
			"{kind: DHCPv4Config, name: bond0}\n---\n"
		pages = "devices.system.node.node0.hugepages.hugepages-"

		authentication = "cluster: {apiServer: {extraArgs: {authentication-config: /etc/auth/a.yaml}, " +
			"extraVolumes: [{hostPath: /var/auth, mountPath: /etc/auth}]}}\n" +
			"machine: {files: [{path: /var/auth/a.yaml, op: create, content: '%s'}]}"
	)
	for _, c := range []struct {
		talos, layer, patch string
		// want is the severity, code and line of each finding.
		want string
	}{
		{"", "workers", "machine:\n  nodeTaints:\n    gpu: true:NoSchedule", "error worker-taint 3"},
		{"", "workers",
			"machine: {nodeTaints: {gpu: NoSchedule}, kubelet: {extraConfig: {registerWithTaints: [{key: gpu, effect: NoSchedule}]}}}", ""},
		{"", "workers", "machine: {nodeTaints: {gpu: NoSchedule}, kubelet: {extraArgs: {register-with-taints: 'a=b:NoExecute,gpu:NoSchedule'}}}",
			""},
		{"v1.14", "workers", "{kind: KubeNodeConfig, taints: {gpu: NoSchedule}}", "warning worker-taint 1"},
		{"", "control", "machine: {nodeTaints: {gpu: NoSchedule}, nodeLabels: {node-role.kubernetes.io/infra: ''}}", ""},
		{"", "all", "machine:\n  nodeLabels:\n    topology.kubernetes.io/zone: a\n    app.kubernetes.io/component: db", "error worker-label 4"},
		{"v1.14", "workers", "{kind: KubeNodeConfig, labels: {node-role.kubernetes.io/worker: ''}}", "error worker-label 1"},

		{"v1.14", "control", "cluster: {etcd: {image: 'registry.k8s.io/etcd:3.5.21-0'}}", "error control-plane-broken 1"},
		{"v1.14", "control", "cluster: {etcd: {image: 'registry.k8s.io/etcd:v3.6.12'}}", ""},
		{"v1.13", "control", "cluster: {etcd: {image: 'registry.k8s.io/etcd:3.7.1'}}", "error control-plane-broken 1"},
		{"v1.14", "control", "cluster: {etcd: {extraArgs: {cipher-suites: TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}}}",
			"error control-plane-broken 1"},
		{"v1.13", "control", "cluster: {etcd: {extraArgs: {cipher-suites: TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}}}", ""},
		{"v1.14", "control", "cluster: {etcd: {extraArgs: {experimental-warning-apply-duration: 1s}}}", "error control-plane-broken 1"},
		{"v1.13", "control", "cluster: {etcd: {extraArgs: {experimental-warning-apply-duration: 1s}}}", ""},

		{"", "all", "machine:\n  kubelet:\n    extraConfig:\n      maxPods: 200\n      logging:\n        formt: text", "error kubelet-invalid 6"},
		{"", "all", "machine:\n  kubelet:\n    extraArgs:\n      v: '2'\n      max-pods: '-1'", "error kubelet-invalid 5"},
		{"v1.14", "all", "{kind: KubeletConfig,\n config: {maxPod: 1}}", "error kubelet-invalid 2"},
		{"v1.13", "all", "machine: {kubelet: {extraArgs: {node-labels: [a=b, node-role.kubernetes.io/a=b]}}}", "error kubelet-invalid 1"},

		{"", "workers", "machine:\n  sysctls: {vm.nr_hugepages: '8'}\n  sysfs: {" + pages + "2048kB.nr_hugepages: '8'}", "warning huge-pages 2"},
		{"", "workers", "machine:\n  sysctls: {vm.nr_hugepages: '8'}\n  sysfs: {" + pages + "1048576kB.nr_hugepages: '8'}", ""},
		{"", "workers", "machine: {sysfs: {" + pages + "2Mi.nr_hugepages: '8'}}", "error huge-pages 1"},
		{"", "workers", "machine: {sysctls: {vm/nr_hugepages: 2Gi}}", "error huge-pages 1"},
		{"v1.14", "all", "machine: {sysctls: {vm.swappiness: '1'}}\n---\n{kind: SysctlConfig, params: {vm.swappiness: '2'}}",
			"warning shadowed 1"},

		{"", "workers", "{kind: DummyLinkConfig, name: d0, addresses: [{address: 198.51.100.1/32}]}", "error dhcp-ended 1"},
		{"", "workers", "{kind: DHCPv6Config, name: eth0}", "error dhcp-ended 1"},
		{"", "w1", "{kind: LinkConfig, name: eth1, addresses: [{address: 198.51.100.1/24}]}", "error dhcp-ended 1"},
		{"", "workers", "{kind: DummyLinkConfig, name: d0, addresses: [{address: 198.51.100.1/32}]}\n---\n{kind: DHCPv4Config, name: eth0}", ""},
		{"", "workers", "{kind: LinkAliasConfig, name: up, selector: {match: 'true'}}", ""},
		{"", "w1", fmt.Sprintf(uplink, "192.0.2.21/24"), ""},
		{"", "w1", fmt.Sprintf(uplink, "192.0.2.31/24"), "error address-lost 1"},
		{"", "w1", "{kind: LinkConfig, name: eth0, addresses: [{address: 192.0.2.21/24}]}", "warning dhcp-ended 1"},
		{"", "w1", fmt.Sprintf(uplink, "192.0.2.22/24"), "error address-lost 1, error address-twice 1"},
		{"", "w1", "{kind: LinkConfig, name: eth0, up: false, addresses: [{address: 192.0.2.21/24}]}",
			"error dhcp-ended 1, warning wrong-link 1"},
		{"", "w1", "{kind: BondConfig, name: bond0, links: [eth0], bondMode: active-backup}\n---\n{kind: DHCPv4Config, name: eth0}",
			"error dhcp-ended 1, warning wrong-link 3"},
		{"", "control", "machine: {network: {interfaces: [{interface: eth0, vip: {ip: 192.0.2.10}}]}}", "error dhcp-ended 1"},
		{"", "workers", "machine: {network: {interfaces: [{deviceSelector: {physical: true}, mtu: 9000}]}}", "error dhcp-ended 1"},
		{"", "workers", "machine: {network: {interfaces: [{interface: eth1, mtu: 9000}]}}", "warning dhcp-ended 1"},
		{"", "w1", "machine: {network: {interfaces: [{interface: eth0, addresses: [192.0.2.21/24]}]}}", "warning dhcp-ended 1"},
		{"", "w1", "machine: {network: {interfaces: [{deviceSelector: {hardwareAddr: 'AA:BB:*'}, dhcp: true}]}}", "error mac-case 1"},
		{"", "w1", `{kind: LinkAliasConfig, name: up, selector: {match: 'mac(link.permanent_addr) == "00:1B:21:00:00:01"'}}`, "error mac-case 1"},
		{"", "w1", `{kind: LinkAliasConfig, name: up, selector: {match: 'mac(link.permanent_addr) == "00:1b:21:00:00:01"'}}`, ""},
		{"", "control", "{kind: HostnameConfig, hostname: same}", "error duplicate 1"},
		{"", "w1", "machine: {kubelet: {extraArgs: {hostname-override: W2}}}", "error duplicate 1"},
		{"", "workers", "machine: {kubelet: {extraArgs: {node-ip: 192.0.2.21}}}", "error duplicate 1"},
		{"", "workers", "machine: {kubelet: {extraArgs: {node-ip: '::'}}}", ""},
		{"", "workers", "machine: {network: {interfaces: [{interface: eth1, addresses: [198.51.100.1/24]}]}}", "error address-twice 1"},
		{"", "control", "machine: {network: {interfaces: [{interface: eth0, dhcp: true, vip: {ip: 192.0.2.11}}]}}", "error address-twice 1"},
		{"", "control", "machine: {network: {interfaces: [{interface: eth0, dhcp: true, vip: {ip: 192.0.2.10}}]}}", ""},
		{"", "w1", "machine: {network: {interfaces: [{interface: bond0, dhcp: true, bond: {mode: 802.3ad}}]}}", "error empty-bond 1"},

		{"", "all", "cluster: {network: {serviceSubnets: [192.0.2.0/24]}}", "error subnet-overlap 1"},
		{"", "all", "cluster: {network: {podSubnets: [10.0.0.0/8]}}", "error subnet-overlap 1"},
		{"v1.14", "all", "{kind: KubeNetworkConfig, podSubnets: [192.0.0.0/16]}", "error subnet-overlap 1"},
		{"", "control", "cluster: {network: {serviceSubnets: [10.43.0.0/16]}}", "warning nodes-disagree 1"},
		{"", "all", "cluster: {network: {podSubnets: [10.42.0.0/16], serviceSubnets: [10.43.0.0/16]}}", ""},

		{"", "workers", block + vxlan + fmt.Sprintf(rule, "10250", "192.0.2.0/24"), "error firewall-blocks 1"},
		{"", "all", block + vxlan + fmt.Sprintf(rule, "2379-2380, 6443, 10250, 50000-50001", "192.0.2.0/24"), ""},
		{"", "all", block + fmt.Sprintf(rule, "2379-2380, 6443, 10250, 50000-50001", "192.0.2.0/24"), "error firewall-blocks 1"},
		{"", "all", block + "cluster: {network: {cni: {name: none}}}\n---\n" +
			fmt.Sprintf(rule, "2379-2380, 6443, 10250, 50000-50001", "192.0.2.0/24"), ""},
		{"", "all", strings.Replace(vxlan, "192.0.2.0/24", "198.51.100.0/24", 1), "warning firewall-blocks 1"},
		{"", "all", fmt.Sprintf(rule, "1024-65535", "192.0.2.0/24"), "warning firewall-blocks 1"},
		{"", "all", fmt.Sprintf(rule, "1024-65535", "0.0.0.0/0"), ""},
		{"v1.14", "all", fmt.Sprintf(rule, "1024-65535", "192.0.2.0/24"), ""},
		{"", "all", fmt.Sprintf(rule, "30000-32767, 50000-50001", "192.0.2.0/24"), ""},
		{"", "all", fmt.Sprintf(rule, "30000-32767", "192.0.2.0/24") + "\n---\nmachine: {sysctls: {net.ipv4.ip_local_port_range: 1024 65535}}",
			"warning firewall-blocks 1"},
		{"", "control", fmt.Sprintf(rule, "50001", "192.0.2.0/28"), "warning firewall-blocks 1"},
		{"", "control", fmt.Sprintf(rule, "2380", "192.0.2.0/28"), ""},

		{"", "all", fmt.Sprintf(file, "path: /var/a"), "error file-breaks-boot 1"},
		{"", "all", fmt.Sprintf(file, "path: /etc/a, op: create"), "error file-breaks-boot 1"},
		{"", "all", fmt.Sprintf(file, "path: /various/a, op: create"), "error file-breaks-boot 1"},
		{"", "all", fmt.Sprintf(file, "path: /etc/kubernetes/manifests/a/b.yaml, op: create"), "error file-breaks-boot 1"},
		{"", "all", fmt.Sprintf(file, "path: /data/a, op: overwrite"), "error file-breaks-boot 1"},
		{"", "all", fmt.Sprintf(file, "path: /var/a, op: append"), "warning file-breaks-boot 1"},
		{"", "all", fmt.Sprintf(file, "path: /var/a, op: create, permissions: 644"), "warning file-mode 1"},
		{"", "all", fmt.Sprintf(file, "path: /etc/kubernetes/manifests/a.yaml, op: create, permissions: 420"), ""},
		{"", "all", fmt.Sprintf(file, "path: /etc/nfsmount.conf, op: overwrite, permissions: 0o644"), ""},

		{"", "w1", "machine: {install: {disk: /dev/sda}}", "warning shadowed 1"},
		{"", "w1", "machine: {install: {image: 'example.com/installer:v1.11.0'}}", "warning installer-image 1"},
		{"v1.14", "w1", "{kind: UnattendedInstallConfig, installer: {image: 'ghcr.io/siderolabs/installer:v1.14.0'}}", "error installer-image 1"},
		{"", "w1", fmt.Sprintf(volume, "system_disk"), "warning volume-no-room 1"},
		{"", "w1", fmt.Sprintf(volume, "!system_disk"), ""},
		{"", "w1", fmt.Sprintf(volume, "system_disk") + "\n---\n{kind: VolumeConfig, name: EPHEMERAL, provisioning: {maxSize: 50GiB}}", ""},

		{"v1.14", "control", "{kind: KubeAdmissionControlConfig, name: PodSecurity, configuration: {exemptions: {namespaces: [a, a]}}}",
			"error listed-twice 1"},
		{"", "control", "cluster: {apiServer: {admissionControl: [{name: PodSecurity, configuration: {exemptions: {namespaces: [\nrook,\n" +
			"kube-system]}}}]}}", "error listed-twice 3"},
		{"", "control", "cluster: {apiServer: {admissionControl: [{name: PodSecurity, configuration: {defaults: {enforce: none}}}]}}",
			"error control-plane-broken 1"},
		{"", "control", "cluster: {scheduler: {extraArgs: {bind-address: 0.0.0.0,\n config: /var/a}}}", "error control-plane-broken 2"},
		{"", "control", "cluster: {etcd: {extraArgs: {listen-metrics-urls: 'http://0.0.0.0:2381',\n data-dir: /var/a}}}",
			"error control-plane-broken 2"},
		{"", "workers", "machine: {kubelet: {image: 'kubelet:v1.35.0'}}", "error version-skew 1"},
		{"", "workers", "machine: {kubelet: {image: 'kubelet:v1.33.0'}}", ""},
		{"", "all", "machine: {sysctls: {kernel.panic: '10',\n vm.overcommit_memory: '0'}}", "error kubelet-invalid 2"},
		{"", "all", "cluster: {network: {podSubnets: [10.244.0.0/33]}}", "error subnet-unusable 1"},
		{"", "all", "cluster: {network: {podSubnets: [10.244.0.0/23]}}", "warning subnet-unusable 1"},
		{"", "all", "cluster: {network: {podSubnets: [10.244.0.0/16, '2001:db8::/32']}}", "error subnet-unusable 1"},
		{"", "all", fmt.Sprintf(file, "path: /etc/foo/bar.conf, op: overwrite"), "warning file-breaks-boot 1"},
		{"", "control", "machine: {type: init}", "error init-type 1"},

		{"", "control", "cluster: {etcd: {extraArgs: {log-level: info,\n listen-metrics-url: 'http://0.0.0.0:2381'}}}",
			"error control-plane-broken 2"},
		{"v1.14", "control", "cluster: {etcd: {extraArgs: {discovery-proxy: a}}}", "error control-plane-broken 1"},
		{"", "control", "cluster: {apiServer: {extraArgs: {feature-gates: ValidatingAdmissionPolicy=true}}}", "error control-plane-broken 1"},
		{"", "all", "cluster: {apiServer: {image: 'kube-apiserver:v1.31.0', extraArgs: {cloud-provider: external}}}\n" +
			"machine: {kubelet: {image: 'kubelet:v1.31.0'}}", ""},
		{"", "workers", "cluster: {apiServer: {extraArgs: {no-such-flag: a}}}", ""},
		{"", "control", "cluster: {scheduler: {extraArgs: {port: '0'}}}\nmachine: {controlPlane: {scheduler: {disabled: true}}}", ""},
		{"v1.14", "control", "{kind: KubeControllerManagerConfig,\n extraArgs: {node-monitor-period: 5}}", "error control-plane-broken 2"},
		{"", "control", "cluster: {apiServer: {extraArgs: {authentication-config: /etc/auth/a.yaml}}}", "error control-plane-broken 1"},
		{"", "control", fmt.Sprintf(authentication, "jwt: []"), ""},
		{"", "control", fmt.Sprintf(authentication, "anonymous: {enabled: true}"), "error control-plane-broken 1"},

		{"v1.14", "control", "{kind: KubeAPIServerConfig}\n---\n{kind: KubeAuthenticationConfig, $patch: delete}",
			"error control-plane-broken 1"},
		{"v1.14", "control", "{kind: KubeAPIServerConfig}\n---\n{kind: KubeAuthorizerConfig, name: node, $patch: delete}",
			"error companion-missing 1"},
		{"v1.14", "control", "{kind: KubeNodeConfig, taints: {node-role.kubernetes.io/control-plane: {$patch: delete}}}", ""},

		{"", "w1", "{kind: UserVolumeConfig, name: d, volumeType: disk, " +
			"provisioning: {diskSelector: {match: 'disk.rotational && !system_disk'}}}",
			"error selector-unusable 1"},
		{"", "w1", `{kind: UserVolumeConfig, name: d, volumeType: disk, provisioning: {diskSelector: {match: 'disk.model != "system_disk"'}}}`,
			""},
		{"v1.14", "w1", `{kind: UserVolumeConfig, name: d, provisioning: {minSize: 1GiB, diskSelector: {match: 'disk.firmware_version == "1"'}}}`,
			""},

		{"", "w1", bond + "{kind: LinkConfig, name: eth1, mtu: 1500}", ""},
		{"", "w1", bond + "{kind: LinkConfig, name: eth1, addresses: [{address: 198.51.100.1/24}]}", "error wrong-link 5"},
		{"", "control", bond + "{kind: Layer2VIPConfig, name: 192.0.2.10, link: eth0}", "error wrong-link 5"},
		{"", "control", bond + "{kind: Layer2VIPConfig, name: 192.0.2.10, link: bond0}", ""},
		{"", "w1", bond + "{kind: DHCPv4Config, name: eth0}", "warning wrong-link 5"},
		{"", "w1", bond + "{kind: VLANConfig, name: v7, vlanID: 7, parent: eth0}", "warning wrong-link 5"},
		{"", "w1", bond + "{kind: VLANConfig, name: v7, vlanID: 7, parent: bond0, mtu: 9000}", "error wrong-link 5"},
		{"", "w1", bond + "{kind: VLANConfig, name: v7, vlanID: 7, parent: bond0, mtu: 1200, addresses: [{address: '2001:db8::1/64'}]}",
			"error wrong-link 5"},
		{"", "w1", bond + "{kind: VLANConfig, name: v7, vlanID: 7, parent: bond0, mtu: 1500, addresses: [{address: '2001:db8::1/64'}]}", ""},
		{"", "w1", "machine: {network: {interfaces: [{interface: br0, dhcp: true, bridge: {interfaces: [eth0]}},\n" +
			"{interface: eth0, vlans: [{vlanId: 7, mtu: 1000, addresses: ['2001:db8::1/64']}]}]}}", "error wrong-link 2"},
		{"", "control", "machine: {network: {interfaces: [{interface: eth0, vip: {ip: 192.0.2.10}, vlans: [{vlanId: 7, " +
			"addresses: ['{{ .Node.Address }}/24'], routes: [{gateway: 192.0.2.1}]}]}]}}", "warning wrong-link 1"},
		{"", "all", "cluster: {network: {podSubnets: ['2001:db8::/56']}}", "error subnet-unusable 1"},
		{"", "w1", "machine: {kubelet: {nodeIP: {validSubnets: [198.51.100.0/24]}}}\n---\n" + fmt.Sprintf(uplink, "192.0.2.21/24"),
			"error subnet-unusable 1"},
		{"", "w1", "machine: {kubelet: {nodeIP: {validSubnets: [198.51.100.0/24]}}}", ""},

		{"v1.14", "all", fmt.Sprintf(file, "path: /etc/cri/conf.d/20-customization.part, op: append"), "error file-breaks-boot 1"},
		{"v1.14", "all", fmt.Sprintf(file, "path: /etc/cri/conf.d/20-customization.part, op: create"), ""},
		{"v1.13", "all", fmt.Sprintf(file, "path: /etc/cri/conf.d/20-customization.part, op: overwrite"), ""},
		{"", "all", "machine: {sysctls: {net.inet.ip.forwarding: '1'}}", "warning shadowed 1"},
		{"", "all", "machine: {kubelet: {extraMounts: [{source: /var/a, destination: /var/a, type: bind, options: [rshared, rw]}]}}",
			"error kubelet-invalid 1"},
		{"", "all", "machine: {kubelet: {extraMounts: [{source: /var/a, destination: /var/a, type: bind, options: [rbind, rw]}]}}", ""},
		{"", "control", `cluster: {inlineManifests: [{name: a, contents: "# nothing\n---\napiVersion: v1\nkind: Namespace\n---\n"}]}`, ""},
		{"", "control", `cluster: {inlineManifests: [{name: a, contents: "kind: Namespace\n---\nmetadata: {}"}]}`, "error manifest-refused 1"},
		{"v1.14", "control", `{kind: KubeInlineManifestConfig, name: a, manifest: "kind: a\n b: c"}`, "error manifest-refused 1"},

		{"", "control", "cluster: {controllerManager: {extraArgs: {node-cidr-mask-size: '25'}}}", ""},
		{"v1.14", "control", "{kind: KubeControllerManagerConfig, extraArgs: {node-cidr-mask-size: '25'}}", "error control-plane-broken 1"},
		{"v1.14", "control", "{kind: KubeControllerManagerConfig, extraArgs: {node-cidr-mask-size-ipv4: '25'}}", ""},
		{"", "control", "cluster: {controllerManager: {extraArgs: {node-cidr-mask-size-ipv6: '64'}}}", "error control-plane-broken 1"},
		{"", "control", "cluster: {controllerManager: {extraArgs: {node-cidr-mask-size-ipv6: '64', allocate-node-cidrs: 'false'}}}", ""},
		{"", "control", "cluster: {apiServer: {extraArgs: {enable-admission-plugins: EventRateLimit}, " +
			"admissionControl: [{name: EventRateLimit, configuration: {kind: Configuration}}]}}", ""},
		{"v1.14", "control", "{kind: KubeServiceAccountConfig, $patch: delete}", "error companion-missing 1"},
		{"v1.14", "all", "{kind: KubeNetworkConfig, $patch: delete}", "error companion-missing 1"},
		{"v1.14", "all", "{kind: KubeNetworkConfig, $patch: delete}" + nextFile + "{kind: KubeNetworkConfig, podSubnets: [10.244.0.0/16], " +
			"serviceSubnets: [10.96.0.0/12]}", ""},
		{"", "w1", fmt.Sprintf(volume, `disk.model.matches("*SSD*")`), "error selector-unusable 1"},
		{"", "w1", fmt.Sprintf(volume, `glob(disk.model, "*SSD*")`), "error selector-unusable 1"},
		{"", "w1", fmt.Sprintf(volume, `glob("*SSD*", disk.model) || disk.model.matches(".*SSD")`), ""},
		{"", "all", fmt.Sprintf(rule, "1024-65535", "192.0.2.0/24}, {subnet: '::/0'"), "warning firewall-blocks 1"},
		{"", "w1", bond + "{kind: BridgeConfig, name: br0, links: [eth0]}", "error wrong-link 5"},
		{"", "w1", bond + "{kind: DummyLinkConfig, name: d}\n---\n{kind: DHCPv4Config, name: d}", "warning wrong-link 7"},
		{"", "control", "{kind: Layer2VIPConfig, name: 192.0.2.10, link: lo}", "warning wrong-link 1"},
		{"", "workers", "{kind: Layer2VIPConfig, name: 192.0.2.10, link: eth0}", "warning wrong-link 1"},
		{"", "all", "{kind: Layer2VIPConfig, name: 192.0.2.10, link: eth0}", ""},
		{"", "w1", fmt.Sprintf(uplink, "192.0.2.21/32"), "warning wrong-link 1"},
		{"", "w1", strings.Replace(fmt.Sprintf(uplink, "192.0.2.21/32"), "routes: [", "routes: [{destination: 192.0.2.1/32}, ", 1), ""},
		{"", "w1", fmt.Sprintf(uplink, "192.0.2.21/24") + "\n---\n{kind: VLANConfig, name: v7, vlanID: 7, parent: eth0, mtu: 9000}",
			"warning wrong-link 3"},
		{"", "w1", "machine: {network: {interfaces: [{deviceSelector: {driver: igc}, dhcp: true, mtu: 1500, vlans: [{vlanId: 7, mtu: 9000}]}]}}",
			"error wrong-link 1"},
		{"", "w1", "machine: {network: {interfaces: [{interface: eth1, ignore: true, addresses: [198.51.100.1/24]}]}}", "warning wrong-link 1"},
		{"", "w1", "machine: {network: {interfaces: [{interface: b, dhcp: true, bond: {mode: active-backup, " +
			"deviceSelectors: [{driver: igc}]}},\n{deviceSelector: {driver: igc}, addresses: [198.51.100.1/24]}]}}", "error wrong-link 2"},
		{"v1.14", "all", "", ""},
	} {
		t.Run(c.want, func(t *testing.T) {
			var got []string
			findings := hazards(t, cmp.Or(c.talos, "v1.12"), c.layer, c.patch)
			for _, f := range findings {
				if !strings.HasPrefix(filepath.Base(f.Source.File), "p.yaml") || f.Fix == "" {
					t.Errorf("%v should point at the patch and have a fix", f)
				}
				got = append(got, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Source.Line))
			}
			if slices.Sort(got); strings.Join(got, ", ") != c.want {
				t.Errorf("%s\ngot %q: %v", c.patch, got, findings)
			}
		})
	}
}

func TestOneLineOfATemplateIsOneFindingForEachCause(t *testing.T) {
	findings := hazards(t, "v1.12", "all", "machine: {files: [{path: '/data/{{ .Node.Name }}', op: create}, {path: '/var/{{ .Node.Name }}'}]}")
	if len(findings) != 2 {
		t.Fatalf("got %v", findings)
	}
	for i, path := range []string{"/data/cp1", "/var/cp1"} {
		if f := findings[i]; len(f.Nodes) != 5 || !strings.Contains(f.Message, path) {
			t.Errorf("%v should name %s and be on every node, not on %v", f, path, f.Nodes)
		}
	}
}
