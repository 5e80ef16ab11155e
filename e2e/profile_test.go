package e2e

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/controller/agent"
	"github.com/talward/talward/internal/lab"
)

// profiled is a cluster with the chart, and an agent on each worker.
type profiled struct {
	*world
	admin  client.Client
	agents map[string]*rest.Config
}

const sixGi = "hugePages: [{size: 2Mi, total: 6Gi}]"

func TestNodeProfiles(t *testing.T) {
	late := lab.Hardware{Timings: lab.Timings{Controllers: time.Second}}
	w := &profiled{world: newCluster(t, shape{controlPlanes: 1, workers: 3,
		machines: lab.Machines{Machines: map[string]lab.Hardware{"w2": late}}})}
	w.installChart("agent.interval=300ms")
	admin, err := clientcmd.BuildConfigFromFlags("", w.path("kubeconfig"))
	w.must(err)
	w.admin = w.clientFor(admin)
	stop := w.startController()
	w.startAgents("w1", "w2", "w3")

	w.preprovisioned()
	w.leastPrivilege()

	before := w.lab.Ledger()
	w.create(`{apiVersion: v1, kind: Pod, metadata: {name: spdk}, spec: {nodeSelector: {profile.talward.dev/managed: "true"},
  containers: [{name: a, image: a, resources: {limits: {hugepages-2Mi: 3Gi, memory: 1Gi}}}]}}`)
	w.profile("managed", "w2", "mode: mAnAgEd, "+sixGi)
	w.contains(w.finds("managed", finding.TalosAccess).Fix, "kubernetesTalosAPIAccess", "talos.enabled=true")
	w.ledgerIs(before)
	w.equal("the pod", w.podPhase(), corev1.PodPending)

	stop()
	tooEarly, _ := w.try("helm", w.helmArgs("talos.enabled=true")...)
	w.contains(tooEarly, "Talos grants pods no access yet", `allowedKubernetesNamespaces: ["talward"]`)
	w.allowTalosAccess()
	w.installChart("agent.interval=300ms", "talos.enabled=true")
	before = w.lab.Ledger()
	stop = w.startController()
	w.meets("managed")
	w.equal("the kubelet's restarts", w.since(before, kubeletRestarts), map[string]int{"w2": 1})
	w.equal("the applies", w.since(before, applies), map[string]int{"w2": 1})
	w.eventually("the pod to run", func() bool { return w.podPhase() == corev1.PodRunning })
	w.kubectl("delete", "pod", "spdk")

	w.rotateSecret()
	// The pool is larger than this asks for.
	w.profile("managed", "w2", `mode: Managed, reservedCPUs: "0-1", hugePages: [{size: 2Mi, total: 2Gi}]`)
	w.meets("managed")
	pinned := w.lab.Ledger()
	w.profile("managed", "w2", `mode: Managed, reservedCPUs: "0-3", `+sixGi)
	w.eventually("the way through the policy none", func() bool { return w.since(pinned, applies)["w2"] > 0 })
	stop()
	w.startController()
	w.meets("managed")
	w.equal("the kubelet's restarts", w.since(pinned, kubeletRestarts), map[string]int{"w2": 2})
	w.equal("the cordoned nodes", w.cordoned(), "")
	w.equal("the journal", w.kubectl("-n", "kube-system", "get", "configmap", "talward-journal", "-o", "jsonpath={.data}"), "")

	w.planKeepsProfile()
	w.fragmented()
	w.equal("the reboots", w.since(before, boots), map[string]int{})

	w.contains(w.fetch("8080/metrics"), `talward_profile_nodes{profile="managed",state="met"} 1`,
		`talward_profile_changes_total{outcome="failed",profile="short"}`)
	w.equal("the probes", w.fetch("8081/healthz")+w.fetch("8081/readyz"), "okok")
	w.profile("verified", "w3", sixGi)
	w.kubectl("delete", "nodeprofile", "managed")
	w.eventually("the marks to go", func() bool {
		return !strings.Contains(w.kubectl("get", "nodes", "--show-labels"), v1alpha1.ProfileLabelPrefix)
	})
}

