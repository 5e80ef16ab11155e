// Package e2e runs talward against the lab. Safety is judged by the lab's ledger
// and by the real talosctl and kubectl, never by talward's own report.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/karpenter"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/controlplane"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

// asTalward makes the test binary talward itself, for tests that send it signals.
const asTalward = "TALWARD_E2E_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asTalward) == inLockstep {
		os.Exit(mainInLockstep())
	} else if os.Getenv(asTalward) != "" {
		os.Exit(cli.Main())
	}
	if os.Getenv(asKarpenter) != "" {
		karpenter.Main()
	}
	os.Exit(m.Run())
}

// shape is the cluster that a test starts with.
type shape struct {
	controlPlanes, workers int
	// talos defaults to v1.12.6, and the contract to its minor.
	talos string
	// top and workerPool are more lines for those parts of the cluster file.
	top, workerPool string
	// morePools follows the workers' pool.
	morePools string
	machines  lab.Machines
	// wired gives the machines in place of that field, once their /24 is known.
	wired func(subnet string) lab.Machines
}

// world is a project folder and a lab with its machines.
type world struct {
	*testing.T
	shape
	dir, subnet string
	lab         *lab.Lab
	bundle      *secrets.Bundle
	// secrets must not be in any output.
	secrets []string
}

func newWorld(t *testing.T, s shape) *world {
	t.Helper()
	t.Parallel()
	return startWorld(t, s)
}

// startWorld is newWorld for a test that decides by itself what runs side by side.
func startWorld(t *testing.T, s shape) *world {
	t.Helper()
	testenv.Require(t, append([]string{"talosctl", "kubectl"}, controlplane.Programs...)...)
	w := &world{T: t, shape: s, dir: t.TempDir(), subnet: testenv.Subnet(t)}
	if s.wired != nil {
		s.machines = s.wired(w.subnet)
	}
	w.write()
	w.writeSecrets()
	cluster, findings := spec.Load(t.Context(), w.path("cluster.yaml"))
	if cluster == nil {
		t.Fatal(findings)
	}
	bundle, err := secrets.Load(t.Context(), cluster)
	w.must(err)
	w.bundle = bundle
	w.secrets = slices.DeleteFunc(bundle.Values(), func(value string) bool { return value == "" })
	for _, name := range []string{"talosconfig", "kubeconfig"} {
		var config bytes.Buffer
		if code := cli.Run(t.Context(), []string{name, "-f", w.path("cluster.yaml")}, nil, &config, &config); code != 0 {
			t.Fatalf("talward %s: %s", name, &config)
		}
		testenv.WriteFiles(t, w.dir, map[string]string{name: config.String()})
	}

	var console syncBuffer
	w.lab, err = lab.Start(t.Context(), lab.Options{Cluster: cluster, Dir: w.path("lab"), Machines: s.machines, Log: &console})
	w.must(err)
	t.Cleanup(func() {
		w.keepsSecrets("the journal or an object in Kubernetes", w.records())
		if w.lab.Close(); t.Failed() {
			t.Log("the machines' consoles:\n" + console.String())
		}
	})
	return w
}

// Making a bundle takes a second, so all tests share one. Their labs never meet.
var sharedSecrets struct {
	sync.Mutex
	text []byte
}

func (w *world) writeSecrets() {
	w.Helper()
	sharedSecrets.Lock()
	defer sharedSecrets.Unlock()
	if sharedSecrets.text == nil {
		w.program("talosctl", "gen", "secrets")
		text, err := os.ReadFile(w.path("secrets.yaml"))
		w.must(err)
		sharedSecrets.text = text
	}
	w.must(os.WriteFile(w.path("secrets.yaml"), sharedSecrets.text, 0o600))
}

