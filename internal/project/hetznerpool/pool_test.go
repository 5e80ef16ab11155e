package hetznerpool_test

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/userdata"
	"github.com/talward/talward/internal/project/check"
	"github.com/talward/talward/internal/project/hetznerpool"
	"github.com/talward/talward/internal/project/render"
)

var testSecrets = sync.OnceValues(func() (*secrets.Bundle, error) { return secrets.Generate(version.Library) })

const base = "locations: [fsn1], networkID: 1, imageSelector: {talos: a}"

// load renders and checks a pool. Its own settings are on line 9, and its hetzner block on line 10.
func load(t *testing.T, contract, settings, hetzner string) (*render.Desired, finding.List) {
	t.Helper()
	text := fmt.Sprintf(`apiVersion: talward.dev/v1alpha1
kind: Cluster
name: prod
endpoint: https://127.0.0.1:1
talos: {version: %[1]s.0, contract: %[1]s}
kubernetes: {version: v1.35.4}
pools:
  burst:
    %s
    hetzner: {%s}
`, contract, settings, hetzner)
	cluster, findings := spec.Parse("cluster.yaml", []byte(text))
	bundle, err := testSecrets()
	if cluster == nil || err != nil {
		t.Fatal(findings, err)
	}
	desired, findings := render.Render(t.Context(), cluster, bundle, &machineconfig.Redactor{})
	return desired, append(findings, check.Pools(desired)...)
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for _, c := range []struct{ settings, hetzner, want, says string }{
		{"", "networkID: 1, imageSelector: {a: b}", "error missing-value 10", "locations"},
		{"", "locations: [fsn1], imageSelector: {a: b}", "error missing-value 10", "networkID"},
		{"", "locations: [fsn1], networkID: 1", "error missing-value 10", "imageSelector"},
		{"", "locations: [fsn1-dc14], networkID: 1, imageSelector: {a: b}", "error invalid-value 10", "without a datacenter"},
		{"", "locations: [fsn], networkID: 1, imageSelector: {a: b}", "warning invalid-value 10", "fsn1"},
		{"", "locations: [fsn1], networkID: 1, imageSelector: {a: b c}", "error invalid-value 10", "imageSelector"},
		{"", base + ", firewallIDs: [0]", "error invalid-value 10", "not the id"},
		{"", base + ", firewallIDs: [1], publicIPv4: false, publicIPv6: false", "error invalid-value 10", "public interface"},
		{"", base + ", serverTypes: [cax11]", "error invalid-value 10", "are arm64"},
		{"", base + ", serverTypes: [CPX32]", "error invalid-value 10", "not a server type"},
		{"", base + ", serverTypes: [cpx32], serverFamilies: [cpx]", "error invalid-value 10", "only one"},
		{"", base + ", serverLabels: {karpenter.sh/cluster: a}", "error invalid-value 10", "keeps for itself"},
		{"", base + ", limits: {cpus: 4}", "error invalid-value 10", "limit nothing"},
		{"", base + ", limits: {memory: 4GB}", "error invalid-value 10", "quantity"},
		{"", base + ", weight: 101", "error invalid-value 10", "from 1 to 100"},
		{"", base + ", disruption: {expireAfter: 30d}", "error invalid-value 10", "or Never"},
		{"", base + ", disruption: {terminationGracePeriod: Never}", "error invalid-value 10", "such as 30m"},
		{"", base + ", disruption: {expireAfter: 10m}", "warning invalid-value 10", "whole hour"},
		{"", base + ", startupTaints: ['a b:NoSchedule']", "error invalid-value 10", "a b"},
		{"", base + ", patches: {HCloudNodeClass: {spec: {userData: a}}}", "error patch-invalid 10", "spec.userData"},
		{"", base + ", patches: {NodePool: {spec: {template: {spec: {nodeClassRef: {name: a}}}}}}", "error patch-invalid 10", "nodeClassRef"},
		{"taints: ['a:NoSchedule']", base + ", startupTaints: ['a:NoSchedule']", "error duplicate 10", "line 9"},
		{"taints: ['karpenter.sh/unregistered:NoExecute']", base, "error taint-refused 9", "itself"},
		{"labels: {karpenter.sh/nodepool: a}", base, "error label-refused 9", "Karpenter keeps"},
		{"labels: {karpenter.hetzner.cloud/cpu-type: a}", base, "error label-refused 9", "fact about the server"},
		{"labels: {topology.kubernetes.io/zone: a}", base, "error label-refused 9", "cloud controller"},
		{"install: {disk: /dev/sda}", base, "warning pool-setting-unused 9", "install"},
		{"tuning: {hugePages: [{size: 2Mi, count: 1, numaNodes: [0, 1]}]}", base, "error huge-pages 9", "only node 0"},
		{"patches: [{machine: {kubelet: {extraConfig: {maxPod: 1}}}}]", base, "error kubelet-invalid 9", "maxPod"},
		{"patches: [{machine: {kubelet: {skipNodeRegistration: true}}}]", base, "error user-data-invalid 9", "no server would become a Node"},
		{"patches: [{cluster: {token: short}}]", base, "error user-data-token 9", "bootstrap token"},
	} {
		_, findings := load(t, "v1.13", c.settings, c.hetzner)
		if len(findings) != 1 || fmt.Sprint(findings[0].Severity, " ", findings[0].Code, " ", findings[0].Source.Line) != c.want ||
			!strings.Contains(findings[0].Message, c.says) {
			t.Errorf("%s %s gives %#v, want %s with %q", c.settings, c.hetzner, findings, c.want, c.says)
		}
	}
}

func TestTuningReachesTheProviderInBothLayouts(t *testing.T) {
	for _, contract := range []string{"v1.12", "v1.14"} {
		desired, findings := load(t, contract, "tuning: {hugePages: [{size: 2Mi, total: 1Gi}], reservedCPUs: '0,1'}", base)
		if len(findings) > 0 {
			t.Fatal(findings)
		}
		data, _, _ := unstructured.NestedString(desired.HetznerPools[0].Objects[0].Object, "data", hetznerpool.SecretKey)
		text, _ := base64.StdEncoding.DecodeString(data)
		config, err := userdata.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		pages := config.Reserved().HugePages["hugepages-2Mi"]
		if errs := config.Check(userdata.Cluster{}).Errors(); len(errs) > 0 || pages.String() != "1Gi" || config.Reserved().CPUs.Size() != 2 {
			t.Errorf("%s gives %v and %+v", contract, errs, config.Reserved())
		}
		if config.Fingerprint() != userdata.Of(desired.HetznerPools[0].Config).Fingerprint() {
			t.Errorf("%s: plan and the provider disagree on the fingerprint", contract)
		}
	}
}

func TestTheOrderOfTheFileReplacesNoServer(t *testing.T) {
	one, _ := load(t, "v1.13", "taints: ['a:NoSchedule', 'b:NoSchedule']", base+", serverTypes: [cx23, cx33], firewallIDs: [1, 2]")
	other, _ := load(t, "v1.13", "taints: ['b:NoSchedule', 'a:NoSchedule']",
		"firewallIDs: [2, 1, 1], serverTypes: [cx33, cx23], architectures: [amd64], "+base)
	if !reflect.DeepEqual(one.HetznerPools[0].Objects, other.HetznerPools[0].Objects) {
		t.Error("the objects differ")
	}
}
