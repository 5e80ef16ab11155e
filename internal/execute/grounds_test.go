package execute

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	k8stesting "k8s.io/client-go/testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

// bench is the repair of w1 on a fake Kubernetes, for a test with a fake clock.
type bench struct {
	*testing.T
	*fake.Clientset
	o *operation
	// broken holds the error for requests such as "get leases".
	broken chan map[string]error
}

func newBench(t *testing.T) (*bench, context.Context) {
	t.Helper()
	b := &bench{T: t, broken: make(chan map[string]error, 1), Clientset: fake.NewSimpleClientset(
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w2"}},
		&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: "w1"}},
	)}
	b.broken <- map[string]error{}
	b.PrependReactor("*", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		broken := <-b.broken
		defer func() { b.broken <- broken }()
		err := broken[action.GetVerb()+" "+action.GetResource().Resource]
		return err != nil, nil, err
	})
	api, err := kube.ForConfig(&rest.Config{Host: "https://127.0.0.1"}, nil, kube.Options{})
	must(t, err)
	api.Interface = b.Clientset
	dir := t.TempDir()
	lock, ctx, err := journal.Acquire(t.Context(), dir, api)
	must(t, err)
	t.Cleanup(lock.Release)
	j, err := journal.Load(ctx, dir, api, true)
	must(t, err)
	b.o = &operation{
		Executor: &Executor{Observer: &observe.Observer{Kube: api}, Journal: j, Lock: lock, Timeout: time.Minute, Events: func(event.Event) {}},
		plan:     &plan.Plan{SeesKubernetes: true}, node: &plan.Node{Name: "w1", NodeName: "w1", Loss: gate.Loss{Volumes: []string{"EPHEMERAL"}}},
		entry: journal.Entry{Node: "w1", Operation: journal.Repair}, nodeName: "w1",
	}
	b.report()
	return b, ctx
}

func (b *bench) fail(request string, err error) {
	broken := <-b.broken
	broken[request] = err
	b.broken <- broken
}

// report is the kubelet's heartbeat.
func (b *bench) report() {
	_, err := b.CoordinationV1().Leases(corev1.NamespaceNodeLease).Update(b.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "w1", Namespace: corev1.NamespaceNodeLease},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())},
	}, metav1.UpdateOptions{})
	must(b.T, err)
}

func (b *bench) addPod(tolerations ...corev1.Toleration) {
	_, err := b.CoreV1().Pods("shop").Create(b.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "db"}, Spec: corev1.PodSpec{NodeName: "w1", Tolerations: tolerations},
	}, metav1.CreateOptions{})
	must(b.T, err)
}

func (b *bench) refusal(err error) finding.Code {
	if b.Helper(); err == nil {
		return ""
	} else if !finding.IsRefusal(err) {
		b.Fatalf("%v is no refusal", err)
	}
	return finding.From(err, "")[0].Code
}

var errDown = errors.New("no answer")

func TestAWipeProvesItsGroundsAtTheLastMoment(t *testing.T) {
	accept := func(b *bench, code finding.Code) { b.o.node.Accepted = finding.Accepted{{Code: code}} }
	for name, test := range map[string]struct {
		meanwhile func(*bench)
		want      finding.Code
	}{
		"nothing happens": {func(*bench) {}, ""},
		"the Lease was another's and is free again": {func(b *bench) {
			must(b.T, b.CoordinationV1().Leases(journal.Namespace).Delete(b.Context(), journal.LeaseName, metav1.DeleteOptions{}))
		}, finding.Locked},
		"the Lease cannot be renewed": {func(b *bench) { b.fail("update leases", errDown) }, finding.NoLease},
		"its renewal times out":       {func(b *bench) { b.fail("update leases", context.DeadlineExceeded) }, finding.NoLease},
		"the journal's write does":    {func(b *bench) { b.fail("patch configmaps", context.DeadlineExceeded) }, finding.JournalLocal},
		"the Lease expired, and nobody took it": {func(b *bench) {
			b.fail("update leases", errDown)
			time.Sleep(2 * journal.LeaseDuration)
			b.fail("update leases", nil)
		}, ""},
		"the node is uncordoned":     {func(b *bench) { must(b.T, b.o.Observer.Kube.Uncordon(b.Context(), "w1")) }, finding.ConfigChanged},
		"a pod has come":             {func(b *bench) { b.addPod() }, finding.ConfigChanged},
		"one that no cordon repels":  {func(b *bench) { b.addPod(corev1.Toleration{Operator: corev1.TolerationOpExists}) }, ""},
		"the Node cannot be read":    {func(b *bench) { b.fail("get nodes", errDown) }, finding.KubernetesUnreachable},
		"its pods cannot be read":    {func(b *bench) { b.fail("list pods", errDown) }, finding.KubernetesUnreachable},
		"the journal gets no answer": {func(b *bench) { b.fail("patch configmaps", errDown) }, finding.JournalLocal},
		"the journal is full": {func(b *bench) {
			b.fail("patch configmaps", apierrors.NewRequestEntityTooLargeError(""))
		}, finding.JournalLocal},
		"it is full, and that is accepted": {func(b *bench) {
			b.fail("patch configmaps", apierrors.NewRequestEntityTooLargeError(""))
			accept(b, finding.JournalLocal)
		}, ""},
		"Kubernetes is down, and that is accepted": {func(b *bench) {
			b.fail("get nodes", errDown)
			b.fail("get leases", errDown)
			accept(b, finding.KubernetesUnreachable)
		}, ""},
		"someone has closed the entry": {func(b *bench) {
			_, err := b.CoreV1().ConfigMaps(journal.Namespace).
				Patch(b.Context(), journal.ConfigMapName, types.MergePatchType, []byte(`{"data":{"w1":null}}`), metav1.PatchOptions{})
			must(b.T, err)
			// The fake has no resource versions.
			b.fail("patch configmaps", apierrors.NewConflict(corev1.Resource("configmaps"), journal.ConfigMapName, errDown))
		}, finding.Locked},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, ctx := newBench(t)
				must(t, errors.Join(b.o.open(ctx), b.o.cordon(ctx), b.o.drain(ctx)))
				test.meanwhile(b)
				time.Sleep(2 * time.Second)
				wiped := false
				err := b.o.prove(ctx, func(ctx context.Context) error {
					return b.o.act(ctx, facts.Machine{}, "reset", func(context.Context) error { wiped = true; return nil })
				})
				if got := b.refusal(err); got != test.want || wiped != (got == "") || b.o.entry.Touched != wiped {
					t.Errorf("wiped is %t, touched %t, and the error %v", wiped, b.o.entry.Touched, err)
				}
			})
		})
	}
}