// preprovisioned does word for word what the status asks, and nothing else.
func (w *profiled) preprovisioned() {
	before := w.lab.Ledger()
	w.profile("verified", "w1", "mode: manage, "+sixGi)
	short := w.finds("verified", finding.ProfileUnmet)
	w.contains(short.Message, "NUMA node 0 has 0 of the 1536 2Mi pages requested", "NUMA node 1 has 0 of the 1536")
	w.contains(w.finds("verified", finding.InvalidValue).Message, "acts as Preprovisioned")
	w.eventually("an Event with the patch", func() bool {
		messages := w.kubectl("get", "events", "--field-selector", "involvedObject.name=verified", "-o", "jsonpath={.items[*].message}")
		return strings.Contains(messages, short.Fix)
	})
	w.ledgerIs(before)
	w.program("sh", "-ec", short.Fix)
	w.program("sh", "-ec", w.finds("verified", finding.Unadvertised).Fix)
	w.kubectl("wait", "nodeprofile/verified", "--for=condition=Ready", "--timeout=2m")
	w.equal("the marked nodes", w.kubectl("get", "nodes", "-l", "profile.talward.dev/verified=true", "-o", "name"), "node/w1\n")
	w.equal("the columns", strings.Fields(w.kubectl("get", "nodeprofiles", "--no-headers"))[:6],
		[]string{"verified", "Preprovisioned", "1", "1", "True", "Met"})
	w.refused(finding.ProfileUndone, "plan", "w1").says("NodeProfile verified", "{size: 2Mi, count: 1536, numaNodes: [0, 1]}")

	// The lab's kubelet would crash on its checkpoint at the second set.
	for _, cpus := range []string{"0-1", "0-3"} {
		w.profile("verified", "w1", fmt.Sprintf("reservedCPUs: %q, %s", cpus, sixGi))
		w.program("sh", "-ec", w.finds("verified", finding.ProfileUnmet).Fix)
		w.meets("verified")
	}
	w.equal("the kubelet's restarts", w.since(before, kubeletRestarts), map[string]int{"w1": 4})
	w.equal("the reboots", w.since(before, boots), map[string]int{})
	w.equal("the cordoned nodes", w.cordoned(), "")
}

// leastPrivilege checks the guards of the default install, with dry runs.
func (w *profiled) leastPrivilege() {
	patch := func(as *rest.Config, object client.Object, text string) string {
		return fmt.Sprint(w.clientFor(as).Patch(w.Context(), object, client.RawPatch(types.MergePatchType, []byte(text)), client.DryRunAll))
	}
	report := func(name string) client.Object {
		return &v1alpha1.NodeReport{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}}
	const boot, role = `{"status": {"bootID": "x"}}`, `{"metadata": {"labels": {"role": "x"}}}`
	w.equal("an agent's own report", patch(w.agents["w1"], report("w1"), boot), "<nil>")
	w.contains(patch(w.agents["w1"], report("w2"), boot), "only the report of its own node")
	w.contains(patch(w.agents["w1"], node, role), "forbidden")
	controller := w.asServiceAccount("talward-controller")
	w.contains(patch(controller, node, role), "only the labels under")
	w.contains(patch(controller, node, `{"spec": {"unschedulable": true}}`), "only the labels under")
}

// rotateSecret has Talos issue another certificate, with a spell of none between.
func (w *profiled) rotateSecret() {
	roles := func(list string) {
		w.kubectl("-n", "talward", "patch", "serviceaccounts.talos.dev", "talward-controller-talos", "--type=merge",
			"-p", `{"spec": {"roles": `+list+`}}`)
	}
	roles(`["os:reader"]`)
	w.eventually("Talos to refuse the role", func() bool {
		return strings.Contains(w.kubectl("-n", "talward", "get", "serviceaccounts.talos.dev", "-o", "yaml"), "Roles not allowed")
	})
	w.kubectl("-n", "talward", "delete", "secret", "talward-controller-talos")
	w.profile("managed", "w2", `mode: Managed, reservedCPUs: "0-1"`)
	w.contains(w.finds("managed", finding.TalosAccess).Message, "talward/talward-controller-talos", "does not exist")
	roles(`["os:admin"]`)
}

func (w *profiled) planKeepsProfile() {
	p := w.plan(3, "w2")
	i := slices.IndexFunc(p.Findings, func(f finding.Finding) bool { return f.Code == finding.ProfileUndone })
	if i < 0 {
		w.Fatalf("the plan would undo the profile: %v", p.Findings)
	}
	_, lines, _ := strings.Cut(p.Findings[i].Fix, "\n")
	const indent = "\n        "
	w.replace("w2: {address: "+w.address("w2")+"}", "w2:"+indent+"address: "+w.address("w2")+indent+strings.ReplaceAll(lines, "\n", indent))
	w.talward(0, "plan", "w2")
}

