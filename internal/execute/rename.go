package execute

import (
	"context"
	"strings"

	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// retireNode deletes each Node that the machine had under another name, once it is seen
// to be a working Node under its new one. It never gives up on Kubernetes, since only
// the journal knows those names.
func (o *operation) retireNode(ctx context.Context) error {
	return o.watch(ctx, func(ctx context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
		if m.NodeName == "" && !m.Unregistered {
			return "the kubelet to get its name", nil
		}
		if pending := gate.NodeHealth(m, o.Observer.Kubernetes(ctx, m.NodeName), o.entry.MayLackCNI); pending != "" {
			return pending, nil
		}
		for _, former := range o.entry.Former {
			if pending, err := o.retire(ctx, m, former); pending != "" || err != nil {
				return pending, err
			}
		}
		return "", nil
	})
}

func (o *operation) retire(ctx context.Context, m facts.Machine, former journal.FormerNode) (pending string, _ error) {
	kubernetes := o.Observer.Kubernetes(ctx, former.Name)
	if !kubernetes.Reachable {
		return "the Kubernetes API (" + kubernetes.Problem + ")", nil
	}
	node, registered := kubernetes.Nodes[former.Name]
	// Another machine may have taken the name since.
	taken := !strings.EqualFold(node.SystemUUID, m.Identity.UUID) || node.Ready && !gate.IsNodeOf(node, m)
	if !registered || former.Name == m.NodeName || taken {
		return "", nil
	}
	if err := o.holdsLock(ctx); err != nil {
		return "", err
	}
	var err error
	if former.Cordoned && m.NodeName != "" {
		err = o.Observer.Kube.CordonForSomeone(ctx, m.NodeName)
	}
	if err == nil {
		_, err = o.Observer.Kube.DeleteNode(ctx, former.Name)
	}
	if err != nil {
		return "the Kubernetes API (" + kube.Reason(err) + ")", nil
	}
	return "the Node " + former.Name + " to go, which a finalizer may hold", nil
}
