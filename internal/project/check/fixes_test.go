package check_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/check"
	"github.com/talward/talward/internal/project/render"
)

// follow does what the first error's fix says, until there is no error. It returns the
// configs, and false if the advice was to take the patch out.
func follow(t *testing.T, contract, layer, patch string) (_ *render.Desired, kept bool) {
	t.Helper()
	file := strings.Replace(fmt.Sprintf(clusterFile, contract), contract+".9", "v1.14.0", 1) + "labels: {example.com/own: a}\n"
	for range 3 {
		desired, findings := renderedOrNot(t, file, layer, patch)
		if !findings.HasErrors() {
			findings = check.Run(desired, check.Subjects(desired))
		}
		if !findings.HasErrors() {
			return desired, true
		}
		advice, text, _ := strings.Cut(findings.Errors()[0].Fix, ":\n")
		switch {
		case strings.Contains(advice, "add this patch"), strings.Contains(advice, "delete the section whole"):
			patch += nextFile + text
		case strings.Contains(advice, "write instead"):
			patch = text
		case regexp.MustCompile(`^take (out )?\w+Config`).MatchString(advice):
			return rendered(t, file, layer, ""), false
		default:
			t.Fatalf("%s\ngives no fix to follow: %+v", patch, findings.Errors()[0])
		}
	}
	t.Fatalf("the fixes do not end:\n%s", patch)
	return nil, false
}

// meaning says what a node does, in words that are the same for either layout.
func meaning(c *machineconfig.Config) (facts []string) {
	add := func(name string, values ...machineconfig.Value) {
		for _, v := range values {
			for leaf := range v.Leaves() {
				if leaf.Exists() && len(leaf.Node.Content) == 0 && (leaf.Text() != "" || len(leaf.Path) > len(v.Path)) {
					facts = append(facts, fmt.Sprint(name, leaf.Path[len(v.Path):], "=", leaf.Text()))
				}
			}
		}
	}
	for _, setting := range strings.Fields(`machine.nodeLabels machine.nodeTaints machine.kubelet.image
		machine.kubelet.extraConfig machine.kubelet.nodeIP
		machine.kubelet.defaultRuntimeSeccompProfileEnabled machine.features.hostDNS machine.features.kubePrism.port machine.install.image
		cluster.clusterName cluster.controlPlane.endpoint cluster.network.dnsDomain cluster.network.podSubnets cluster.network.serviceSubnets
		cluster.apiServer.image cluster.apiServer.auditPolicy cluster.apiServer.certSANs cluster.apiServer.extraArgs
		cluster.controllerManager.image cluster.scheduler.image cluster.proxy.image`) {
		add(setting, c.Get(setting))
	}
	for _, plugin := range append(c.Get("cluster.apiServer.admissionControl").Items(), c.OfKind("KubeAdmissionControlConfig")...) {
		add(plugin.Get("name").Text(), plugin.Get("configuration"))
	}
	for _, credential := range c.Credentials() {
		facts = append(facts, credential.Setting+"="+machineconfig.Hash([]byte(credential.Content)))
	}
	if c.IsControlPlane() {
		facts = append(facts, "flannel="+c.FlannelPort(), fmt.Sprint("proxy=", !c.Disables(machineconfig.Proxy)))
		const role = "node-role.kubernetes.io/control-plane"
		if c.Document(machineconfig.ID{Kind: "KubeNodeConfig"}) == nil {
			facts = append(facts, "machine.nodeLabels"+role+"=")
			if !c.Get("cluster.allowSchedulingOnControlPlanes").Bool() {
				facts = append(facts, "machine.nodeTaints"+role+"=NoSchedule")
			}
		}
	}
	slices.Sort(facts)
	return facts
}

func TestTheFixForANewDocumentKeepsWhatTheOldSectionDid(t *testing.T) {
	const old = "machine: {kubelet: {extraConfig: {maxPods: 200}, nodeIP: {validSubnets: [192.0.2.0/24]}}}\n" +
		"cluster: {apiServer: {certSANs: [k.example.com], extraArgs: {event-ttl: 2h}}, allowSchedulingOnControlPlanes: true, " +
		"proxy: {disabled: true}, network: {cni: {name: none}}}\n---\n"
	for document, takesOver := range map[string]bool{
		"KubeAPIServerConfig": true, "KubeControllerManagerConfig": true, "KubeSchedulerConfig": true,
		"KubeProxyConfig": true, "KubeCoreDNSConfig": true,
		"KubeNodeConfig": true, "KubeletConfig": true, "KubeNetworkConfig": true, "KubePrismConfig": true, "KubeAuditPolicyConfig": true,
		"KubeAdmissionControlConfig, name: PodSecurity": true,
		"KubeAuthorizerConfig, name: node, type: Node":  true, "KubeCredentialProviderConfig": true,
		"ResolverConfig, hostDNS: {enabled: true}": true, "UnattendedInstallConfig": true,
		"DiscoveryServiceConfig, name: a, endpoint: 'https://example.com'":             true,
		"KubeletConfig}\n---\n{kind: KubeNodeConfig}\n---\n{kind: KubeAPIServerConfig": true,
		// These would need secrets in a patch.
		"KubeClusterConfig": false, "KubeServiceAccountConfig": false, "KubeAPIServerCAConfig": false, "KubeAggregatorCAConfig": false,
		"KubeEtcdEncryptionConfig": false, "DiscoveryIdentityConfig": false,
	} {
		for _, before := range []string{"", old} {
			t.Run(document, func(t *testing.T) {
				was, _ := follow(t, "v1.13", "control", before)
				is, kept := follow(t, "v1.13", "control", before+"{kind: "+document+"}")
				if kept != takesOver {
					t.Fatalf("the document stays: %t", kept)
				}
				if want, got := meaning(was.Node("cp1").Config), meaning(is.Node("cp1").Config); kept && !slices.Equal(want, got) {
					t.Errorf("lost %q\ngained %q", slices.DeleteFunc(slices.Clone(want), func(s string) bool { return slices.Contains(got, s) }),
						slices.DeleteFunc(slices.Clone(got), func(s string) bool { return slices.Contains(want, s) }))
				}
			})
		}
	}
	for _, kind := range []string{"KubeletConfig", "KubeNodeConfig", "KubeClusterConfig", "KubeNetworkConfig"} {
		const nodeIP = "machine: {kubelet: {nodeIP: {validSubnets: [192.0.2.0/24]}}}\n---\n"
		was, _ := follow(t, "v1.13", "workers", nodeIP)
		is, kept := follow(t, "v1.13", "workers", nodeIP+"{kind: "+kind+"}")
		if !kept || !slices.Equal(meaning(was.Node("w1").Config), meaning(is.Node("w1").Config)) {
			t.Errorf("%s on a worker gives %q", kind, meaning(is.Node("w1").Config))
		}
	}
}