func (w *profiled) fragmented() {
	w.do("fragment-memory", "w3")
	before := w.lab.Ledger()
	w.profile("short", "w3", "mode: Managed, "+sixGi)
	w.eventually("both NUMA nodes to be reported", func() bool {
		return strings.Contains(w.kubectl("get", "events", "--field-selector", "reason=hugepages-short"),
			"NUMA node 1 has 1024 of the 1536 2Mi pages requested")
	})
	short := w.finds("short", finding.HugePagesShort)
	w.contains(short.Message+short.Fix, "NUMA node 0 has 1024 of the 1536 2Mi pages requested", "fragmented", "talward reboot w3")
	w.equal("the kubelet's restarts", w.since(before, kubeletRestarts), map[string]int{})
}

// startAgents runs each with the token of its node's pod.
func (w *profiled) startAgents(nodes ...string) {
	w.agents = map[string]*rest.Config{}
	for _, node := range nodes {
		var pods corev1.PodList
		w.eventually("the agent's pod on "+node, func() bool {
			err := w.admin.List(w.Context(), &pods,
				client.MatchingFields{"spec.nodeName": node}, client.MatchingLabels{"app.kubernetes.io/name": "talward-agent"})
			return err == nil && len(pods.Items) > 0
		})
		var options agent.Options
		flags := pflag.NewFlagSet("agent", pflag.ContinueOnError)
		options.Bind(flags)
		w.must(flags.Parse(pods.Items[0].Spec.Containers[0].Args))
		options.Node, options.KubeletHost, options.ProbeAddress = node, w.address(node), "0"
		w.agents[node] = w.asServiceAccount("talward-agent", "--bound-object-kind=Pod", "--bound-object-name="+pods.Items[0].Name)
		reporter, err := agent.New(w.agents[node], options)
		w.must(err)
		reporter.Sys, _ = fs.Sub(w.lab.Files(node), "sys")
		reporter.Proc, _ = fs.Sub(w.lab.Files(node), "proc")
		w.keepRunning("the agent of "+node, func(ctx context.Context, log logr.Logger) error { return reporter.Run(ctx, log) })
	}
}

func (w *profiled) clientFor(config *rest.Config) client.Client {
	scheme := runtime.NewScheme()
	w.must(corev1.AddToScheme(scheme))
	w.must(v1alpha1.AddToScheme(scheme))
	config.QPS = -1
	c, err := client.New(config, client.Options{Scheme: scheme})
	w.must(err)
	return c
}

func (w *profiled) profile(name, node, lines string) {
	w.Helper()
	w.create(fmt.Sprintf("{apiVersion: talward.dev/v1alpha1, kind: NodeProfile, metadata: {name: %s}, "+
		"spec: {nodeSelector: {matchLabels: {kubernetes.io/hostname: %s}}, %s}}", name, node, lines))
}

// awaitStatus waits for a status that is about the profile as it is now.
func (w *profiled) awaitStatus(name, what string, holds func(v1alpha1.NodeProfileStatus) bool) {
	w.Helper()
	w.must(wait.Until(w.Context(), 2*time.Minute, nil, func(ctx context.Context) (string, error) {
		var p v1alpha1.NodeProfile
		err := w.admin.Get(ctx, client.ObjectKey{Name: name}, &p)
		if err != nil || p.Status.ObservedGeneration != p.Generation || !holds(p.Status) {
			return fmt.Sprintf("%s in the status of %s (%v): %+v", what, name, err, p.Status), nil
		}
		return "", nil
	}))
}

func (w *profiled) finds(name string, code finding.Code) (found v1alpha1.Finding) {
	w.Helper()
	w.awaitStatus(name, string(code), func(status v1alpha1.NodeProfileStatus) bool {
		return slices.ContainsFunc(status.Findings, func(f v1alpha1.Finding) bool {
			found = f
			return f.Code == string(code)
		})
	})
	return found
}

func (w *profiled) meets(name string) {
	w.Helper()
	w.awaitStatus(name, "Ready", func(status v1alpha1.NodeProfileStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ProfileReady)
	})
}

func (w *profiled) podPhase() corev1.PodPhase {
	var pod corev1.Pod
	w.must(w.admin.Get(w.Context(), client.ObjectKey{Namespace: "default", Name: "spdk"}, &pod))
	return pod.Status.Phase
}

func (w *profiled) contains(text string, parts ...string) {
	w.Helper()
	output{w: w.world, stdout: text}.says(parts...)
}

// fetch asks the server of the controller or the provider under test.
func (w *world) fetch(portAndPath string) string {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "http://"+w.subnet+"5:"+portAndPath, nil)
	w.must(err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	w.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	w.must(err)
	return string(text)
}
