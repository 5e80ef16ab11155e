package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
)

// rig is a world of three control planes in which talward runs as processes that can
// be crashed, from two workstations.
type rig struct {
	*world
	nodes []string
	// stations holds each workstation's cluster file.
	stations   [2]string
	kubernetes kubernetes.Interface

	// The cluster file is made from these.
	settings          map[string]*settings
	kubernetesVersion version.Version
	// hookLog is where the hooks write, if there are any.
	hookLog string
	// quorumLosses counts those that the test has caused, and restores the restores that it has asked for.
	quorumLosses, restores int
	// manifests counts the edits of the inline manifest.
	manifests int

	mu sync.Mutex
	// running holds the processes that are alive. Writes are taken for the first one's.
	running []*process
	// onCall hears of each Talos call that changes something.
	onCall func(node, method string)
}

// settings are a node's entry in the cluster file. Raising a count makes a change of one kind.
type settings struct {
	talos version.Version
	// env takes a reboot, sysctl nothing, maxPods a restart of the kubelet, and metric a try.
	env, sysctl, maxPods, metric int
	// password takes a reboot that Talos does not insist on.
	password int
	// tuning takes a drain for other reserved CPUs and more huge pages, and kernelArg another image.
	tuning, kernelArg int
	tainted, renamed  bool
}

func quickMachine(talos string) lab.Hardware {
	const ms = time.Millisecond
	return lab.Hardware{Talos: talos, Timings: lab.Timings{Boot: 300 * ms, Install: 300 * ms, Shutdown: 200 * ms, Controllers: 100 * ms}}
}

func newRig(t *testing.T, talos string, workers int) *rig {
	t.Helper()
	return rigOf(startWorld(t, shape{controlPlanes: 3, workers: workers, machines: lab.Machines{Defaults: quickMachine(talos)}}), talos)
}

func rigOf(w *world, talos string) *rig {
	w.Helper()
	r := &rig{
		world: w, stations: [2]string{w.path("cluster.yaml"), w.otherWorkstation()},
		settings: map[string]*settings{}, onCall: func(string, string) {},
	}
	release, err := version.Parse(talos)
	w.must(err)
	r.kubernetesVersion, err = version.Parse("v1.34.3")
	w.must(err)
	// Every round of an upgrade takes the next patch, so a rig needs more than were ever published.
	for _, minor := range []version.Minor{release.Minor, r.kubernetesVersion.Minor} {
		w.lab.Release(version.Version{Minor: minor, Patch: 999})
	}
	for name := range w.lab.Ledger().Machines {
		r.nodes, r.settings[name] = append(r.nodes, name), &settings{talos: release}
	}
	slices.Sort(r.nodes)
	r.save()

	config, err := clientcmd.BuildConfigFromFlags("", w.path("kubeconfig"))
	w.must(err)
	config.QPS, config.Timeout, config.UserAgent = -1, 20*time.Second, "rig"
	r.kubernetes = kubernetes.NewForConfigOrDie(config)
	w.lab.Intercept(r.interceptTalos)
	w.must(w.lab.InterceptKubernetes(r.interceptKubernetes))
	return r
}

// save writes the cluster file of both workstations.
func (r *rig) save() {
	r.write()
	r.replace("version: v1.34.3", "version: "+r.kubernetesVersion.String())
	for name, s := range r.settings {
		r.replace(" "+name+": {", " "+name+": {"+r.entry(name, s))
	}
	text, err := os.ReadFile(r.stations[0])
	r.must(err)
	testenv.WriteFiles(r, filepath.Dir(r.stations[1]), map[string]string{"cluster.yaml": string(text)})
}

