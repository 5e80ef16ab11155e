package execute

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// withKubernetes repeats a call while the API server fails, as it may for a moment
// when a control plane comes or goes. It gives up at once if the user has accepted
// working without Kubernetes.
func (o *operation) withKubernetes(ctx context.Context, call wait.Check) error {
	return o.await(ctx, func(ctx context.Context) (string, error) {
		pending, err := call(ctx)
		if err == nil || finding.IsRefusal(err) || errors.As(err, new(*unproven)) {
			return pending, err
		}
		if o.doesWithout(ctx, finding.KubernetesUnreachable) {
			return "", nil
		}
		return "the Kubernetes API (" + kube.Reason(err) + ")", nil
	})
}

func (o *operation) cordon(ctx context.Context) error {
	// A machine that has yet to show its Node's name may have one all the same.
	if o.nodeName == "" && !o.expected.Unregistered {
		o.nodeName = o.node.NodeName
	}
	if o.nodeName == "" {
		return nil
	}
	return o.withKubernetes(ctx, func(ctx context.Context) (string, error) {
		// On the only node, pods have nowhere to go and no budget would ever allow it.
		if !o.sawOthers {
			alone, err := o.Observer.Kube.IsOnlyNode(ctx, o.nodeName)
			if o.alone = alone; alone || err != nil {
				return "", err
			}
		}
		return "", o.Observer.Kube.Cordon(ctx, o.nodeName)
	})
}

func (o *operation) drain(ctx context.Context) error {
	if o.nodeName == "" || o.alone {
		return nil
	}
	o.announce("draining")
	o.drained = true
	kubernetes := o.Observer.Kubernetes(ctx, o.nodeName)
	conditions := kube.Conditions{
		KubeletRuns:     !kubernetes.Reachable || alive(kubernetes.Nodes[o.nodeName]),
		Wipe:            o.node.Loss.Wipes(),
		SparesUnmanaged: !o.node.Accepted.Has(finding.UnmanagedPods),
	}
	if conditions.Wipe {
		// A Node stays Ready for most of a minute after its kubelet has died.
		conditions.KubeletRuns = conditions.KubeletRuns && o.expected.Programs[machineconfig.Kubelet].Healthy
	}
	o.eviction = o.Observer.Kube.NewDrain(o.nodeName, conditions)
	var pods []kube.Pod
	err := o.withKubernetes(ctx, func(ctx context.Context) (pending string, err error) {
		// A run that was cut off must not evict from a node that another has put back in service.
		if err := o.Lock.Confirm(ctx); finding.IsRefusal(err) {
			return "", err
		}
		// Without the cordon, evicted pods come straight back, and the drain would fight whoever lifted it.
		if len(pods) > 0 {
			if err := o.staysCordoned(ctx); finding.IsRefusal(err) {
				return "", err
			}
		}
		if pods, err = o.eviction.Advance(ctx); len(pods) == 0 {
			return "", err
		}
		judged := o.node.Accepted.Apply(gate.Unmanaged(unmanagedPods(pods)))
		if judged.HasErrors() {
			return "", finding.Refuse(judged...)
		}
		o.notice(judged...)
		left := listPods(pods)
		if left.IsCut() {
			return left.String() + " (kubectl get pods -A --field-selector spec.nodeName=" + o.nodeName + ")", nil
		}
		return left.String(), nil
	})
	if err == nil && conditions.KubeletRuns {
		return o.awaitDetach(ctx)
	} else if !wait.TimedOut(err) || len(pods) == 0 {
		return err
	}

	blocked := finding.DrainBlocked.Errorf("the node is not empty after %s: %s", o.Timeout, listPods(pods)).
		Fixf("see why with kubectl -n %s describe pod %s", pods[0].Namespace, pods[0].Name)
	if budgets := pods[0].Budgets; len(budgets) > 1 {
		blocked = blocked.Fixf("Kubernetes evicts no pod that two budgets cover, so narrow the selector of one: kubectl -n %s edit pdb %s %s",
			pods[0].Namespace, budgets[0].Name, budgets[1].Name)
	} else if len(budgets) > 0 && pods[0].Failure == "" {
		blocked = blocked.Fixf("run more replicas, or relax the budget: kubectl -n %s edit pdb %s", pods[0].Namespace, pods[0].Budgets[0].Name)
	}
	if findings := o.node.Accepted.Apply(finding.List{blocked}); !findings.HasErrors() {
		o.notice(findings...)
		return nil
	}
	return finding.Refuse(blocked)
}

// unmanagedPods names the pods that have no controller.
func unmanagedPods(pods []kube.Pod) []string {
	var unmanaged []string
	for _, pod := range pods {
		if pod.Unmanaged {
			unmanaged = append(unmanaged, pod.Namespace+"/"+pod.Name)
		}
	}
	return unmanaged
}

// detachPatience is how long a wipe waits for volumes. What ails the node may have stopped its CSI driver too.
const detachPatience = 2 * time.Minute

// awaitDetach lets the volumes of the evicted pods go. Only this node can unmount them, and once it
// is down their pods wait six minutes for Kubernetes to detach them by force.
func (o *operation) awaitDetach(ctx context.Context) error {
	start := time.Now()
	var attached []string
	err := o.withKubernetes(ctx, func(ctx context.Context) (pending string, err error) {
		attached, err = o.Observer.Kube.Attached(ctx, o.nodeName)
		if len(attached) == 0 || o.node.Loss.Wipes() && time.Since(start) > detachPatience {
			return "", err
		}
		return "volume " + attached[0] + " to detach", nil
	})
	if len(attached) == 0 || err != nil && !wait.TimedOut(err) {
		return err
	}
	f := finding.DrainBlocked.Errorf("these volumes are still attached, and their pods may not start elsewhere until the node is back: %s",
		strings.Join(attached, ", ")).
		Fixf("see why with kubectl get volumeattachments, and in the log of their CSI driver on this node")
	if o.node.Loss.Wipes() {
		f.Severity = finding.Warning
	}
	return o.refuseUnlessAccepted(f)
}

// alive reports whether a node's kubelet can confirm that a pod has ended.
func alive(node facts.Node) bool { return node.Ready || node.LacksCNI }

// listPods sorts the pods so that those whose eviction is refused come first, and names a few.
func listPods(pods []kube.Pod) finding.Few {
	held := func(p kube.Pod) int {
		if p.Terminating {
			return 0
		}
		if p.Failure != "" {
			return len(p.Budgets) + 2
		}
		return len(p.Budgets)
	}
	slices.SortStableFunc(pods, func(a, b kube.Pod) int { return held(b) - held(a) })
	var names []string
	for _, pod := range pods {
		names = append(names, pod.String())
	}
	return finding.Few{Items: names, Separator: "; ", Shown: 3}
}

func (o *operation) uncordon(ctx context.Context) error {
	if o.nodeName == "" {
		return nil
	}
	o.eviction = nil
	return o.withKubernetes(ctx, func(ctx context.Context) (string, error) {
		// The cordon may be another run's by now.
		if err := o.Lock.Confirm(ctx); finding.IsRefusal(err) {
			return "", err
		}
		return "", o.Observer.Kube.Uncordon(ctx, o.nodeName)
	})
}
