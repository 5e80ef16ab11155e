package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/project/manifest"
)

// patchScene is a cluster that runs one Talos with some patches, and a file with others.
// Each side is "TALOS PATCHES".
func patchScene(t *testing.T, bundle *secrets.Bundle, from, to string) *scene {
	t.Helper()
	file := func(side string) string {
		talos, patches, _ := strings.Cut(side, " ")
		return strings.Replace(repairFile, "v1.12.6", talos, 1) + "patches: [" + patches + "]\n"
	}
	return changingScene(renderFile(t, bundle, file(from)), renderFile(t, bundle, file(to)))
}

func inline(documents ...string) string {
	return fmt.Sprintf("{cluster: {inlineManifests: [{name: app, contents: %q}]}}", strings.Join(documents, "\n---\n"))
}

func settings(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {key: " + value + "}"
}

// syncs lists the nodes that sync the manifests, and the objects that each shows.
func syncs(p *plan.Plan) string {
	var words []string
	for _, n := range p.Nodes {
		if slices.Contains(n.Steps, plan.StepSyncManifests) {
			words = append(words, n.Name)
		}
		for _, c := range n.Changes {
			if c.Document == plan.ManifestsDocument {
				words = append(words, string(c.Op)+" "+c.Field)
			}
		}
	}
	return strings.Join(words, ", ")
}

func TestAnEditOfTheManifestsIsSyncedOnceAndShown(t *testing.T) {
	bundle := quickBundle(t)
	three := inline(settings("same", "a"), settings("edited", "a"), settings("old", "a"))
	const moved = "{cluster: {inlineManifests: [{name: other, contents: %q}]}}"
	for _, c := range []struct {
		from, to, want string
		only           []string
	}{
		{
			from: three, to: inline(settings("same", "a"), settings("edited", "b"), settings("new", "a")),
			want: "cp1, add ConfigMap new, change ConfigMap edited, remove ConfigMap old",
		},
		{from: inline(settings("a", "a")), to: inline("# a comment\n" + settings("a", "a"))},
		{from: inline(settings("a", "a")), to: fmt.Sprintf(moved, settings("a", "a")), want: "cp1, add ConfigMap a"},
		{from: three, to: inline(settings("same", "a"), settings("edited", "b")), only: []string{"cp2"}, want: "cp2, change ConfigMap edited"},
		{from: three, only: []string{"w1"}},
		{to: "{cluster: {proxy: {mode: ipvs}}}", want: "cp1, change DaemonSet kube-system/kube-proxy"},
		{from: "{cluster: {proxy: {disabled: true}}}", to: "{cluster: {proxy: {disabled: true, mode: ipvs}}}"},
		{to: "{cluster: {coreDNS: {image: 'example.com/dns:1'}}}", want: "cp1, change Deployment kube-system/coredns"},
		{to: "{cluster: {extraManifests: ['https://example.com/hush.yaml']}}", want: "cp1, add every object"},
		{
			from: "{cluster: {token: aaaaaa.0123456789abcdef}}", to: "{cluster: {token: bbbbbb.0123456789abcdef}}",
			want: "cp1, add Secret kube-system/bootstrap-token-bbbbbb, remove Secret kube-system/bootstrap-token-aaaaaa",
		},
	} {
		s := patchScene(t, bundle, "v1.13.9 "+c.from, "v1.13.9 "+c.to)
		if s.Accepted = (finding.Accepted{{Code: finding.IdentityChange}}); c.only != nil {
			s.Nodes, _ = s.Desired.Cluster.Select(c.only, nil)
		}
		p := plan.Apply(s.Input)
		if got := syncs(p); got != c.want || p.Blocked() {
			t.Errorf("%s to %s: got %q, want %q; %v", c.from, c.to, got, c.want, p.Findings)
		}
		for _, n := range p.Nodes {
			if entry := fmt.Sprint(n.Entry.DueSync()); strings.Contains(entry, "hush") || strings.Contains(entry, "0123456789abcdef") {
				t.Errorf("the journal gets %s", entry)
			}
		}
	}

	unreadable := patchScene(t, bundle, "v1.13.9", "v1.13.9 "+inline("data: {}"))
	if p := plan.Apply(unreadable.Input); !p.Findings.Errors().Has(finding.ManifestRefused) {
		t.Errorf("a manifest that Talos cannot read gives %v", p.Findings)
	}
}

