package plan_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

// quickBundle has an ECDSA key for service accounts, where later contracts take seconds for an RSA one.
func quickBundle(t *testing.T) *secrets.Bundle {
	t.Helper()
	bundle, err := secrets.Generate(6)
	if err != nil {
		t.Fatal(err)
	}
	return bundle
}

// wire gives each machine one port, with its address.
func (s *scene) wire() {
	for i, m := range s.Facts.Machines {
		s.Facts.Machines[i].Network.Links = []facts.Link{
			{Name: "eth0", Physical: true, Up: true, Carrier: true, Addresses: []netip.Prefix{netip.MustParsePrefix(m.Address + "/24")}},
		}
	}
}

// withOSD puts an OSD of Rook's on w1's second disk.
func (s *scene) withOSD(ready bool) {
	s.machine("w1").Disks[1].Contents = []facts.Volume{{Path: "/dev/sdb", Signature: "bluestore"}}
	s.Facts.Ceph.Clusters = []facts.CephCluster{
		{Namespace: "rook", Name: "main", OSDs: []facts.CephDaemon{{ID: "0", Node: "w1", Ready: ready}}},
	}
}

// Each gate has a table of its own. This one shows that the commands ask them, and make mutate that it has them all.
func TestEachCommandAsksItsGates(t *testing.T) {
	bundle := quickBundle(t)
	running := renderFile(t, bundle, repairFile)
	recovery := func(in plan.Input) *plan.Plan {
		n := &plan.Node{Name: "w1", NodeName: "w1", Entry: in.Journal["w1"]}
		return &plan.Plan{Findings: n.Recovery(in.Desired.Cluster, in.Facts, in.Facts.Machine("w1"), nil)}
	}
	commands := map[string]func(plan.Input) *plan.Plan{
		"apply": plan.Apply, "reboot": plan.Reboot, "repair": plan.Repair, "remove": plan.Removal{}.Remove, "recover": recovery,
		"remove-data": plan.Removal{WipeDisks: []string{"data"}}.Remove,
	}
	workers := func(line string) []string { return []string{"  workers:\n", "  workers:\n    " + line + "\n"} }
	patch := func(text string) []string { return workers("patches: [" + text + "]") }
	noKubernetes := func(s *scene) { s.Facts.Kubernetes = facts.Kubernetes{Problem: "connection refused"} }
	noEtcd := func(s *scene) {
		for _, name := range []string{"cp1", "cp2", "cp3"} {
			s.leaveEtcd(name)
		}
	}
	blank := func(s *scene) { s.blank("w1", "w1") }
	fromMedium := func(s *scene) { s.failInstall("w1") }

	for _, c := range []struct {
		command string
		// edits are pairs of old and new text of the cluster file.
		edits []string
		spoil func(*scene)
		want  finding.Code
	}{
		{"apply w1", nil, func(s *scene) { s.machine("w1").Access = facts.Foreign }, finding.NodeForeign},
		{"apply w1", []string{"w1: {", "w1: {machine: {serial: other}, "}, nil, finding.WrongMachine},
		{"reboot w1", nil, func(s *scene) { s.machine("w1").NodeName = "w9" }, finding.WrongMachine},
		{"reboot w1", nil, func(s *scene) { s.resetSent(journal.Repair, "w1") }, finding.OperationOpen},
		{"apply w1", nil, func(s *scene) {
			s.Journal["cp1"] = journal.Entry{Operation: journal.Restore, Touched: true, Backup: &journal.Backup{}}
		}, finding.RestoreOpen},

		{"apply w1", []string{"serial: system", "serial: absent"}, blank, finding.InstallDisk},
		{"apply w1", nil, func(s *scene) { blank(s); noEtcd(s); noKubernetes(s) }, finding.NoCluster},
		{"apply w1", nil, func(s *scene) {
			s.powerOff("w1")
			s.Journal["w1"] = journal.Entry{Operation: journal.Install, Failed: true}
		}, finding.NodeUnreachable},
		{"apply cp1", nil, noEtcd, finding.ClusterExists},
		{"apply w1", nil, fromMedium, finding.NotBootedFromDisk},
		{"reboot w1", nil, fromMedium, finding.NotBootedFromDisk},
		{"repair w1", nil, fromMedium, finding.NotBootedFromDisk},

		{"apply w1", []string{"w1: {", "w1: {install: {disk: {serial: data}}, "}, nil, finding.NoEffect},
		{"apply w1", nil, func(s *scene) { s.machine("w1").NodeName = "cp1" }, finding.NodeRenamed},
		{"apply w1", []string{"192.0.2.10", "192.0.2.9"}, nil, finding.IdentityChange},
		{"apply w1", patch(`{machine: {files: [{path: /etc/x, op: create, content: x}]}}`), nil, finding.FileBreaksBoot},
		{"apply w1", patch(`{machine: {sysctls: {vm.swappiness: "1"}}}`), noKubernetes, finding.KubernetesUnreachable},
		{"apply w1", patch(`{apiVersion: v1alpha1, kind: UserVolumeConfig, name: a, ` +
			`provisioning: {diskSelector: {match: "disk.serial == 'absent'"}, minSize: 1GiB}}`),
			nil, finding.VolumeDisk},
		{"apply w1", patch(`{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth7}`), (*scene).wire, finding.LinkMissing},
		{"apply w1", patch(`{apiVersion: v1alpha1, kind: BondConfig, name: bond0, bondMode: active-backup, links: [eth0]}, ` +
			`{apiVersion: v1alpha1, kind: DHCPv4Config, name: bond0}`),
			func(s *scene) {
				s.wire()
				s.machine("w1").Active.Bytes = append(slices.Clone(s.machine("w1").Active.Bytes),
					"---\n{apiVersion: v1alpha1, kind: VLANConfig, name: v, parent: eth0, vlanID: 2, addresses: [{address: 192.0.2.21/24}]}\n"...)
			}, finding.LinkDown},

		{"apply", []string{"v1.34.3", "v1.35.0"}, nil, finding.RemovedAPIsUnknown},
		{
			"apply", append(patch(`{machine: {kubelet: {extraArgs: {pod-infra-container-image: pause}}}}`), "v1.34.3", "v1.35.0"),
			nil, finding.RemovedFlag,
		},

		{"reboot cp1", nil, func(s *scene) { s.powerOff("cp3") }, finding.EtcdQuorum},
		{"repair cp1", nil, func(s *scene) { s.powerOff("cp3") }, finding.EtcdQuorum},
		{
			"reboot w1", []string{"pools:", "gates: {conditions: [{apiVersion: v1, kind: Pod, expression: 'true'}]}\npools:"},
			nil, finding.ConditionUnmet,
		},
		{"reboot w1", nil, func(s *scene) { s.Facts.Longhorn.Problem = "forbidden" }, finding.LonghornUnhealthy},
		{"recover w1", nil, func(s *scene) { s.Facts.Longhorn.Problem = "forbidden" }, finding.LonghornUnhealthy},
		{"reboot w1", nil, func(s *scene) { s.Facts.Ceph.Problem = "forbidden" }, finding.CephUnknown},
		{"repair w1", nil, func(s *scene) { s.withOSD(true); noKubernetes(s) }, finding.CephUnknown},
		{"remove w1", nil, func(s *scene) { s.withOSD(true) }, finding.CephPurge},
		{"remove-data w1", nil, func(s *scene) { s.withOSD(true) }, finding.CephDisk},
		{"recover w1", nil, func(s *scene) { s.withOSD(false) }, finding.CephRecovering},
		{"recover w1", nil, func(s *scene) {
			s.withOSD(false)
			s.machine("w1").Disks[1].Contents, s.Journal["w1"] = nil, journal.Entry{Replaced: &journal.Predecessor{}}
		}, finding.CephOSDLost},
		{"remove w1", nil, func(s *scene) { s.Facts.Claims.Volumes = []facts.Claim{{Name: "db/data", Path: "/var/db"}} }, finding.LocalData},
		{"remove w1", nil, func(s *scene) {
			s.Facts.Kubernetes.Nodes["w1"] = facts.Node{Ready: true, Owner: facts.Owner{Manager: facts.Karpenter}}
		}, finding.OtherManager},
	} {
		t.Run(c.command+"/"+string(c.want), func(t *testing.T) {
			command, node, _ := strings.Cut(c.command, " ")
			planned := func(spoilt bool) *plan.Plan {
				s := changingScene(running, running)
				if spoilt && c.edits != nil {
					s = changingScene(running, renderFile(t, bundle, strings.NewReplacer(c.edits...).Replace(repairFile)))
				}
				if node != "" {
					s.Nodes, s.Named, s.Facts.Claims.Node = []*spec.Node{s.Desired.Node(node).Node}, []string{node}, node
				}
				if spoilt && c.spoil != nil {
					c.spoil(s)
				}
				return commands[command](s.Input)
			}
			if p := planned(false); p.Blocked() || p.Findings.Has(c.want) {
				t.Errorf("on a healthy cluster: %v", p.Findings)
			}
			if p := planned(true); !p.Findings.Has(c.want) {
				t.Errorf("no %s among: %v", c.want, p.Findings)
			}
		})
	}
}

