package session

import (
	"context"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

// previewSync finds out which objects a sync of the bootstrap manifests would write and delete.
func (s *Session) previewSync(ctx context.Context, n *plan.Node) finding.List {
	if !n.SyncsManifests() || n.Seen.Access != facts.Configured {
		return nil
	}
	rendered, err := s.Observer.Manifests(ctx, n.Desired.Node)
	if err != nil {
		return finding.List{n.UnseenManifests(talos.Reason(err))}
	}
	objects, wanted := n.LearnManifests(rendered)
	if !s.Facts.Kubernetes.Reachable {
		return finding.List{n.UnseenManifests(s.Facts.Kubernetes.Problem)}
	}
	preview, findings, err := s.Observer.Kube.PreviewManifests(ctx, objects, n.Requested(), n.Entry.Sync.Dropped, wanted)
	if err != nil {
		return finding.List{n.UnseenManifests(err.Error())}
	}
	n.ShowPreview(preview)
	return findings.On(n.Name)
}
