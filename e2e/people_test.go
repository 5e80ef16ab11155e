package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab/testenv"
)

func TestWhatOtherPeopleDoMeanwhileStopsAWipe(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	_, node := w.guardedPod()
	before := w.lab.Ledger()
	stopped := func(at string, act func(), command string) output {
		w.Helper()
		o := w.meddled(cli.ExitRefused, at, act, command, node, "--yes", "--verbose")
		w.ledgerIs(before)
		return o
	}
	uncordon := func() { w.kubectl("uncordon", node) }

	t.Log("the Lease expires, and another run has come and gone")
	stopped("keep-db", func() {
		w.kubectl("-n", "kube-system", "delete", "lease", "talward")
		// A run takes the word of a renewal for a second, and the Lease really lasts thirty.
		wait.Sleep(w.Context(), time.Second)
		w.talward(0, "apply", "--yes", "-f", w.otherWorkstation())
	}, "repair").says("error[locked]")
	w.talward(0, "apply", "--yes")
	w.isTidy()

	t.Log("the cordon is lifted during the drain, and after it (execute.staysDrained)")
	stopped("keep-db", uncordon, "repair").says("error[config-changed]", "someone has uncordoned")
	w.kubectl("delete", "pdb", "keep-db")
	stopped("step reboot", uncordon, "reboot").says("someone has uncordoned")
	stopped("step wipe", func() {
		uncordon()
		w.eventually("the pod to come back", func() bool { return w.kubectl("get", "pods", "-o", "jsonpath={.items[*].spec.nodeName}") == node })
		w.kubectl("cordon", node)
	}, "remove").says("now runs pod default/db-")
	uncordon()

	t.Log("the journal entry is taken away")
	stopped("step wipe", func() {
		w.kubectl("-n", "kube-system", "patch", "configmap", "talward-journal", "--type", "merge", "-p", `{"data":null}`)
	}, "repair").says("error[locked]", "someone else has changed the journal entry")
	w.talward(0, "apply", "--yes")
	w.isTidy()

	t.Log("the journal is full (execute.share)")
	testenv.WriteFiles(w, w.dir, map[string]string{
		"full.json": fmt.Sprintf(`{"data":{"old":"{\"node\":\"%s\"}"}}`, strings.Repeat("x", 1<<20-64)),
	})
	w.kubectl("-n", "kube-system", "patch", "configmap", "talward-journal", "--type", "merge", "--patch-file", "full.json")
	w.refused(finding.JournalLocal, "repair", node, "--yes")
	w.ledgerIs(before)
	w.equal("the cordoned nodes", w.cordoned(), "")
	w.kubectl("-n", "kube-system", "patch", "configmap", "talward-journal", "--type", "merge", "-p", `{"data":null}`)

	t.Log("a run is killed in its hook")
	w.top = `hooks: {beforeDisrupt: [sh, -c, 'exec 3>alive; echo up >&3; exec sleep 600']}`
	w.write()
	w.must(syscall.Mkfifo(w.path("alive"), 0o600))
	killed := exec.CommandContext(t.Context(), os.Args[0], "reboot", node, "--yes", "-f", w.path("cluster.yaml"))
	killed.Env = append(os.Environ(), asTalward+"=1")
	w.must(killed.Start())
	alive, err := os.Open(w.path("alive"))
	w.must(err)
	defer alive.Close()
	w.must(errors.Join(killed.Process.Kill(), alive.SetReadDeadline(time.Now().Add(time.Minute))))
	_ = killed.Wait()
	// The pipe ends with the last process of the hook.
	_, err = io.ReadAll(alive)
	w.must(err)
	w.talward(0, "apply", "--yes")
	w.ledgerIs(before)
	w.isTidy()

	t.Log("the machine dies, and another gets its address (execute.hookAddress)")
	w.top = `hooks: {afterRemove: [sh, -c, 'printf "[%s]" "$TALWARD_ADDRESS" >destroyed']}`
	w.write()
	w.do("swap-machine", node)
	w.talward(0, "remove", node, "--yes", "--accept", "node-unreachable").says("empty TALWARD_ADDRESS")
	destroyed, err := os.ReadFile(w.path("destroyed"))
	w.must(err)
	w.equal("the address that the hook got", string(destroyed), "[]")
}
