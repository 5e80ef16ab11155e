package spec

import (
	"reflect"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/lab/testenv"
)

const head = `apiVersion: talward.dev/v1alpha1
kind: Cluster
name: c
endpoint: https://192.0.2.10:6443
talos: {version: 1.12.6, contract: 1.10}
kubernetes: {version: 1.34.3}
`

const pools = "pools:\n  p:\n    nodes:\n      a: {address: 192.0.2.1}\n"

func parse(t *testing.T, text string) *Cluster {
	t.Helper()
	cluster, findings := Parse("cluster.yaml", []byte(text))
	if cluster == nil {
		t.Fatal(findings)
	}
	return cluster
}

func TestAFileThatAcceptsARetiredCodeLoads(t *testing.T) {
	got := parse(t, head+"accept: [gate-not-built, unmanaged-pods]\n"+pools).Accepted
	if len(got) != 1 || got[0].Code != finding.UnmanagedPods {
		t.Errorf("got %v", got)
	}
}

func TestNarrowerLayersWinOrAddUp(t *testing.T) {
	node := parse(t, head+`
image: {extensions: [a, b], kernelArgs: [x]}
install: {disk: {model: M, size: "> 1GB"}, ephemeral: /dev/sdb}
labels: {one: cluster, two: cluster}
roles: [r1]
taints: ["k:NoSchedule"]
patches: [c.yaml]
x-free: &pool {labels: {two: pool}}
pools:
  p:
    <<: *pool
    maxUnavailable: 10%
    image: {extensions: [b, c]}
    roles: [r2]
    patches: [p.yaml]
    nodes:
      a:
        address: 192.0.2.1
        talos: {version: v1.13.9}
        image: {kernelArgs: [y]}
        install: {disk: {serial: S}}
        taints: [{key: k, value: v, effect: NoExecute}]
        patches: [n.yaml]
`).Nodes[0]
	for what, pair := range map[string][2]any{
		"extensions":     {Values(node.Image.Extensions), []string{"a", "b", "c"}},
		"kernelArgs":     {Values(node.Image.KernelArgs), []string{"x", "y"}},
		"roles":          {Values(node.Roles), []string{"r1", "r2"}},
		"disk":           {node.Install.Disk.String(), `{serial: "S"}`},
		"ephemeral":      {node.Install.Ephemeral.String(), "/dev/sdb"},
		"labels":         {[]string{node.Labels[0].Value.Value, node.Labels[1].Value.Value}, []string{"cluster", "pool"}},
		"label's line":   {node.Labels[1].Value.Source.Line, 14},
		"taints":         {len(node.Taints), 2},
		"patches":        {node.Patches[0].Path + node.Patches[1].Path + node.Patches[2].Path, "c.yamlp.yamln.yaml"},
		"version":        {node.TalosVersion.String(), "v1.13.9"},
		"maxUnavailable": {node.MaxUnavailable, 1},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %v, want %v", what, pair[0], pair[1])
		}
	}
}

