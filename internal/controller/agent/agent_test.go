package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/controller/agent"
	"github.com/talward/talward/internal/lab/testenv"
)

// newAgent has the given kubelet and API server, and the file systems below root.
func newAgent(t *testing.T, root string, kubelet, api http.HandlerFunc) *agent.Agent {
	t.Helper()
	kubeletServer, apiServer := httptest.NewTLSServer(kubelet), httptest.NewServer(api)
	t.Cleanup(kubeletServer.Close)
	t.Cleanup(apiServer.Close)
	address := kubeletServer.Listener.Addr().(*net.TCPAddr)
	a, err := agent.New(&rest.Config{Host: apiServer.URL, BearerToken: "the-token"}, agent.Options{
		Node: "w1", KubeletHost: address.IP.String(), KubeletPort: address.Port,
		Sysfs: filepath.Join(root, "sys"), Procfs: filepath.Join(root, "proc"),
		Interval: time.Millisecond, Heartbeat: 10 * time.Minute, ProbeAddress: "0",
	})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestThisMachinesOwnSysfs(t *testing.T) {
	const pattern = "/sys/devices/system/node/node[0-9]*"
	folders, _ := filepath.Glob(pattern)
	if len(folders) == 0 {
		t.Skip("this kernel shows no NUMA nodes")
	}
	report, err := newAgent(t, "/", http.NotFound, http.NotFound).Look(t.Context())
	if err != nil || report.HostProblem != "" || len(report.NUMANodes) != len(folders) || len(report.BootID) != 36 {
		t.Fatalf("got %+v (%v) for %v", report, err, folders)
	}
	var memory int64
	for _, node := range report.NUMANodes {
		memory += node.MemoryBytes
		for size, kB := range map[string]int{"2Mi": 2048, "1Gi": 1048576} {
			text, err := os.ReadFile(fmt.Sprintf("/sys/devices/system/node/node%d/hugepages/hugepages-%dkB/nr_hugepages", node.ID, kB))
			count, offered := node.HugePages[size]
			if offered != (err == nil) || offered && strconv.FormatInt(count, 10) != strings.TrimSpace(string(text)) {
				t.Errorf("NUMA node %d has %v, and the kernel %q of %s (%v)", node.ID, node.HugePages, text, size, err)
			}
		}
	}
	if memory < 256<<20 || report.NUMANodes[0].CPUs == "" {
		t.Errorf("got %+v", report.NUMANodes)
	}
}

func bare(t *testing.T) string {
	root := t.TempDir()
	testenv.WriteFiles(t, root, map[string]string{"proc/sys/kernel/random/boot_id": "boot\n"})
	return root
}

func TestWhatCannotBeReadIsReported(t *testing.T) {
	for status, forbids := range map[int]bool{
		http.StatusForbidden: true, http.StatusUnauthorized: true, http.StatusInternalServerError: false, http.StatusOK: false,
	} {
		refusing := func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", status) }
		report, err := newAgent(t, bare(t), refusing, http.NotFound).Look(t.Context())
		if err != nil || report.HostProblem == "" || report.Kubelet != nil || report.KubeletProblem == "" || report.KubeletForbids != forbids {
			t.Errorf("HTTP %d: got %+v (%v)", status, report, err)
		}
	}
	if _, err := newAgent(t, t.TempDir(), http.NotFound, http.NotFound).Look(t.Context()); err == nil {
		t.Error("a report is made without a boot's id")
	}
}

func TestOnlyAChangeOrAFailureLeadsToAnotherWrite(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var looks atomic.Int32
	written := make(chan string, 100)
	a := newAgent(t, bare(t), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/configz" || r.Header.Get("Authorization") != "Bearer the-token" {
			t.Errorf("the kubelet got %s with %v", r.URL, r.Header)
		}
		policy := "none"
		if n := looks.Add(1); n > 8 {
			stop()
		} else if n > 4 {
			policy = "static"
		}
		_, _ = fmt.Fprintf(w, `{"kubeletconfig": {"cpuManagerPolicy": %q, "maxPods": 110}}`, policy)
	}, func(w http.ResponseWriter, r *http.Request) {
		var report v1alpha1.NodeReport
		err := json.NewDecoder(r.Body).Decode(&report)
		if err != nil || report.Status.Kubelet == nil || !strings.HasSuffix(r.URL.Path, "/nodereports/w1") {
			t.Errorf("%s got %+v (%v)", r.URL, report, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if written <- report.Status.Kubelet.CPUManagerPolicy; len(written) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_ = json.NewEncoder(w).Encode(report)
	})
	if err := a.Run(ctx, logr.Discard()); err != nil {
		t.Fatal(err)
	}
	var got []string
	for len(written) > 0 {
		got = append(got, <-written)
	}
	if strings.Join(got, " ") != "none none static" {
		t.Errorf("the writes were %v", got)
	}
}