// check has rules with the same code, so this one goes by its message.
func TestApplyAsksWhatAFirewallLetsThrough(t *testing.T) {
	bundle := quickBundle(t)
	s := upgradeScene(t, bundle, "v1.12.6 v1.34.3",
		`v1.12.6 v1.34.3 patches: [{apiVersion: v1alpha1, kind: NetworkDefaultActionConfig, ingress: block},
      {apiVersion: v1alpha1, kind: NetworkRuleConfig, name: a, portSelector: {ports: [50000], protocol: tcp},
       ingress: [{subnet: 192.0.2.11/32}]}]`)
	s.wire()
	s.machine("w1").Proxied = true
	if findings := plan.Apply(s.Input).Findings.Errors(); !strings.Contains(findings.Error(), "no address of cp2 may reach port 50000") {
		t.Errorf("got %v", findings)
	}
}

func TestAResumedDrainLeavesRooksBudgetsToTheExecutor(t *testing.T) {
	running := renderFile(t, quickBundle(t), repairFile)
	for _, resumed := range []bool{false, true} {
		s := changingScene(running, running)
		s.Nodes, s.Named = []*spec.Node{s.Desired.Node("w1").Node}, []string{"w1"}
		s.withOSD(true)
		s.Facts.Ceph.Clusters[0].Budgets = facts.CephBudgets{Managed: true, Default: true}
		if resumed {
			s.Journal["w1"] = journal.Entry{Node: "w1", Operation: journal.Reboot, UUID: s.machine("w1").Identity.UUID, Disrupts: true}
			s.Facts.Kubernetes.Nodes["w1"] = facts.Node{Ready: true, Cordoned: true, OurCordon: true}
		}
		p := plan.Reboot(s.Input)
		if p.Findings.Has(finding.CephBudget) == resumed {
			t.Errorf("resumed is %t, and the findings are: %v", resumed, p.Findings)
		}
		n := p.Node("w1")
		asked := n.Gates(s.Desired.Cluster, s.Facts, n.Seen, plan.Moment{Risk: n.Risk, Leased: true, Drained: n.Drained})
		if n.Steps[0] != plan.StepDisruptionGate || !asked.Errors().Has(finding.CephBudget) {
			t.Errorf("resumed is %t, the steps are %v, and the gates find: %v", resumed, n.Steps, asked)
		}
	}
}