// entry returns the fields that a node has beside its address.
func (r *rig) entry(name string, s *settings) string {
	text := fmt.Sprintf("talos: {version: %s}, ", s.talos)
	network := fmt.Sprintf("{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0, routeMetric: %d}", 1024+s.metric)
	if r.wired != nil {
		text += fmt.Sprintf("install: {address: %s}, ", stagingLease(r.subnet, name))
		network = rackPatch
	}
	if s.renamed {
		network += ", {apiVersion: v1alpha1, kind: HostnameConfig, hostname: renamed}"
	}
	if s.password > 0 {
		network += fmt.Sprintf(", {apiVersion: v1alpha1, kind: RegistryAuthConfig, name: example.com, "+
			"username: me, password: password-%d}", s.password)
	}
	if s.tainted {
		text += `taints: ["soak:PreferNoSchedule"], `
	}
	if s.tuning > 0 {
		text += fmt.Sprintf(`tuning: {reservedCPUs: "0-%d", hugePages: [{size: 2Mi, total: %dGi}]}, `, 1+s.tuning%2*2, s.tuning)
	}
	if s.kernelArg > 0 {
		text += fmt.Sprintf("image: {factoryURL: %q, kernelArgs: [round=%d]}, ", r.lab.FactoryURL(), s.kernelArg)
	}
	return text + fmt.Sprintf(`patches: [{machine: {env: {ROUND: "%d"}, sysctls: {vm.swappiness: "%d"}, `+
		`kubelet: {extraConfig: {maxPods: %d}}}}, %s], `,
		s.env, s.sysctl%100, 110+s.maxPods, network)
}

// reads matches the Talos calls that change nothing. Any other is a write, so that a new call is swept too.
var reads = regexp.MustCompile(`^(Get|Version|Hostname|Memory|Mounts|Time|.*List|.*Status)$`)

func (r *rig) interceptTalos(node, method string, call func() error) error {
	if reads.MatchString(method) {
		return call()
	}
	return r.atWrite(method, func() error {
		if method == "Reboot" || method == "Reset" || method == "Upgrade" {
			r.checkCordon(node, method)
			r.checkHooked(node, method)
		}
		r.onCall(node, method)
		return call()
	})
}

var beforeResource = regexp.MustCompile(`^/(api|apis/[^/]+)/[^/]+/(namespaces/[^/]+/)?`)

func (r *rig) interceptKubernetes(request *http.Request, call func() error) error {
	if agent := request.UserAgent(); agent == "rig" || strings.HasPrefix(agent, "kubectl") {
		return call()
	}
	resource, _, _ := strings.Cut(beforeResource.ReplaceAllString(request.URL.Path, ""), "/")
	return r.atWrite(request.Method+" "+resource, call)
}

func (r *rig) atWrite(write string, call func() error) error {
	if running := r.alive(); len(running) > 0 {
		return running[0].atWrite(write, call)
	}
	return call()
}

func (r *rig) alive() []*process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.running)
}

// checkCordon holds for every call that takes a node down.
func (r *rig) checkCordon(name, method string) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if node, err := r.kubernetes.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); err == nil && !node.Spec.Unschedulable {
		r.Errorf("%s got %s while it was not cordoned", name, method)
	}
}

// launch runs a changing command from a workstation, until it ends or judge crashes it.
// It may be called from any goroutine.
func (r *rig) launch(station int, judge func(point) fate, args ...string) *process {
	p := &process{args: append(slices.Clone(args), "--yes", "-f", r.stations[station]), judge: judge}
	r.mu.Lock()
	follow, err := p.start(r.world)
	if err != nil {
		r.mu.Unlock()
		r.Errorf("starting talward: %v", err)
		return p
	}
	r.running = append(r.running, p)
	r.mu.Unlock()
	follow()
	r.mu.Lock()
	r.running = slices.DeleteFunc(r.running, func(other *process) bool { return other == p })
	r.mu.Unlock()
	shown := func(secret string) bool { return strings.Contains(p.String(), secret) }
	if strings.Contains(p.stderr, "goroutine ") || slices.ContainsFunc(r.secrets, shown) {
		r.Errorf("talward %v panicked, or printed a secret:\n%s", args, p.output)
	}
	return p
}