func TestScalarsStayAsTheyWereWritten(t *testing.T) {
	cluster := parse(t, head+`labels: {a: on, b: 1.0, c: null, d: , 007: 1e3}
pools:
  p:
    nodes:
      a: {address: "2001:DB8:0::1", machine: {serial: 00123, mac: 02-AB-00-00-00-0F}}
`)
	node := cluster.Nodes[0]
	got := []string{cluster.Contract.String(), node.Address, node.Machine.Serial.Value, node.Machine.MAC.Value}
	for _, label := range node.Labels {
		got = append(got, label.Key.Value+"="+label.Value.Value)
	}
	if want := "v1.10 2001:db8::1 00123 02:ab:00:00:00:0f a=on b=1.0 c=null d= 007=1e3"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	node := func(text string) string { return head + pools + "      " + text + "\n" }
	for name, c := range map[string]struct {
		text string
		code finding.Code
		line int
		says string
	}{
		"misspelt key":       {node("b: {addres1: 192.0.2.2}"), finding.UnknownKey, 11, "did you mean address?"},
		"no address":         {node("b:"), finding.MissingValue, 11, "address"},
		"address twice":      {node("b: {address: 192.0.2.1}"), finding.Duplicate, 11, "node a on line 10"},
		"install address":    {node("b: {address: 192.0.2.2, install: {address: 192.0.2.1}}"), finding.Duplicate, 11, "192.0.2.1"},
		"name twice":         {node("A.example.com: {address: 192.0.2.2}"), finding.Duplicate, 11, "same name"},
		"name as a path":     {node("../x: {address: 192.0.2.2}"), finding.InvalidValue, 11, "not a hostname"},
		"address with mask":  {node("b: {address: 192.0.2.2/24}"), finding.InvalidValue, 11, "prefix length"},
		"address cut short":  {node("b: {address: 192.0.2}"), finding.InvalidValue, 11, "not an IP"},
		"bad MAC":            {node("b: {address: 192.0.2.2, machine: {mac: xyz}}"), finding.InvalidValue, 11, "hardware address"},
		"contract on a node": {node("b: {address: 192.0.2.2, talos: {contract: v1.12}}"), finding.InvalidValue, 11, "top of the file"},
		"Talos too old":      {node("b: {address: 192.0.2.2, talos: {version: v1.9.0}}"), finding.NeedsNewerTalos, 11, "contract"},
		"no contract":        {strings.Replace(head, ", contract: 1.10", "", 1) + pools, finding.MissingValue, 5, "talos.contract"},
		"short version":      {strings.Replace(head, "1.34.3", "1.34", 1) + pools, finding.InvalidValue, 6, "full version"},
		"other format":       {strings.Replace(head, "v1alpha1", "v9", 1) + pools, finding.InvalidValue, 1, "talward.dev/v1alpha1"},
		"plain endpoint":     {strings.Replace(head, "https://", "", 1) + pools, finding.InvalidValue, 4, "https://"},
		"empty selector":     {head + "install: {disk: {}}\n" + pools, finding.InvalidValue, 7, "any disk"},
		"list for a map":     {head + "labels: [a]\n" + pools, finding.InvalidValue, 7, "mapping"},
		"taint":              {head + "taints: [a=b]\n" + pools, finding.InvalidValue, 7, "NoSchedule"},
		"unknown code":       {head + "accept: [drain-blokced]\n" + pools, finding.InvalidValue, 7, "drain-blocked"},
		"data loss for good": {head + "accept: [disk-not-empty]\n" + pools, finding.InvalidValue, 7, "one run only"},
		"two supplies":       {head + pools + "    hetzner: {networkID: 1}\n", finding.InvalidValue, 8, "only one"},
		"zero unavailable":   {head + pools + "    maxUnavailable: 0\n", finding.InvalidValue, 11, "from 1"},
		"second document":    {head + pools + "---\na: b\n", finding.Syntax, 12, "second document"},
	} {
		cluster, findings := Parse("cluster.yaml", []byte(c.text))
		if cluster != nil || len(findings) != 1 ||
			findings[0].Code != c.code || findings[0].Source.Line != c.line || !strings.Contains(findings[0].Message, c.says) {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
}

func TestEveryBlockOfTheFormatIsRead(t *testing.T) {
	cluster, findings := Load(t.Context(), testenv.Shared(t, "examples/everything.yaml"))
	if cluster == nil {
		t.Fatal(findings)
	}
	if len(cluster.Nodes) != 5 || len(cluster.ClusterAPIPools) != 2 || len(cluster.HetznerPools) != 1 ||
		len(cluster.HetznerPools[0].Findings)+len(findings) > 0 {
		t.Errorf("got %d nodes and %+v", len(cluster.Nodes), findings)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(head + pools)
	f.Add(head + "taints: [a=b:NoSchedule]\ndata: [{a: b}, c]\npatches: [[{op: add}], {a: b}, c]\ninstall: {disk: {size: '< 1GB'}}\n" + pools)
	f.Fuzz(func(t *testing.T, text string) {
		cluster, findings := Parse("cluster.yaml", []byte(text))
		if (cluster == nil) != findings.HasErrors() {
			t.Fatalf("cluster %v with findings %v", cluster, findings)
		}
		for _, problem := range findings {
			if problem.Source.File != "cluster.yaml" {
				t.Fatalf("%+v names no file", problem)
			}
		}
	})
}
