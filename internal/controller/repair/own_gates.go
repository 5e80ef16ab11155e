package repair

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/session"
	"github.com/talward/talward/internal/snapshot"
)

// ownPods selects the controller's pods in its namespace.
var ownPods = client.MatchingLabels{"app.kubernetes.io/name": "talward-controller"}

// ownGates are those that the command line has no need of, since it runs outside the cluster
// and somebody watches it.
func (a *attempt) ownGates(ctx context.Context, s *session.Session) (finding.List, error) {
	var pods corev1.PodList
	if err := a.fresh.List(ctx, &pods, client.InNamespace(a.Namespace), ownPods); err != nil {
		return nil, err
	}
	var nodes corev1.NodeList
	if err := a.client.List(ctx, &nodes); err != nil {
		return nil, err
	}
	name := s.Nodes[0].Name
	findings := slices.Concat(
		keepsAPI(s.Snapshot, name, a.Access.Kubernetes.Host, s.Desired.Cluster.Endpoint.Value),
		keepsPod(a.repair.Spec.NodeName, name, pods.Items, nodes.Items),
	)
	if least := a.repair.Spec.MinUptime; least != nil {
		findings.Add(upFor(s.Snapshot.Machine(name), least.Duration, s.Snapshot.Taken)...)
	}
	return findings.On(name), nil
}

// keepsAPI refuses a control plane without which the controller would have no API server.
func keepsAPI(seen *snapshot.Cluster, name string, endpoints ...string) finding.List {
	m := seen.Machine(name)
	if !m.ControlPlane {
		return nil
	}
	refuse := func(why string) finding.List {
		return finding.List{finding.ControllerStranded.Errorf("%s, and the controller cannot finish a repair without Kubernetes", why).Fixf("talward repair %s", name)}
	}
	serves := func(other snapshot.Machine) bool {
		// A network policy may keep the controller from every API server's own port.
		return other.Name != name && (other.ServesAPI || !seen.SeesAPIServers() && other.Etcd.Healthy())
	}
	if !slices.ContainsFunc(seen.ControlPlanes(), serves) {
		return refuse("no other control plane serves the API")
	}
	own := append([]string{m.Address}, seen.Kubernetes.Nodes[m.NodeName].InternalIPs...)
	for _, endpoint := range endpoints {
		if parsed, err := url.Parse(endpoint); err == nil && slices.Contains(own, parsed.Hostname()) {
			return refuse("the node's address is the endpoint " + endpoint)
		}
	}
	return nil
}

// keepsPod refuses to drain the controller off the only node that it can run on. Its next pod
// would wait for a cordon that only it would lift.
func keepsPod(nodeName, hostname string, pods []corev1.Pod, nodes []corev1.Node) finding.List {
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == nodeName && pod.Status.Phase == corev1.PodRunning
	})
	if i < 0 {
		return nil
	}
	pod := &pods[i]
	for _, node := range nodes {
		if _, notReady := onset(&node, v1alpha1.IllnessNotReady); node.Name == nodeName || notReady {
			continue
		}
		standsBy := slices.ContainsFunc(pods, func(other corev1.Pod) bool {
			return other.Spec.NodeName == node.Name && other.DeletionTimestamp == nil && slices.ContainsFunc(other.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
			})
		})
		selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&node)
		_, tainted := schedulinghelpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations,
			func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, false)
		if standsBy || selected && !tainted && !node.Spec.Unschedulable {
			return nil
		}
	}
	return finding.List{finding.ControllerStranded.Errorf("the controller's pod %s is on the node, and no other node would take it", pod.Name).
		Fixf("widen the chart's controller.nodeSelector or controller.tolerations; or: talward repair %s", hostname)}
}

// upFor goes by the oldest of the machine's services. Its Node says nothing new until its kubelet is back.
func upFor(m snapshot.Machine, least time.Duration, now time.Time) finding.List {
	var up time.Duration
	for _, program := range m.Programs {
		if !program.Since.IsZero() {
			up = max(up, now.Sub(program.Since))
		}
	}
	if up >= least {
		return nil
	}
	return finding.List{finding.RecentlyBooted.Errorf("the machine booted %s ago, and has %s to recover by itself", up.Round(time.Second), least).Fixf("try again after that")}
}
