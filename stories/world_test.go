package stories

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/testenv"
)

// cluster is a project folder and its machines. It lasts for a chain.
type cluster struct {
	// chain is the test that ends the machines.
	chain    *testing.T
	dir      string
	machines machines
	site     site
	file     clusterFile
	// markers are the signatures that the data disks came with, by node.
	markers map[string]string
}

// world is a cluster during one story.
type world struct {
	*testing.T
	*cluster
	// transcript takes talward's command lines and what they print.
	transcript io.Writer
}

func newCluster(t *testing.T, start provider, dir string, nodes []string) *cluster {
	// It will hold the cluster's secrets.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	c := &cluster{chain: t, dir: dir, machines: start(t, dir), markers: map[string]string{}}
	c.site = c.machines.site()
	c.file = clusterFile{
		Nodes: nodes, Talos: c.site.talos, Kubernetes: c.site.kubernetes, Installer: c.site.installer, Patches: c.site.patches,
	}
	return c
}

func (c *cluster) in(t *testing.T, story string) *world {
	log, err := os.Create(filepath.Join(c.dir, story+".log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	return &world{t, c, io.MultiWriter(log, t.Output())}
}

// begin makes the project, and waits for its blank machines.
func (w *world) begin() {
	w.write()
	w.run("talosctl", "gen", "secrets")
	for _, name := range []string{"talosconfig", "kubeconfig"} {
		testenv.WriteFiles(w, w.dir, map[string]string{name: w.run(*program, name)})
	}
	w.machines.plugIn(w.chain, w.dir, w.file.Nodes)
	for _, node := range w.file.Nodes {
		w.awaitMaintenance(node)
		if w.markers[node] = w.machines.signature(w, node, node+"-data"); w.markers[node] == "" {
			w.Fatalf("the data disk of %s has no marker", node)
		}
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if got != want {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) differs(what, got, before string) {
	w.Helper()
	if got == before {
		w.Fatalf("%s is still %q", what, got)
	}
}

// eventually waits until check has no complaint.
func (w *world) eventually(what string, check func() error) {
	w.Helper()
	w.must(wait.Until(w.Context(), w.site.timeout, nil, func(context.Context) (string, error) {
		if err := check(); err != nil {
			return fmt.Sprintf("%s (%v)", what, err), nil
		}
		return "", nil
	}))
}

// execute runs a program in the project's folder, where it reaches the machines.
func (w *world) execute(ctx context.Context, stdout, stderr io.Writer, name string, args ...string) (code int, err error) {
	command := exec.CommandContext(ctx, name, args...)
	command.Dir, command.Stdout, command.Stderr = w.dir, stdout, stderr
	// The machines are never behind the user's proxy.
	command.Env = append(command.Environ(), "TALOSCONFIG=talosconfig", "KUBECONFIG=kubeconfig", "HOME="+w.dir, "NO_PROXY=*", "no_proxy=*")
	if err := w.machines.start(command); err != nil {
		return -1, err
	}
	err = command.Wait()
	return command.ProcessState.ExitCode(), err
}

// try returns the standard output of a short command.
func (w *world) try(name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(w.Context(), 2*time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	if _, err := w.execute(ctx, &stdout, &stderr, name, args...); err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(stdout.String()), nil
}

func (w *world) run(name string, args ...string) string {
	w.Helper()
	text, err := w.try(name, args...)
	w.must(err)
	return text
}

func (w *world) kubectl(args ...string) string {
	w.Helper()
	return w.run("kubectl", args...)
}

// ask runs talosctl against a node, through no other.
func (w *world) ask(node string, args ...string) (string, error) {
	address := w.site.address(node)
	return w.try("talosctl", slices.Concat(args, []string{"--endpoints", address, "--nodes", address})...)
}

func (w *world) talosctl(node string, args ...string) string {
	w.Helper()
	text, err := w.ask(node, args...)
	w.must(err)
	return text
}

// talward runs the program, which must exit with the code, and returns all that it printed.
func (w *world) talward(want int, args ...string) string {
	w.Helper()
	if slices.Contains(args, "--yes") && !slices.Contains(args, "--timeout") {
		args = append(args, "--timeout", w.site.timeout.String())
	}
	fmt.Fprintf(w.transcript, "%s $ talward %s\n", time.Now().Format(time.TimeOnly), strings.Join(args, " "))
	// A command has several waits, each with that timeout.
	ctx, cancel := context.WithTimeout(w.Context(), 5*w.site.timeout)
	defer cancel()
	var text strings.Builder
	output := io.MultiWriter(&text, w.transcript)
	if code, err := w.execute(ctx, output, output, *program, args...); code != want {
		w.Fatalf("talward %s exited with %d, not %d: %v", strings.Join(args, " "), code, want, err)
	}
	return text.String()
}

func (w *world) says(output, text string) {
	w.Helper()
	if !strings.Contains(output, text) {
		w.Fatalf("%q is not in:\n%s", text, output)
	}
}