func TestTheFixForANewDocumentNamesTheRoleThatItIsFor(t *testing.T) {
	upgraded := strings.Replace(fmt.Sprintf(clusterFile, "v1.13"), "v1.13.9", "v1.14.0", 1)
	_, findings := renderedOrNot(t, upgraded, "all", "{kind: KubeNodeConfig}")
	for _, f := range findings.Errors() {
		if strings.Contains(f.Fix, "NoSchedule") != strings.Contains(f.Fix, "control planes only") {
			t.Errorf("%v: %s", f.Nodes, f.Fix)
		}
	}
	if !findings.HasErrors() {
		t.Error("the document passes")
	}
}

func TestTheFixForADeletedSectionRestoresWhatItImplied(t *testing.T) {
	is, _ := follow(t, "v1.13", "control", "cluster: {apiServer: {$patch: delete}}\n---\n{kind: KubeAPIServerConfig}")
	config := is.Node("cp1").Config
	if len(config.OfKind("KubeAuthenticationConfig")) != 1 || len(config.OfKind("KubeAuthorizerConfig")) != 2 {
		t.Errorf("got:\n%s", is.Node("cp1").Bytes)
	}
	is, _ = follow(t, "v1.13", "control", "machine: {nodeLabels: {$patch: delete}}\n---\n{kind: KubeNodeConfig}")
	if taint := is.Node("cp1").Config.Get("machine.nodeTaints").Get("node-role.kubernetes.io/control-plane"); taint.Text() != "NoSchedule" {
		t.Errorf("the control plane's taint is %q", taint.Text())
	}
	for _, deleted := range []string{"{$patch: delete}", "{endpoint: {$patch: delete}}"} {
		deletions := "cluster: {clusterName: {$patch: delete}, controlPlane: " + deleted + "}\n---\n{kind: KubeClusterConfig}"
		if _, kept := follow(t, "v1.13", "control", deletions); kept {
			t.Errorf("KubeClusterConfig passes without KubeServiceAccountConfig, after %s", deleted)
		}
	}
}

func TestTheFixForAnOldFieldGivesAConfigWithItsValue(t *testing.T) {
	const mounts = "machine: {kubelet: {extraMounts: [{source: /var/a, destination: /var/a, options: [bind]}]}}"
	for patch, want := range map[string]string{
		"machine: {kubelet: {extraConfig: {maxPods: 201}}}":            "maxPods: 201",
		"machine: {kubelet: {nodeIP: {validSubnets: [192.0.2.0/25]}}}": "192.0.2.0/25",
		mounts: "defaultRuntimeSeccompProfileEnabled: true",
		"machine: {nodeLabels: {example.com/rack: r7}}":                                                            "example.com/rack: r7",
		"machine: {features: {kubePrism: {port: 7446}}}":                                                           "port: 7446",
		"machine: {network: {nameservers: [192.0.2.53]}}":                                                          "address: 192.0.2.53",
		"cluster: {apiServer: {certSANs: [k.example.com]}}":                                                        "k.example.com",
		"cluster: {apiServer: {admissionControl: [{name: EventRateLimit, configuration: {kind: Configuration}}]}}": "name: EventRateLimit",
		"cluster: {scheduler: {extraArgs: {v: '3'}}}":                                                              `v: "3"`,
		"cluster: {proxy: {disabled: true}}":                                                                       "enabled: false",
		"cluster: {network: {dnsDomain: k.example.com}}":                                                           "dnsDomain: k.example.com",
		"machine: {controlPlane: {scheduler: {disabled: true}}}":                                                   "enabled: false",
	} {
		if is, _ := follow(t, "v1.14", "control", patch); !strings.Contains(string(is.Node("cp1").Bytes), want) {
			t.Errorf("after the fix for %s, the config lacks %s", patch, want)
		}
	}
}