func unharmed(point) fate { return goOn }

// localJournal returns what a workstation has on its disk.
func (r *rig) localJournal(station int) map[string]journal.Entry {
	local, err := journal.Load(r.Context(), journal.Dir(r.stations[station], r.bundle.Cluster.ID), nil, false)
	r.must(err)
	return local.Entries()
}

// object is what the checks read of Nodes, Leases, ConfigMaps and DaemonSets.
type object struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Data     map[string]string
	Spec     struct {
		corev1.NodeSpec
		Template corev1.PodTemplateSpec
	}
	Status struct {
		Conditions []corev1.NodeCondition
		NodeInfo   corev1.NodeSystemInfo
	}
}

// isConverged checks with the ledger and the real programs that the cluster is as the file says, and that nothing is left over.
func (r *rig) isConverged() {
	r.Helper()
	ledger := r.lab.Ledger()
	r.equal("quorumLost and the bootstraps", []int{ledger.QuorumLost, ledger.Bootstraps}, []int{r.quorumLosses, 1 + r.restores})
	r.equal("the moments of unsupported versions", ledger.Kubernetes.Violations, []string{})
	r.cephIsAtRest()
	members := r.talosctl("cp1", "etcd", "members")
	r.equal("the members and the voters in\n"+members, []int{strings.Count(members, "\n") - 1, strings.Count(members, " false")}, []int{3, 3})

	var list struct{ Items []object }
	r.must(json.Unmarshal([]byte(r.kubectl("-n", journal.Namespace, "get", "nodes,leases,configmaps,daemonsets", "-o", "json")), &list))
	var nodes []string
	for _, o := range list.Items {
		switch name := o.Metadata.Name; {
		case o.Kind == "Node":
			nodes = append(nodes, name)
			r.nodeIsConverged(o, ledger.Machines[name])
		case o.Kind == "Lease" && name == journal.LeaseName:
			r.Fatal("the Lease is left")
		case o.Kind == "ConfigMap" && name == journal.ConfigMapName && len(o.Data) > 0:
			r.Fatalf("the journal still has %v", o.Data)
		case o.Kind == "DaemonSet" && name == "kube-proxy":
			r.equal("kube-proxy's image", o.Spec.Template.Spec.Containers[0].Image, "registry.k8s.io/kube-proxy:"+r.kubernetesVersion.String())
		}
	}
	r.equal("the Nodes", nodes, r.nodes)
	// A config that is staged or tried is work for the plan.
	for _, file := range r.stations {
		r.talward(0, "plan", "-f", file, "--timeout", "30s")
	}
}

// isGone checks that a node has no Node, no etcd member and no config.
func (r *rig) isGone(node string) {
	r.Helper()
	other := "cp1"
	if node == other {
		other = "cp2"
	}
	r.equal("the Node "+node, r.kubectl("get", "node", node, "--ignore-not-found"), "")
	r.equal("whether "+node+" is a member", strings.Contains(r.talosctl(other, "etcd", "members"), r.address(node)+":"), false)
	r.has(r.talosctl(node, "get", "machinestatus", "--insecure"), "maintenance")
}

func (r *rig) nodeIsConverged(node object, record lab.Record) {
	r.Helper()
	type state struct {
		ready, cordoned, tainted bool
		talos, kubelet, disk     string
		destroyed                int
	}
	name := node.Metadata.Name
	r.equal(name, state{
		ready: slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}),
		cordoned: node.Spec.Unschedulable, tainted: slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "soak" }),
		talos: record.Talos, kubelet: node.Status.NodeInfo.KubeletVersion, disk: record.EphemeralOn, destroyed: len(record.Destroyed),
	}, state{
		ready: true, tainted: r.settings[name].tainted,
		talos: r.settings[name].talos.String(), kubelet: r.kubernetesVersion.String(), disk: name + "-system",
	})
}