// newCluster is newWorld with everything installed.
func newCluster(t *testing.T, s shape) *world {
	t.Helper()
	w := newWorld(t, s)
	w.talward(0, "apply", "--yes")
	return w
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

// address is .11 for cp1, .21 for w1, and so on.
func (w *world) address(node string) string {
	if number, isWorker := strings.CutPrefix(node, "w"); isWorker {
		return w.subnet + "2" + number
	}
	return w.subnet + "1" + strings.TrimPrefix(node, "cp")
}

// write saves the cluster file as the world's shape has it now.
func (w *world) write() {
	talos := w.talos
	if talos == "" {
		talos = "v1.12.6"
	}
	text := fmt.Sprintf(`apiVersion: talward.dev/v1alpha1
kind: Cluster
name: lab
endpoint: https://%s10:6443
talos: {version: %s, contract: %s}
kubernetes: {version: v1.34.3}
install: {disk: {serial: "*-system"}}
%s
pools:
  control:
    controlPlane: true
    nodes:
`, w.subnet, talos, talos[:5], w.top)
	nodes := func(prefix string, count int) {
		for i := range count {
			name := fmt.Sprint(prefix, i+1)
			text += fmt.Sprintf("      %s: {address: %s}\n", name, w.address(name))
		}
	}
	nodes("cp", w.controlPlanes)
	text += "  workers:\n    " + w.workerPool + "\n    nodes:\n"
	nodes("w", w.workers)
	testenv.WriteFiles(w, w.dir, map[string]string{"cluster.yaml": text + w.morePools})
}

// patch sets the patches of every node.
func (w *world) patch(patches ...string) {
	w.top = "patches: [" + strings.Join(patches, ", ") + "]"
	w.write()
}

// replace edits the cluster file's text until the next write.
func (w *world) replace(old, with string) {
	w.Helper()
	text, err := os.ReadFile(w.path("cluster.yaml"))
	w.must(err)
	if !bytes.Contains(text, []byte(old)) {
		w.Fatalf("the cluster file has no %q", old)
	}
	testenv.WriteFiles(w, w.dir, map[string]string{"cluster.yaml": strings.Replace(string(text), old, with, 1)})
}

// output is what a run of talward printed.
type output struct {
	w              *world
	code           int
	stdout, stderr string
}

func (o output) String() string { return o.stdout + o.stderr }

func (o output) says(texts ...string) output {
	o.w.Helper()
	for _, text := range texts {
		if !strings.Contains(o.String(), text) {
			o.w.Fatalf("the output lacks %q:\n%s", text, o)
		}
	}
	return o
}

// run runs talward, and fails the test if a secret is in what it prints.
func (w *world) run(ctx context.Context, args ...string) output {
	w.Helper()
	return w.runTo(ctx, io.Discard, args...)
}

// runTo is run, and gives a watcher both streams as they are written.
func (w *world) runTo(ctx context.Context, watcher io.Writer, args ...string) output {
	w.Helper()
	if !slices.Contains(args, "-f") {
		args = append(args, "-f", w.path("cluster.yaml"))
	}
	if slices.Contains(args, "--yes") && !slices.Contains(args, "--timeout") {
		args = append(args, "--timeout", "3m")
	}
	var stdout, stderr syncBuffer
	code := cli.Run(ctx, args, strings.NewReader(""), io.MultiWriter(&stdout, watcher), io.MultiWriter(&stderr, watcher))
	o := output{w, code, stdout.String(), stderr.String()}
	w.keepsSecrets(fmt.Sprint("the output of talward ", args), o.String())
	return o
}

func (w *world) talward(want int, args ...string) output {
	w.Helper()
	o := w.run(w.Context(), args...)
	if o.code != want {
		w.Fatalf("talward %s exited with %d, not %d:\n%s", strings.Join(args, " "), o.code, want, o)
	}
	return o
}

// plan returns the JSON of talward plan.
func (w *world) plan(want int, args ...string) *plan.Plan {
	w.Helper()
	p := &plan.Plan{}
	w.must(json.Unmarshal([]byte(w.talward(want, append([]string{"plan", "-o", "json"}, args...)...).stdout), p))
	return p
}

// refused runs a command that must exit 3 with the finding, and leave the ledger as it was.
func (w *world) refused(code finding.Code, args ...string) output {
	w.Helper()
	before := w.lab.Ledger()
	o := w.talward(cli.ExitRefused, args...).says("error[" + string(code) + "]")
	w.ledgerIs(before)
	return o
}

func (w *world) try(name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(w.Context(), 3*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, name, args...)
	command.Dir = w.dir
	command.Env = append(os.Environ(), "TALOSCONFIG="+w.path("talosconfig"), "KUBECONFIG="+w.path("kubeconfig"), "HOME="+w.dir)
	text, err := command.CombinedOutput()
	return string(text), err
}

func (w *world) program(name string, args ...string) string {
	w.Helper()
	text, err := w.try(name, args...)
	if err != nil {
		w.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, text)
	}
	return text
}

func (w *world) talosctl(node string, args ...string) string {
	w.Helper()
	return w.program("talosctl", append([]string{"--nodes", w.address(node)}, args...)...)
}

func (w *world) kubectl(args ...string) string {
	w.Helper()
	return w.program("kubectl", args...)
}

func (w *world) do(action, node string) {
	w.Helper()
	w.must(w.lab.Do(w.Context(), action, node))
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	w.must(wait.Until(w.Context(), 2*time.Minute, nil, func(context.Context) (string, error) {
		if holds() {
			return "", nil
		}
		return what, nil
	}))
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (w *world) ledgerIs(want lab.Ledger) {
	w.Helper()
	w.equal("the ledger", w.lab.Ledger(), want)
}

// since returns what has been added to one of the ledger's counts, for each node where any has.
func (w *world) since(before lab.Ledger, count func(lab.Record) int) map[string]int {
	added := map[string]int{}
	for name, record := range w.lab.Ledger().Machines {
		if n := count(record) - count(before.Machines[name]); n != 0 {
			added[name] = n
		}
	}
	return added
}

func boots(r lab.Record) int { return r.Boots }

func applies(r lab.Record) int { return r.Applies }

func kubeletRestarts(r lab.Record) int { return r.KubeletRestarts }

func (w *world) cordoned() string {
	w.Helper()
	return w.kubectl("get", "nodes", "-o", "jsonpath={.items[?(@.spec.unschedulable)].metadata.name}")
}

// isTidy checks that no cordon, lock or open operation is left, and that the plan is empty.
func (w *world) isTidy() {
	w.Helper()
	w.equal("the cordoned nodes", w.cordoned(), "")
	w.equal("the Lease", w.kubectl("-n", "kube-system", "get", "lease", "talward", "--ignore-not-found"), "")
	w.equal("the journal",
		w.kubectl("-n", "kube-system", "get", "configmap", "talward-journal", "--ignore-not-found", "-o", "jsonpath={.data}"), "")
	w.talward(0, "plan")
}

// isWhole checks with the real programs that etcd and Kubernetes have every node.
func (w *world) isWhole() {
	w.Helper()
	members := w.talosctl("cp1", "etcd", "members")
	w.equal("the voting members in\n"+members, strings.Count(members, " false"), w.controlPlanes)
	nodes := w.kubectl("get", "nodes")
	w.equal("the Ready nodes in\n"+nodes, strings.Count(nodes, " Ready "), w.controlPlanes+w.workers)
	w.equal("the bootstraps", w.lab.Ledger().Bootstraps, 1)
}
