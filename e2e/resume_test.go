package e2e

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/plan"
)

var changingCalls = []string{
	"ApplyConfiguration", "Bootstrap", "Reboot", "EtcdForfeitLeadership", "EtcdLeaveCluster", "EtcdRemoveMemberByID", "Reset",
}

// runInterrupted runs a command over and over until it succeeds. Each run gets
// a Ctrl-C at the first call that changes a machine and has not been
// interrupted at before: once ahead of the call, and once with it carried out.
func (w *world) runInterrupted(args ...string) (runs int) {
	w.Helper()
	var mu sync.Mutex
	seen := map[string]int{}
	defer w.lab.Intercept(nil)
	for runs = 1; runs < 100; runs++ {
		ctx, interrupt := context.WithCancel(w.Context())
		w.lab.Intercept(func(node, method string, call func() error) error {
			mu.Lock()
			seen[node+method]++
			count := seen[node+method]
			mu.Unlock()
			switch {
			case !slices.Contains(changingCalls, method) || count > 4 || count > 2 && method != "ApplyConfiguration":
				return call()
			case count%2 == 0:
				_ = call()
			}
			interrupt()
			return status.Error(codes.Unavailable, "the connection broke")
		})
		o := w.run(ctx, args...)
		interrupted := ctx.Err() != nil
		interrupt()
		if o.code == 0 {
			return runs
		}
		if !interrupted || o.code != cli.ExitFailure {
			w.Fatalf("run %d exited with %d:\n%s", runs, o.code, o)
		}
	}
	w.Fatal("the command never finishes")
	return runs
}

// otherWorkstation returns a cluster file in a folder that has no local journal.
func (w *world) otherWorkstation() string {
	dir := w.TempDir()
	for _, name := range []string{"cluster.yaml", "secrets.yaml"} {
		text, err := os.ReadFile(w.path(name))
		w.must(err)
		testenv.WriteFiles(w, dir, map[string]string{name: string(text)})
	}
	return dir + "/cluster.yaml"
}

func TestTheLockAndTheJournalSpanWorkstations(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 2})
	_, node := w.guardedPod()
	before := w.lab.Ledger()
	elsewhere := w.otherWorkstation()
	// start returns a real process that is stuck in the drain.
	start := func() *exec.Cmd {
		var progress syncBuffer
		command := exec.CommandContext(t.Context(), os.Args[0], "reboot", node, "--yes", "-f", w.path("cluster.yaml"))
		command.Env, command.Stderr = append(os.Environ(), asTalward+"=1"), &progress
		w.must(command.Start())
		w.eventually("the drain", func() bool { return strings.Contains(progress.String(), "keep-db") })
		return command
	}

	first := start()
	w.refused(finding.Locked, "reboot", "w1", "--yes")
	w.refused(finding.Locked, "reboot", "w1", "--yes", "-f", elsewhere).says("holds Lease kube-system/talward")
	w.talward(cli.ExitChanges, "plan", "-f", elsewhere).says("has been running `talward reboot "+node, "its reboot is under way")
	w.talward(0, "status", "-f", elsewhere).says("reboot running")

	// Another CI job has the same hostname and path, and a cached copy of .talward/.
	w.must(os.Rename(w.path(".talward"), w.path("job1")))
	w.must(os.CopyFS(w.path(".talward"), os.DirFS(w.path("job1"))))
	w.refused(finding.Locked, "reboot", "w1", "--yes").says("holds Lease kube-system/talward")
	w.must(os.RemoveAll(w.path(".talward")))
	w.must(os.Rename(w.path("job1"), w.path(".talward")))

	// After kill -9 the Lease keeps others out, and this workstation resumes at once.
	w.must(first.Process.Kill())
	_ = first.Wait()
	w.refused(finding.Locked, "reboot", "w1", "--yes", "-f", elsewhere)
	second := start()

	w.must(second.Process.Signal(syscall.SIGINT))
	_ = second.Wait()
	w.equal("the exit code after Ctrl-C", second.ProcessState.ExitCode(), cli.ExitFailure)
	w.equal("the cordoned nodes", w.cordoned(), node)
	w.talward(cli.ExitChanges, "plan", "-f", elsewhere).says("operation-open")

	// Another workstation takes over once the Lease of a run that died has expired.
	third := start()
	w.must(third.Process.Kill())
	_ = third.Wait()
	w.kubectl("delete", "pdb", "keep-db")
	lockedOut := w.refused(finding.Locked, "reboot", node, "--yes", "-f", elsewhere).String()
	left, err := time.ParseDuration(leaseExpiry.FindStringSubmatch(lockedOut)[1])
	w.must(err)
	w.equal("whether the Lease expires within its duration", left <= journal.LeaseDuration, true)
	wait.Sleep(t.Context(), left+time.Second)
	w.talward(0, "reboot", node, "--yes", "-f", elsewhere)
	w.equal("the reboots", w.since(before, boots), map[string]int{node: 1})
	w.isTidy()

	// Once finished, the same command is a new operation.
	w.talward(0, "reboot", node, "--yes")
	w.equal("the reboots", w.since(before, boots), map[string]int{node: 2})
	w.knowsAnInterruptedTry()

	// An OK with no reboot behind it is not taken for one.
	w.lab.Intercept(func(_, method string, call func() error) error {
		if method == "Reboot" {
			return nil
		}
		return call()
	})
	w.talward(cli.ExitFailure, "reboot", "w1", "--yes", "--timeout", "5s").says("the machine to go down")
}

func (w *world) knowsAnInterruptedTry() {
	w.replace("w1: {", "w1: {patches: [{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0}], ")
	ctx, interrupt := context.WithCancel(w.Context())
	var sent atomic.Int32
	w.lab.Intercept(func(_, method string, call func() error) error {
		if method == "ApplyConfiguration" && sent.Add(1) == 1 {
			defer interrupt()
		}
		return call()
	})
	w.equal("the exit code", w.run(ctx, "apply", "--yes").code, cli.ExitFailure)
	// The node has booted from STATE, so it shows no saved config to compare with.
	w.equal("what is pending", w.plan(cli.ExitChanges).Node("w1").Pending, plan.PendingTry)
	w.talward(0, "apply", "--yes", "--timeout", "20s")
	w.equal("the configs sent", sent.Load(), int32(2))
	w.talward(0, "reboot", "w1", "--yes")
	w.isTidy()
}
