package session

import (
	"context"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/talos"
)

// previewSync finds out which objects a sync of the bootstrap manifests would write and delete.
func (s *Session) previewSync(ctx context.Context, n *plan.Node) finding.List {
	if !n.SyncsManifests() || n.Seen.Access != snapshot.Configured {
		return nil
	}
	rendered, err := s.Observer.Manifests(ctx, n.Desired.Node)
	if err != nil {
		return finding.List{n.UnseenManifests(talos.Reason(err))}
	}
	objects, wanted := n.LearnManifests(rendered)
	if !s.Snapshot.Kubernetes.Reachable {
		return finding.List{n.UnseenManifests(s.Snapshot.Kubernetes.Problem)}
	}
	preview, findings, err := s.Observer.Kube.PreviewManifests(ctx, objects, n.Requested(), n.Entry.Sync.Dropped, wanted)
	if err != nil {
		return finding.List{n.UnseenManifests(err.Error())}
	}
	n.ShowPreview(preview)
	return findings.On(n.Name)
}
