package plan

import (
	"maps"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// SyncsManifests reports whether the plan has a sync through this node, now or in a later phase.
func (n *Node) SyncsManifests() bool { return n.scrub != nil }

// InSync returns the objects of the manifests that a sync is about, in Talos's order.
func InSync(sync journal.Sync, rendered facts.Manifests) (objects facts.Manifest) {
	for _, id := range slices.Sorted(maps.Keys(rendered)) {
		if _, edited := sync.Manifests[ManifestKey(id)]; edited || sync.All {
			objects = append(objects, rendered[id]...)
		}
	}
	return objects
}

// LearnManifests completes the sync from what the node has rendered for its old config. It returns
// what is known of the new one's objects: those to sync, and the names of all.
func (n *Node) LearnManifests(rendered facts.Manifests) (toSync facts.Manifest, wanted []facts.Ref) {
	sync, next := n.Entry.Sync, maps.Clone(rendered)
	for i := range n.manifestEdits {
		edit := &n.manifestEdits[i]
		old, had := rendered[edit.ID]
		if had {
			sync.Manifests[ManifestKey(edit.ID)] = old.Digest()
		}
		if edit.unlisted {
			edit.dropped = union(edit.dropped, old.Names())
			sync.Dropped = union(sync.Dropped, edit.dropped)
		}
	}
	for id, manifest := range rendered {
		before, edited := sync.Manifests[ManifestKey(id)]
		m, stays := findManifest(n.Desired.Config.Manifests(), id)
		// Talos's other manifests keep their objects' names, whatever the settings.
		if edited && (!stays || manifest.Digest() == before && (m.Origin == machineconfig.FromURL || id == machineconfig.TokenManifest)) {
			delete(next, id)
		}
	}
	for _, m := range n.Desired.Config.Manifests() {
		if m.Origin == machineconfig.FromConfig {
			_, next[m.ID], _ = objectsOf(m)
		}
	}
	wanted = n.wantedObjects()
	for _, manifest := range next {
		wanted = append(wanted, manifest.Names()...)
	}
	sync.Dropped = without(sync.Dropped, wanted)
	n.showManifests(nil)
	return InSync(*sync, next), wanted
}

// Requested returns the objects that are made again if someone has deleted them. A setting such
// as kube-proxy's image is no request for that: a cluster may do without it on purpose.
func (n *Node) Requested() []facts.Ref {
	requested := n.Entry.Sync.Edited
	for _, edit := range n.manifestEdits {
		if edit.Origin == machineconfig.FromTalos && edit.ID != machineconfig.TokenManifest {
			requested = without(requested, edit.changed)
		}
	}
	return requested
}

// ShowPreview puts what a dry run has found in the place of what the configs suggest.
func (n *Node) ShowPreview(preview facts.SyncPreview) {
	// Nothing is deleted that the plan has not shown.
	n.Entry.Sync.Dropped, n.Entry.Sync.Edited = preview.Pruned, without(n.Entry.Sync.Edited, preview.Left)
	n.showManifests(&preview)
}

// UnseenManifests is for a plan that could not read what its sync would do.
func (n *Node) UnseenManifests(reason string) finding.Finding {
	return finding.ManifestLeft.Warnf("the sync of the bootstrap manifests could not be tried out, "+
		"so its list of objects may be incomplete: %s", reason).
		On(n.Name).Fixf("talward doctor %s", n.Name)
}
