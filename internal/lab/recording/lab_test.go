package recording

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/controlplane"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/project/render"
)

// otherRecordings names a folder of states to compare the lab with, in place of testdata.
const otherRecordings = "TALWARD_RECORDINGS"

// waves are the states in the order in which their twins are brought about. Those of one wave go side by side.
var waves = [][]string{{Maintenance, Installing, ControlPlane}, {Worker, WorkerTuned, Removed, ControlPlaneSecond}, {FailedInstall}}

// TestTheLabAnswersAsTalosDid records a twin of each real machine, and compares the two by the rules in differences_test.go.
func TestTheLabAnswersAsTalosDid(t *testing.T) {
	testenv.Require(t, controlplane.Programs...)
	root, subnet, product := cmp.Or(os.Getenv(otherRecordings), "testdata"), testenv.Subnet(t), scanProduct(t)
	var twins []twin
	for i, state := range slices.Concat(waves...) {
		if _, err := os.Stat(filepath.Join(root, state)); err != nil && root != "testdata" && state != Maintenance && state != ControlPlane {
			t.Logf("%s has no %s", root, state)
			continue
		}
		twins = append(twins, twin{state, fmt.Sprint(subnet, 11+i), check(Load(filepath.Join(root, state)))(t), check(LoadState(root, state))(t)})
	}
	s := startSite(t, subnet, twins)
	var needed sync.Map
	for _, wave := range waves {
		var running sync.WaitGroup
		for _, w := range twins {
			if slices.Contains(wave, w.state) {
				running.Go(func() {
					t.Run(w.state, func(t *testing.T) {
						for _, d := range compare(t, product, w, s.bringAbout(t, w)) {
							needed.Store(d, true)
						}
					})
				})
			}
		}
		running.Wait()
	}
	for _, d := range deliberate {
		if _, found := needed.Load(d); !found && root == "testdata" && !t.Failed() {
			t.Errorf("the lab no longer differs in %s: take it off the list", d.key)
		}
	}
}

// compare goes by the answers in the state's own folder, and returns the deliberate differences that it met.
func compare(t *testing.T, product usage, w twin, copied *Recording) (met []difference) {
	t.Helper()
	compared := 0
	for _, p := range probes {
		if !product.covers(p) || !w.own.answers(p) {
			continue
		}
		want, got := factsOf(t, product, p, w.own, w.whole), factsOf(t, product, p, copied, copied)
		keys := slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			line := w.state + ": " + key
			if alike(key, want[key], got[key]) {
				compared++
			} else if i := slices.IndexFunc(deliberate, func(d difference) bool { return matches(d.key, line) }); i >= 0 {
				met = append(met, deliberate[i])
			} else {
				t.Errorf("%s: Talos has %q, and the lab %q", line, want[key], got[key])
			}
		}
	}
	if t.Logf("%d facts agree, and %d differ on purpose", compared, len(met)); compared == 0 {
		t.Error("nothing was compared")
	}
	return met
}

func (r *Recording) answers(p probe) bool {
	_, refused := r.Refusals[p.name]
	_, listed := r.Resources[p.key]
	_, replied := r.Replies[p.key]
	_, read := r.Files[p.key]
	return refused || listed || replied || read || r.Folders[p.key] != nil
}

func matches(pattern, key string) bool {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(key)
}

var digits = regexp.MustCompile(`\d+`)

func alike(key, want, got string) bool {
	is := func(pattern string) bool { return matches(pattern, key) }
	switch {
	case want == got:
		return true
	case slices.ContainsFunc(anyValue, is):
		return want != "" && got != ""
	case slices.ContainsFunc(anyNumbers, is):
		return digits.ReplaceAllString(want, "0") == digits.ReplaceAllString(got, "0")
	}
	return false
}

// site is a lab with the twins, driven by single calls, so that no decision of talward's is part of a state.
type site struct {
	lab     *lab.Lab
	desired *render.Desired
	dialer  *talos.Dialer
	admin   *clientconfig.Config
}