// stopAfterApply leaves the cluster as a run does that has given the nodes their configs.
func (s *scene) stopAfterApply(p *plan.Plan, open string) {
	for _, n := range p.Nodes {
		s.machine(n.Name).Active.Bytes = n.Desired.Bytes
	}
	entry := p.Node(open).Entry
	entry.Touched = true
	s.Journal[open] = entry
}

func TestASyncIsStillDueOnceTheNodesHaveTheConfig(t *testing.T) {
	s := patchScene(t, quickBundle(t), "v1.13.9 "+inline(settings("old", "a")), "v1.13.9 {cluster: {proxy: {disabled: true}}}")
	p := plan.Apply(s.Input)
	// Only the node can tell what a manifest of Talos's own had.
	p.Node("cp1").LearnManifests(facts.Manifests{"10-kube-proxy": {manifest.New("v1", "ServiceAccount", "kube-proxy", "", "")}})
	s.stopAfterApply(p, "cp1")
	const want = "cp1, remove DaemonSet kube-system/kube-proxy, remove ConfigMap old, remove ServiceAccount kube-proxy"
	if got := syncs(plan.Apply(s.Input)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANewPortOfKubePrismReachesTheWorkersBeforeFlannel(t *testing.T) {
	s := patchScene(t, quickBundle(t), "v1.13.9", "v1.13.9 {machine: {features: {kubePrism: {port: 7446}}}}")
	p := plan.Apply(s.Input)
	if n := p.Node("cp1"); slices.Contains(n.Steps, plan.StepSyncManifests) || n.Settles || len(p.Then) != 1 {
		t.Fatalf("the steps are %v, and then %v", n.Steps, p.Then)
	}
	s.stopAfterApply(p, "cp1")
	s.Journal["cp1"] = s.Journal["cp1"].Rest()
	if p = plan.Apply(s.Input); !strings.HasPrefix(syncs(p), "cp1, change ConfigMap kube-system/kubeconfig-in-cluster") || len(p.Then) > 0 {
		t.Errorf("the second plan has %q, and then %v", syncs(p), p.Then)
	}
}

func TestARebootIsStillDueForAConfigThatWasMadeActiveEarly(t *testing.T) {
	bundle := quickBundle(t)
	const auth = "{apiVersion: v1alpha1, kind: RegistryAuthConfig, name: example.com, username: me, password: hunter2hunter2}"
	const route = "{apiVersion: v1alpha1, kind: BlackholeRouteConfig, name: 198.51.100.0/24}"
	const link = "{apiVersion: v1alpha1, kind: DummyLinkConfig, name: dummy0"
	order := func(n *plan.Node) string {
		return fmt.Sprint(slices.DeleteFunc(slices.Clone(n.Steps), func(step plan.Step) bool {
			return !slices.Contains([]plan.Step{
				plan.StepTry, plan.StepApply, plan.StepStage, plan.StepPull, plan.StepDrain, plan.StepUpgrade, plan.StepReboot,
			}, step)
		}))
	}
	for _, c := range []struct{ from, to, first, resumed string }{
		{"v1.13.9", "v1.13.9 " + auth, "[drain stage reboot]", "[]"},
		{"v1.13.9", "v1.13.9 " + auth + ", " + route, "[try drain reboot]", "[drain reboot]"},
		{"v1.14.0", "v1.14.0 " + auth, "[apply]", "[]"},
		{"v1.13.9 " + link + ", mtu: 9000}", "v1.13.9 " + link + "}", "[try drain reboot]", "[drain reboot]"},
		// The installer is pulled with the new credentials, and again after the drain.
		{"v1.13.8", "v1.13.9 " + auth, "[apply pull drain pull upgrade reboot]", "[pull drain pull upgrade reboot]"},
	} {
		s := patchScene(t, bundle, c.from, c.to)
		p := plan.Apply(s.Input)
		s.stopAfterApply(p, "w1")
		if first, resumed := order(p.Node("w1")), order(plan.Apply(s.Input).Node("w1")); first != c.first || resumed != c.resumed {
			t.Errorf("to %s: got %s and then %s; %v", c.to, first, resumed, p.Findings)
		}
		if s.machine("w1").BootID = "later"; c.from[:7] == c.to[:7] && order(plan.Apply(s.Input).Node("w1")) != "[]" {
			t.Errorf("to %s: the node is rebooted twice", c.to)
		}
	}
}

func TestADedicatedVolumeIsNeitherAddedToANodeNorTakenAway(t *testing.T) {
	bundle := quickBundle(t)
	const log = " {apiVersion: v1alpha1, kind: VolumeConfig, name: LOG, provisioning: {diskSelector: {match: '!system_disk'}, maxSize: 9GiB}}"
	folder := facts.Provisioned{Type: "directory", Phase: "ready"}
	for _, c := range []struct {
		from, to string
		has      facts.Provisioned
		fix      string
	}{
		{"v1.14.0", "v1.14.0" + log, folder, "talward replace w1 --same-machine"},
		{"v1.13.9", "v1.14.0" + log, facts.Provisioned{}, "talward replace w1 --same-machine"},
		{"v1.14.0" + log, "v1.14.0", partition("log"), "put the VolumeConfig named LOG back"},
		{"v1.14.0" + log, "v1.14.0" + strings.Replace(log, "9GiB", "10GiB", 1), partition("log"), ""},
		{"v1.14.0" + log, "v1.14.0", facts.Provisioned{Type: "partition", Phase: "failed"}, ""},
	} {
		s := patchScene(t, bundle, c.from, c.to)
		s.Nodes, _ = s.Desired.Cluster.Select([]string{"w1"}, nil)
		s.machine("w1").Volumes["LOG"] = c.has
		refusals := plan.Apply(s.Input).Findings.Errors()
		if c.fix == "" && len(refusals) > 0 ||
			c.fix != "" && (len(refusals) != 1 || refusals[0].Code != finding.ConfigInvalid || !strings.Contains(refusals[0].Fix, c.fix)) {
			t.Errorf("%s to %s: got %+v", c.from, c.to, refusals)
		}
	}
}

func TestAUserVolumeThatTalosWillNotResizeIsReportedInEveryPlan(t *testing.T) {
	const volume = "v1.13.9 {apiVersion: v1alpha1, kind: UserVolumeConfig, name: data, " +
		"provisioning: {diskSelector: {match: '!system_disk'}, maxSize: 1GiB}}"
	s := patchScene(t, quickBundle(t), volume, volume)
	for size, reported := range map[uint64]bool{1 << 30: false, 2 << 30: true} {
		s.machine("w1").Volumes["u-data"] = facts.Provisioned{
			Type: "partition", Phase: "ready", Location: "/dev/sdb1", Disk: "/dev/sdb", Size: size,
		}
		found := plan.Apply(s.Input).Findings
		if found.Has(finding.NoEffect) != reported || reported && !strings.Contains(found[0].Fix, "wipe disk sdb1 --drop-partition") {
			t.Errorf("with %d bytes: %+v", size, found)
		}
	}
}

func TestAVolumeThatWouldNotOpenAgainIsReportedInEveryPlan(t *testing.T) {
	bundle := quickBundle(t)
	const volume = "v1.13.9 {apiVersion: v1alpha1, kind: UserVolumeConfig, name: data, " +
		"provisioning: {diskSelector: {match: '!system_disk'}, minSize: 1GiB}"
	const encrypted = ", encryption: {provider: luks2, keys: [{slot: 0, nodeID: {}}]}"
	for _, c := range []struct {
		more      string
		encrypted facts.Answer
		want      string
	}{
		{"", facts.No, ""},
		{encrypted, facts.Yes, ""},
		{encrypted, facts.No, "u-data is plain and the config has it encrypted"},
		{"", facts.Yes, "u-data is encrypted and the config has it plain"},
		{", filesystem: {type: ext4}", facts.No, "u-data is xfs and the config has it as ext4"},
	} {
		s := patchScene(t, bundle, volume+c.more+"}", volume+c.more+"}")
		s.machine("w1").Volumes["u-data"] = facts.Provisioned{
			Type: "partition", Phase: "ready", Location: "/dev/sdb1", Disk: "/dev/sdb", Encrypted: c.encrypted, Filesystem: "xfs",
		}
		got := ""
		for _, f := range plan.Apply(s.Input).Findings {
			if f.Code == finding.NoEffect {
				got, _, _ = strings.Cut(f.Message, ";")
			}
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestANodeOnANewerTalosIsADifferenceThatBlocksNothing(t *testing.T) {
	bundle := quickBundle(t)
	s := patchScene(t, bundle, "v1.13.8", "v1.13.8")
	if plan.Apply(s.Input).Differs() {
		t.Fatal("a cluster that is as its file says differs")
	}
	s.machine("w1").TalosVersion.Patch++
	p := plan.Apply(s.Input)
	if f := p.Findings[0]; !p.Differs() || p.HasWork() || p.Blocked() || !p.OnOtherTalos(p.Node("w1")) ||
		f.Source.Line != 5 || !strings.HasPrefix(f.Fix, "set talos.version: v1.13.9") {
		t.Errorf("got %+v", p.Findings)
	}
	p = plan.Apply(patchScene(t, bundle, "v1.13.9", "v1.13.8 {machine: {sysctls: {vm.swappiness: '1'}}}").Input)
	if p.Blocked() || p.Node("w1").Action != plan.ActionApply {
		t.Errorf("another change gives %s, %v", p.Node("w1").Action, p.Findings)
	}
}

func TestAnUpgradePullsTheInstallerThatThePlanShows(t *testing.T) {
	bundle := quickBundle(t)
	pin := func(image string) string { return " {machine: {install: {image: '" + image + "'}}}" }
	other := "factory.talos.dev/metal-installer/" + strings.Repeat("a", 64)
	const files = "factory.talos.dev/metal-installer/376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba:v1.13.9"
	for _, c := range []struct {
		from, to, pulls string
		warns           bool
	}{
		{"v1.13.8", "v1.13.9", files, false},
		{"v1.13.8", "v1.13.9" + pin("example.com/installer:v1.13.9"), "example.com/installer:v1.13.9", false},
		{"v1.13.9", "v1.13.9" + pin(other+":v1.13.9"), other + ":v1.13.9", false},
		// These two are what an import pins.
		{"v1.13.9" + pin(other+":v1.13.9"), "v1.13.9" + pin(other+":v1.13.9"), "", false},
		{"v1.13.8" + pin("example.com/installer:v1.13.0"), "v1.13.9" + pin("example.com/installer:v1.13.0"), files, true},
	} {
		s := patchScene(t, bundle, c.from, c.to)
		p := plan.Apply(s.Input)
		n, pulls := p.Node("w1"), ""
		if n.Entry.Upgrade != nil && len(n.Images) == 1 && n.Images[0].Reference == n.Entry.Upgrade.Image {
			pulls = n.Entry.Upgrade.Image
		}
		shown := pulls == "" || slices.ContainsFunc(n.Changes, func(c plan.Change) bool { return c.New == pulls })
		warns := slices.ContainsFunc(p.Findings, func(f finding.Finding) bool { return strings.HasPrefix(f.Message, "the upgrade installs") })
		if pulls != c.pulls || !shown || warns != c.warns || p.Blocked() {
			t.Errorf("%s to %s pulls %q and shows %v; %v", c.from, c.to, pulls, n.Changes, p.Findings)
		}
		if pulls == "" {
			continue
		}
		s.stopAfterApply(p, "w1")
		if resumed := plan.Apply(s.Input).Node("w1"); resumed.Entry.Operation != journal.Upgrade || resumed.Images[0].Reference != pulls {
			t.Errorf("%s to %s resumes with %v", c.from, c.to, resumed.Images)
		}
	}
}

func TestWhichProgramsHaveToRestart(t *testing.T) {
	bundle := quickBundle(t)
	const direct = "{machine: {features: {hostDNS: {forwardKubeDNSToHost: false}}}}"
	const servers = "{apiVersion: v1alpha1, kind: ResolverConfig, nameservers: [{address: 192.0.2.53}]}"
	extension := func(name, value string) string {
		return "{apiVersion: v1alpha1, kind: ExtensionServiceConfig, name: " + name + ", environment: [A=" + value + "]}"
	}
	for _, c := range []struct{ from, to, want string }{
		{"", direct, "coredns"},
		{direct, "", "coredns"},
		{direct, direct + ", " + servers, "coredns"},
		{direct + ", {machine: {network: {nameservers: [192.0.2.53]}}}", direct + ", " + servers, ""},
		{"", servers, ""},
		{"", direct + ", {machine: {env: {A: b}}}", ""},
		{"", extension("agent", "1"), "ext-agent"},
		{extension("agent", "1"), extension("agent", "2"), "ext-agent"},
		{extension("agent", "1"), "", ""},
		{"", extension("waiting", "1"), ""},
	} {
		s := patchScene(t, bundle, "v1.13.9 "+c.from, "v1.13.9 "+c.to)
		s.machine("w1").Programs = map[string]facts.Program{"ext-agent": {Started: "once", Healthy: true}}
		n := plan.Apply(s.Input).Node("w1")
		if got := strings.Join(n.Restarts, " "); got != c.want || slices.Contains(n.Steps, plan.StepAwaitRestarts) != (got != "") {
			t.Errorf("%s to %s: got %q in %v, want %q", c.from, c.to, got, n.Steps, c.want)
		}
	}
}
