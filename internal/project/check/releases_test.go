package check_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/project/check"
)

// verdicts renders and checks a cluster with one patch, on a full release of Talos.
func verdicts(t *testing.T, talos, contract, layer, patch string) (*finding.Finding, string) {
	t.Helper()
	file := strings.Replace(fmt.Sprintf(clusterFile, contract), contract+".9", talos, 1)
	desired, findings := renderedOrNot(t, file, layer, patch)
	if !findings.HasErrors() {
		findings = append(findings, check.Run(desired, check.Subjects(desired))...)
	}
	var all []string
	for _, f := range findings.Merged() {
		all = append(all, fmt.Sprint(f.Severity, " ", f.Code))
	}
	if len(all) == 0 {
		return nil, ""
	}
	return &findings[0], strings.Join(all, ", ")
}

func TestEachKnownDefectIsFoundOnlyOnItsReleases(t *testing.T) {
	const (
		volume = "provisioning: {diskSelector: {match: disk.rotational}, minSize: 1GiB"
		rule   = "{kind: NetworkRuleConfig, name: r, portSelector: {ports: [80], protocol: tcp}, ingress: [{subnet: 0.0.0.0/0%s}]}"
		route  = "{kind: DHCPv4Config, name: eth0}\n---\n{kind: LinkConfig, name: eth0, routes: [{gateway: 192.0.2.1%s}]}"
		bond   = "{kind: DHCPv4Config, name: b}\n---\n{kind: BondConfig, name: b, links: [eth0], bondMode: active-backup%s}"
	)
	table, err := os.ReadFile("defects.yaml")
	if err != nil {
		t.Fatal(err)
	}
	untried, links := map[string]bool{}, regexp.MustCompile(`https://\S+\d`)
	for _, link := range links.FindAllString(string(table), -1) {
		untried[link] = true
	}
	for _, c := range []struct{ on, fixed, trigger, twin string }{
		{"v1.13.3", "v1.13.4", "cluster: {scheduler: {config: {parallelism: 8}}}",
			"cluster: {scheduler: {config: {delayCacheUntilActive: true}}}"},
		{"v1.13.2", "v1.13.3", "cluster: {scheduler: {config: {profiles: [{plugins: {score: {disabled: [{name: ImageLocality}]}}}]}}}",
			"cluster: {scheduler: {config: {profiles: [{schedulerName: a}]}}}"},
		{"v1.13.5", "v1.13.6", "cluster: {apiServer: {extraArgs: {api-audiences: [a, b]}}}",
			"cluster: {apiServer: {extraArgs: {api-audiences: 'a,b'}}}"},
		{"v1.13.0", "v1.13.6", "machine: {kubelet: {extraArgs: {node-labels: [a=b]}}}", "machine: {kubelet: {extraArgs: {node-labels: a=b}}}"},
		{"v1.13.0", "v1.13.1", "{kind: ResolverConfig, searchDomains: {domains: [example.com]}}",
			"{kind: ResolverConfig, searchDomains: {disableDefault: true}}"},
		{"v1.13.0", "v1.13.1", "machine: {network: {searchDomains: [example.com]}}",
			"machine: {network: {searchDomains: [example.com], nameservers: [192.0.2.1]}}"},
		{"v1.12.1", "v1.12.2", "{kind: RegistryTLSConfig, name: example.com, insecureSkipVerify: true}", ""},
		{"v1.12.4", "v1.12.5", fmt.Sprintf(rule, ", except: 198.51.100.0/24"), fmt.Sprintf(rule, "")},
		{"v1.12.6", "v1.12.7", fmt.Sprintf(route, ", table: '100'"), fmt.Sprintf(route, "")},
		{"v1.13.2", "v1.13.3", "{kind: HostnameConfig, hostname: {$patch: delete}}", ""},
		{"v1.12.1", "v1.12.2", fmt.Sprintf(bond, ", failOverMac: active"), fmt.Sprintf(bond, "")},
		{"v1.12.3", "v1.12.4", "{kind: SwapVolumeConfig, name: s, " + volume + "}}",
			"{kind: SwapVolumeConfig, name: s, " + volume + ", maxSize: 1GiB}}"},
		{"v1.12.5", "v1.12.6", "{kind: VolumeConfig, name: IMAGECACHE, encryption: {provider: luks2, keys: [{slot: 0, nodeID: {}}]}}",
			"{kind: VolumeConfig, name: IMAGECACHE, " + volume + "}}"},
		{"v1.13.7", "v1.13.8", "{kind: ImageVerificationConfig, rules: [{image: 'a/*', publicKey: {certificate: a}}]}",
			"{kind: ImageVerificationConfig, rules: [{image: 'a/*', skip: true}]}"},
		{"v1.14.0-rc.2", "v1.14.0", fmt.Sprintf(route, "}, {destination: '2001:db8::/64'"),
			fmt.Sprintf(route, "}, {destination: 198.51.100.0/24")},
		{"v1.14.0-beta.1", "v1.14.0-rc.1", "cluster: {apiServer: {extraArgs: {authentication-config: /system/a.yaml}}}", ""},
		{"v1.12.4", "v1.12.5", "{kind: UserVolumeConfig, name: u, " + volume + "}}", ""},
	} {
		contract := min(c.on[:len("v1.12")], "v1.13")
		f, got := verdicts(t, c.on, contract, "control", c.trigger)
		if !strings.HasSuffix(got, " talos-defect") || f.Code != finding.TalosDefect || !strings.Contains(f.Fix, c.fixed) {
			t.Errorf("%s on %s: %s: %+v", c.trigger, c.on, got, f)
			continue
		}
		delete(untried, links.FindString(f.Message))
		if f, got := verdicts(t, c.on, contract, "control", c.twin); got != "" {
			t.Errorf("%s on %s: %v", c.twin, c.on, f)
		}
		// The fixed release may have another defect, as 1.13.3 has.
		if f, _ := verdicts(t, c.fixed, contract, "control", c.trigger); f != nil && strings.Contains(f.Fix, c.fixed) {
			t.Errorf("%s on %s: %v", c.trigger, c.fixed, f)
		}
	}
	if len(untried) > 0 {
		t.Errorf("no sample sets off %v", untried)
	}
}

