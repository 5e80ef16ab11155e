package kubelet

import (
	"context"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	clientretry "k8s.io/client-go/util/retry"

	"github.com/talward/talward/internal/base/wait"
)

const (
	statusEvery = 250 * time.Millisecond

	noCNI = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady " +
		"message:Network plugin returns error: cni plugin not initialized"
)

// UninitializedTaint keeps pods off a Node until a cloud controller has seen it.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// register creates the Node. Taints count only if it does not exist yet, and a
// Node that is deleted later is not made again until the kubelet restarts.
func (k *Kubelet) register(ctx context.Context) error {
	if k.Config.RegisterNode != nil && !*k.Config.RegisterNode {
		return nil
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: k.Name, Labels: map[string]string{
			corev1.LabelHostname: k.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: k.Info.Architecture,
		}},
		Spec: corev1.NodeSpec{Taints: k.Config.RegisterWithTaints},
	}
	if k.ExternalCloud {
		node.Spec.Taints = append(slices.Clip(node.Spec.Taints), corev1.Taint{
			Key: UninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule,
		})
	}
	maps.Copy(node.Labels, k.Labels)
	k.fillStatus(&node.Status, "")
	if _, err := k.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

func (k *Kubelet) followNode(ctx context.Context) {
	start := func() (watch.Interface, error) {
		return k.client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + k.Name})
	}
	follow(ctx, start, func(_ context.Context, node *corev1.Node) error {
		k.mu.Lock()
		if k.node == nil {
			close(k.hasNode)
		}
		k.node = node
		k.mu.Unlock()
		k.Host.SawNode(node, k.client)
		return nil
	})
}

func (k *Kubelet) ownNode() *corev1.Node {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.node
}

func (k *Kubelet) keepStatus(ctx context.Context) {
	// A kubelet that starts posts its status as soon as it has its Node.
	select {
	case <-k.hasNode:
	case <-ctx.Done():
		return
	}
	for ; ctx.Err() == nil; wait.Sleep(ctx, k.Host.Pace(statusEvery)) {
		_ = once(ctx, func(ctx context.Context) error { return k.postStatus(ctx, k.ownNode(), "") })
	}
}

func (k *Kubelet) keepLease(ctx context.Context) {
	var lease *coordinationv1.Lease
	for pause := time.Duration(0); wait.Sleep(ctx, pause); {
		if pause = statusEvery; k.ownNode() == nil {
			continue
		}
		if once(ctx, func(ctx context.Context) (err error) { lease, err = k.renewLease(ctx, lease); return err }) == nil {
			pause = k.LeaseEvery
		} else {
			lease = nil
		}
	}
}

// ShutDown reports the node as going down, as a kubelet does before a clean reboot.
// Call it once Run has returned.
func (k *Kubelet) ShutDown(ctx context.Context) {
	if k.client == nil {
		return
	}
	_ = clientretry.RetryOnConflict(clientretry.DefaultRetry, func() error {
		node, err := k.client.CoreV1().Nodes().Get(ctx, k.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return k.postStatus(ctx, node, "node is shutting down")
	})
}

func (k *Kubelet) postStatus(ctx context.Context, node *corev1.Node, notReady string) error {
	updated := node.DeepCopy()
	if k.fillStatus(&updated.Status, notReady); equality.Semantic.DeepEqual(node.Status, updated.Status) {
		return nil
	}
	_, err := k.client.CoreV1().Nodes().UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}

func (k *Kubelet) fillStatus(status *corev1.NodeStatus, notReady string) {
	status.NodeInfo, status.Capacity, status.Allocatable = k.Info, k.Capacity, k.allocatable()
	if !k.ExternalCloud || len(status.Addresses) == 0 {
		status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: k.Address}, {Type: corev1.NodeHostName, Address: k.Name}}
	}
	status.DaemonEndpoints.KubeletEndpoint.Port = port

	found := k.Host.Conditions()
	if notReady == "" && !found.HasCNI {
		notReady = noCNI
	}
	if notReady == "" {
		setCondition(status, corev1.NodeReady, corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status")
	} else {
		setCondition(status, corev1.NodeReady, corev1.ConditionFalse, "KubeletNotReady", notReady)
	}
	for _, p := range pressures {
		if slices.Contains(found.Pressures, p.kind) {
			setCondition(status, p.kind, corev1.ConditionTrue, p.reason, p.message)
		} else {
			setCondition(status, p.kind, corev1.ConditionFalse, p.okReason, p.okMessage)
		}
	}
}

var pressures = []struct {
	kind                                 corev1.NodeConditionType
	reason, message, okReason, okMessage string
}{
	{
		corev1.NodeDiskPressure, "KubeletHasDiskPressure", "kubelet has disk pressure",
		"KubeletHasNoDiskPressure", "kubelet has no disk pressure",
	},
	{
		corev1.NodeMemoryPressure, "KubeletHasInsufficientMemory", "kubelet has insufficient memory available",
		"KubeletHasSufficientMemory", "kubelet has sufficient memory available",
	},
	{
		corev1.NodePIDPressure, "KubeletHasInsufficientPID", "kubelet has insufficient PID available",
		"KubeletHasSufficientPID", "kubelet has sufficient PID available",
	},
}

func setCondition(status *corev1.NodeStatus, kind corev1.NodeConditionType, value corev1.ConditionStatus, reason, message string) {
	now := metav1.Now()
	condition := corev1.NodeCondition{
		Type: kind, Status: value, Reason: reason, Message: message, LastHeartbeatTime: now, LastTransitionTime: now,
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != value || status.Conditions[i].Message != message {
		status.Conditions[i] = condition
	}
}

// renewLease reads the Lease only when it has none from last time.
func (k *Kubelet) renewLease(ctx context.Context, lease *coordinationv1.Lease) (_ *coordinationv1.Lease, err error) {
	leases := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	spec := coordinationv1.LeaseSpec{HolderIdentity: &k.Name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())}
	if lease == nil {
		lease, err = leases.Get(ctx, k.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: k.Name}, Spec: spec}, metav1.CreateOptions{})
	} else if err != nil {
		return nil, err
	}
	lease.Spec = spec
	return leases.Update(ctx, lease, metav1.UpdateOptions{})
}