func startSite(t *testing.T, subnet string, twins []twin) site {
	t.Helper()
	blank, gateway := twins[0].whole, subnet+"1"
	hardware := lab.Machines{Machines: map[string]lab.Hardware{}, Networks: map[string]lab.Network{"site": {
		Subnet: subnet + "0/24", DHCP: true, Gateway: gateway,
		NTP:     slices.Contains(All[*network.TimeServerStatus](blank)[0].TypedSpec().NTPServers, gatewayOf(blank).String()),
		Offline: blank.Replies["Time"] == nil,
	}}}
	nodes, kubernetes := map[machine.Type]string{}, ""
	for _, w := range twins {
		hardware.Machines[w.state] = w.hardware()
		nodes[w.role()] += w.node(gateway, blank)
		for _, pod := range All[*k8s.StaticPodStatus](w.whole) {
			kubernetes = cmp.Or(kubernetes, regexp.MustCompile(`v1\.\d+\.\d+`).FindString(fmt.Sprint(pod.TypedSpec().PodStatus)))
		}
	}
	s := site{desired: desire(t, fmt.Sprintf(`apiVersion: talward.dev/v1alpha1
kind: Cluster
name: twins
endpoint: https://%s10:6443
talos: {version: %[2]s, contract: %.5[2]s}
kubernetes: {version: %s}
pools:
  control:
    controlPlane: true
    nodes:
%s  workers:
    nodes:
%s`, subnet, twins[0].version(), kubernetes, nodes[machine.TypeControlPlane], nodes[machine.TypeWorker]))}
	admin, encode := check(s.desired.Secrets.TalosAdmin(time.Hour))(t), base64.StdEncoding.EncodeToString
	s.dialer = check(talos.NewDialer(admin, nil, 10*time.Second))(t)
	s.admin = &clientconfig.Config{Context: "twins", Contexts: map[string]*clientconfig.Context{
		"twins": {CA: encode(admin.CA), Crt: encode(admin.Certificate), Key: encode(admin.Key)},
	}}
	s.lab = check(lab.Start(t.Context(), lab.Options{Cluster: s.desired.Cluster, Dir: t.TempDir(), Machines: hardware}))(t)
	t.Cleanup(s.lab.Close)
	return s
}

// bringAbout takes a blank twin to its state, and records it.
func (s site) bringAbout(t *testing.T, w twin) *Recording {
	config := s.desired.Node(w.state).Bytes
	act := func(what string, ready func(facts.Machine) bool, call func(*talos.Conn, context.Context) error) {
		t.Helper()
		must(t, wait.Until(t.Context(), 2*time.Minute, nil, func(ctx context.Context) (string, error) {
			m := facts.Machine{ControlPlane: w.role().IsControlPlane()}
			conn, err := s.dialer.Dial(ctx, w.address)
			if err == nil {
				defer conn.Close()
				err = conn.Read(ctx, &m)
			}
			if err != nil || !ready(m) {
				return fmt.Sprintf("%s to %s: stage %q, %v, %v", w.state, what, m.Stage, m.Unmet, err), nil
			}
			return "", call(conn, ctx)
		}))
	}
	at := func(stage runtime.MachineStage) func(facts.Machine) bool {
		return func(m facts.Machine) bool {
			// Talos is ready before it has heard of any static pod.
			waits := m.ControlPlane && stage == runtime.MachineStageRunning &&
				slices.ContainsFunc(controlplane.Programs, func(name string) bool { return !m.Programs[name].Healthy })
			return m.Stage == stage.String() && len(m.Unmet) == 0 && !waits
		}
	}
	nothing := func(*talos.Conn, context.Context) error { return nil }

	if w.state == FailedInstall {
		must(t, s.lab.Do(t.Context(), "fail-next-installer-late", w.state))
	}
	if w.state != Maintenance {
		act("take its config", at(runtime.MachineStageMaintenance), func(conn *talos.Conn, ctx context.Context) error {
			return conn.Install(ctx, config)
		})
	}
	switch w.state {
	case ControlPlane:
		act("be bootstrapped", func(m facts.Machine) bool { return m.Programs["cri"].Healthy }, (*talos.Conn).Bootstrap)
	case Removed:
		act("be reset", at(runtime.MachineStageRunning), func(conn *talos.Conn, ctx context.Context) error {
			return conn.Reset(ctx, talos.Wipe{Volumes: []string{"STATE", "EPHEMERAL"}})
		})
	}
	stage := w.whole.Stage()
	if stage == runtime.MachineStageRunning && w.state != FailedInstall && w.startedCold() {
		act("have its power cycled", at(stage), nothing)
		must(t, s.lab.Do(t.Context(), "power-off", w.state))
		must(t, s.lab.Do(t.Context(), "power-on", w.state))
	}
	if stage == runtime.MachineStageRunning && w.tookConfig() {
		act("take its config again", at(stage), func(conn *talos.Conn, ctx context.Context) error { return conn.Apply(ctx, config) })
	}
	act("reach the stage "+stage.String(), at(stage), nothing)
	if stage == runtime.MachineStageMaintenance {
		return check(Record(t.Context(), w.address, nil))(t)
	}
	return check(Record(t.Context(), w.address, s.admin))(t)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