func TestAnErrorIsNoProofOfDeath(t *testing.T) {
	for name, test := range map[string]struct {
		broken  string
		reports bool
		want    finding.Code
	}{
		"the kubelet is silent":        {"", false, ""},
		"it reports, and is not Ready": {"", true, finding.NodeUnreachable},
		"the Node cannot be read":      {"get nodes", false, finding.NodeUnreachable},
		"its heartbeat cannot be read": {"get leases", true, finding.NodeUnreachable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, ctx := newBench(t)
				b.fail(test.broken, errDown)
				if test.reports {
					defer time.AfterFunc(10*time.Second, b.report).Stop()
				}
				err := b.o.awaitDead(ctx)
				if got := b.refusal(err); got != test.want {
					t.Fatalf("got %v", err)
				} else if got != "" {
					return
				}
				must(t, b.o.grounds(ctx))
				if b.report(); b.refusal(b.o.grounds(ctx)) != finding.NodeUnreachable {
					t.Error("a kubelet that reports again is still taken for dead")
				}
			})
		})
	}
}

func TestTheEndOfAnOperationOutlastsRequestsThatFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := newBench(t)
		must(t, b.o.open(ctx))
		b.fail("patch configmaps", errDown)
		must(t, b.o.forget(ctx))
		time.AfterFunc(2*time.Second, func() { b.fail("patch configmaps", nil) })
		must(t, b.o.Tidy(ctx, b.o.plan, true))
		if elsewhere, err := journal.LoadShared(ctx, b); err != nil || elsewhere.Entries()["w1"].Open() {
			t.Errorf("to another workstation it is still open: %v", err)
		}
	})
}

func TestNoHookRunsWithoutTheLease(t *testing.T) {
	b, ctx := newBench(t)
	b.fail("update leases", errDown)
	if b.o.Lock.Renew(ctx) == nil {
		t.Fatal("the Lease was renewed")
	}
	dir := t.TempDir()
	touch := []spec.Text{{Value: "touch"}, {Value: "ran"}}
	b.o.Cluster, b.o.spec, b.o.Timeout = &spec.Cluster{Path: filepath.Join(dir, "cluster.yaml")}, &spec.Node{}, time.Millisecond
	b.o.Cluster.Hooks.BeforeDisrupt, b.o.Cluster.Hooks.AfterDisrupt = touch, touch
	if got := b.refusal(b.o.beforeHook(ctx)); got != finding.NoLease {
		t.Errorf("beforeDisrupt gives %q", got)
	}
	b.o.hooked = true
	b.o.giveUp(ctx)
	if ran, _ := os.ReadDir(dir); len(ran) > 0 || !b.o.Journal.Entries()["w1"].Open() {
		t.Errorf("a hook has left %v, or afterDisrupt is no longer due", ran)
	}
}

func TestAMemberWithoutItsPartitionStillLeaves(t *testing.T) {
	m := facts.Machine{
		Access: facts.Configured, Stage: facts.StageRunning,
		Volumes: map[string]facts.Provisioned{"STATE": {Phase: "ready", PartitionUUID: "state"}},
	}
	o := &operation{node: &plan.Node{Seen: m}, entry: journal.Entry{Wipe: gate.Partitions(m, "STATE", "EPHEMERAL")}}
	if pending, over, err := o.beforeLeaving(m); pending != "" || over || err != nil {
		t.Errorf("got %q, %t, %v", pending, over, err)
	}
}