func TestWhatDependsOnThePatchRelease(t *testing.T) {
	const (
		oom       = "{kind: OOMConfig, strictCgroupClassOrdering: true}"
		bond      = "{kind: DHCPv4Config, name: b}\n---\n{kind: BondConfig, name: b, links: [eth0], bondMode: active-backup, %s}"
		directory = "{kind: UserVolumeConfig, name: d, volumeType: directory, mount: {secure: true}}"
	)
	for _, c := range []struct{ talos, patch, want string }{
		{"v1.12.8", oom, "error needs-newer-talos"},
		{"v1.12.11", oom, ""},
		{"v1.13.3", oom, "error needs-newer-talos"},
		{"v1.13.4", oom, ""},
		{"v1.14.0-rc.1", fmt.Sprintf(bond, "primary: eth0"), "error unknown-key"},
		{"v1.14.1", fmt.Sprintf(bond, "primary: eth0"), "warning unknown-kind"},
		{"v1.14.1", fmt.Sprintf(bond, "miimonn: 100"), "error unknown-key"},
		{"v1.13.10", "machine: {extraConfig: {maxPods: 1}}", "error unknown-key"},
		{"v1.13.9", directory, "error config-invalid"},
		{"v1.14.1", directory, "warning unknown-kind"},
		{"v1.11.5", "", "warning talos-version-unknown"},
	} {
		if f, got := verdicts(t, c.talos, c.talos[:len("v1.12")], "w1", c.patch); got != c.want {
			t.Errorf("%s on %s: got %q, want %q: %v", c.patch, c.talos, got, c.want, f)
		}
	}
}

func TestAFieldThatIsNewerThanTheTablesReachesTheNode(t *testing.T) {
	desired := rendered(t, fmt.Sprintf(clusterFile, "v1.14"), "w1",
		"{kind: BondConfig, name: b, links: [eth0], bondMode: active-backup, primary: eth0}")
	if text := string(desired.Node("w1").Bytes); !strings.Contains(text, "primary: eth0") {
		t.Errorf("the config lacks it:\n%s", text)
	}
}

func TestASelectorMayUseOnlyTheFieldsThatTalos114Adds(t *testing.T) {
	const (
		volume = "{kind: UserVolumeConfig, name: u, provisioning: {diskSelector: {match: '%s'}, minSize: 1GiB}}"
		group  = "{kind: LVMVolumeGroupConfig, name: g, provisioning: {volumeSelector: {match: '%s'}}}"
	)
	for patch, fix := range map[string]string{
		fmt.Sprintf(volume, `disk.firmware_version == "a"`):                              "",
		fmt.Sprintf(group, `disk.firmware_version == "a"`):                               "",
		fmt.Sprintf(volume, `disk.firmware_version == "a" && disk.size > 10 * GB`):       "100u",
		fmt.Sprintf(volume, `disk.veth == "a"`):                                          "correct",
		fmt.Sprintf(group, `disk.firmware_version == "a" && !system_disk`):               "neither system_disk",
		`{kind: LinkAliasConfig, name: a, selector: {match: link.veth.peer_name == ""}}`: "",
	} {
		if f, _ := verdicts(t, "v1.14.0", "v1.14", "workers", patch); (f == nil) != (fix == "") || f != nil && !strings.Contains(f.Fix, fix) {
			t.Errorf("%s: %+v", patch, f)
		}
	}
}
