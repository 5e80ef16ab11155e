package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// manifestEdit is what a control plane's new config does to one bootstrap manifest. Talos
// then creates what is new, and neither updates nor deletes anything.
type manifestEdit struct {
	// Manifest is the new one, or the old one if it is gone.
	machineconfig.Manifest
	gone bool
	// before is the old one's input.
	before string
	// The objects, as far as the configs tell.
	added, changed, dropped []facts.Ref
	// unlisted says that only the node can tell which objects the old manifest had.
	unlisted bool
}

func systemObject(apiVersion, kind, name string) facts.Ref {
	return facts.Ref{APIVersion: apiVersion, Kind: kind, Namespace: "kube-system", Name: name}
}

// configured holds, for Talos's own manifests, the objects that settings go into.
var configured = map[string][]facts.Ref{
	machineconfig.FlannelManifest: {
		systemObject("v1", "ConfigMap", "kube-flannel-cfg"), systemObject("apps/v1", "DaemonSet", "kube-flannel"),
	},
	machineconfig.ProxyManifest:      {systemObject("apps/v1", "DaemonSet", "kube-proxy")},
	machineconfig.DNSManifest:        {systemObject("v1", "ConfigMap", "coredns"), systemObject("apps/v1", "Deployment", "coredns")},
	machineconfig.DNSServiceManifest: {systemObject("v1", "Service", "kube-dns")},
	machineconfig.KubeconfigManifest: {systemObject("v1", "ConfigMap", "kubeconfig-in-cluster")},
	machineconfig.TalosAPIManifest: {
		{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: "serviceaccounts.talos.dev"},
	},
}

// objectsOf returns what the config tells of a manifest's objects, with the content where it has that.
func objectsOf(m machineconfig.Manifest) (names []facts.Ref, contents facts.Manifest, err error) {
	switch {
	case m.ID == machineconfig.TokenManifest && m.Input != "":
		return []facts.Ref{systemObject("v1", "Secret", facts.TokenSecret(m.Input))}, nil, nil
	case m.Origin == machineconfig.FromTalos:
		return configured[m.ID], nil, nil
	}
	contents, err = m.Objects()
	return contents.Names(), contents, err
}

func findManifest(all []machineconfig.Manifest, id string) (machineconfig.Manifest, bool) {
	if i := slices.IndexFunc(all, func(m machineconfig.Manifest) bool { return m.ID == id }); i >= 0 {
		return all[i], true
	}
	return machineconfig.Manifest{}, false
}

// compareManifests finds the edits of a control plane whose changes need a sync.
func (p *planner) compareManifests(n *Node, live *machineconfig.Config, effect machineconfig.Effect) {
	switch {
	// A cluster that is yet to start gets its objects from the new config.
	case !effect.Sync || !gate.HasEtcd(p.Facts):
		return
	case p.Desired.Live:
		p.report(finding.NoEffect.Warnf("this changes a bootstrap manifest, whose objects Talos does not update").On(n.Name).
			Fixf("make the change in the cluster file, and run talward apply"))
		return
	}
	old, wanted := live.Manifests(), n.Desired.Config.Manifests()
	for _, m := range wanted {
		was, had := findManifest(old, m.ID)
		if had && was.Input == m.Input && !slices.Contains(effect.Manifests, m.ID) {
			continue
		}
		names, contents, err := objectsOf(m)
		if err != nil {
			// That is among the hazards.
			continue
		}
		// An old text that cannot be read has created nothing.
		oldNames, oldContents, _ := objectsOf(was)
		edit := manifestEdit{
			Manifest: m, before: was.Input, unlisted: had && was.Origin == machineconfig.FromURL, dropped: without(oldNames, names),
		}
		for i, name := range names {
			switch j := slices.IndexFunc(oldNames, name.Is); {
			case j < 0:
				edit.added = append(edit.added, name)
			case contents == nil || oldContents == nil || !reflect.DeepEqual(contents[i], oldContents[j]):
				edit.changed = append(edit.changed, name)
			}
		}
		const domain = "cluster.network.dnsDomain"
		if m.ID == machineconfig.DNSManifest && live.Get(domain).Text() == n.Desired.Config.Get(domain).Text() {
			// The Corefile has nothing else of the config's.
			edit.changed = slices.DeleteFunc(edit.changed, func(name facts.Ref) bool { return name.Kind == "ConfigMap" })
		}
		if m.Origin == machineconfig.FromURL || edit.unlisted || len(edit.added)+len(edit.changed)+len(edit.dropped) > 0 {
			n.manifestEdits = append(n.manifestEdits, edit)
		}
	}
	for _, m := range old {
		if _, stays := findManifest(wanted, m.ID); !stays {
			names, _, _ := objectsOf(m)
			n.manifestEdits = append(n.manifestEdits, manifestEdit{
				Manifest: m, gone: true, before: m.Input, dropped: names, unlisted: m.Origin != machineconfig.FromConfig,
			})
		}
	}
}

// without returns a new list of the objects that are not among the others.
func without(objects, others []facts.Ref) []facts.Ref {
	return slices.DeleteFunc(slices.Clone(objects), func(o facts.Ref) bool { return o.In(others) })
}

func union(objects, more []facts.Ref) []facts.Ref {
	return slices.Concat(objects, without(more, objects))
}

// syncManifestsLast gives the step to the last control plane that gets an edit, to the last
// of a phase that changes the manifests, and to any that an earlier run had given it to.
func (p *planner) syncManifestsLast() {
	var planes []*Node
	for _, batch := range p.plan.Batches {
		if n := p.plan.Node(batch.Nodes[0]); n.Desired.ControlPlane && slices.Contains(n.Steps, StepAwaitHealthy) && n.SecondStage == nil {
			planes = append(planes, n)
		}
	}
	for i, n := range planes {
		sync := n.Entry.DueSync()
		sync.All = sync.All || i == len(planes)-1 && p.syncsManifests()
		isLast := !slices.ContainsFunc(planes[i+1:], func(later *Node) bool {
			return slices.EqualFunc(n.manifestEdits, later.manifestEdits, sameEdit)
		})
		if !sync.All && !n.Entry.Manifests && (!isLast || len(n.manifestEdits) == 0) {
			continue
		}
		p.addEdits(n, &sync)
		n.Entry.Manifests, n.Entry.Sync, n.scrub = true, &sync, p.Desired.Redactor.Values.Scrub
		n.showManifests(nil)
		if !p.postponesSync(n) {
			n.Steps = slices.Insert(n.Steps, slices.Index(n.Steps, StepUncordon)+1, StepSyncManifests)
		}
	}
}

func sameEdit(a, b manifestEdit) bool {
	return a.ID == b.ID && a.gone == b.gone && a.before == b.before && a.Input == b.Input
}

// ManifestKey is how the journal knows a manifest, whose id may hold a secret.
func ManifestKey(id string) string { return machineconfig.Hash([]byte(id)) }

func (p *planner) addEdits(n *Node, sync *journal.Sync) {
	// The journal's own entry stays as it is.
	earlier := sync.Manifests
	sync.Manifests = map[string]string{}
	maps.Copy(sync.Manifests, earlier)
	for i := range n.manifestEdits {
		edit := &n.manifestEdits[i]
		if holder := p.keeps(edit); holder != "" && (edit.unlisted || len(edit.dropped) > 0) {
			edit.dropped, edit.unlisted = nil, false
			p.report(finding.NoEffect.Notef("what is taken out of %s stays in the cluster while %s has the old one",
				p.Desired.Redactor.Values.Scrub(edit.Title), holder).
				On(n.Name).Fixf("talward apply %s", holder))
		}
		sync.Manifests[ManifestKey(edit.ID)] = ""
		sync.Edited, sync.Dropped = union(sync.Edited, slices.Concat(edit.added, edit.changed)), union(sync.Dropped, edit.dropped)
	}
	sync.Dropped = without(sync.Dropped, n.wantedObjects())
}

// keeps names a control plane that has the old manifest after this plan, and would create its objects again.
func (p *planner) keeps(edit *manifestEdit) string {
	for _, m := range p.Facts.ControlPlanes() {
		want := p.Desired.Node(m.Name)
		if want == nil || m.Access != facts.Configured {
			continue
		}
		config, err := p.parse(m.Active.Bytes, want)
		if n := p.plan.Node(m.Name); n != nil && n.Action != ActionSkip {
			config = n.Desired.Config
		} else if err != nil {
			continue
		}
		if has, found := findManifest(config.Manifests(), edit.ID); found && has.Input == edit.before {
			return m.Name
		}
	}
	return ""
}

// wantedObjects are those that the node's config is known to have.
func (n *Node) wantedObjects() (all []facts.Ref) {
	for _, m := range n.Desired.Config.Manifests() {
		names, _, _ := objectsOf(m)
		all = append(all, names...)
	}
	return all
}

// postponesSync holds back a new address of the API until every node has it: Flannel and
// kube-proxy are told KubePrism's port, which each node must have opened by then.
func (p *planner) postponesSync(n *Node) bool {
	if _, moves := n.Entry.Sync.Manifests[ManifestKey(machineconfig.KubeconfigManifest)]; !moves {
		return false
	}
	if !n.Desired.Config.Disables(machineconfig.Proxy) {
		p.report(finding.NoEffect.Notef("kube-proxy reads the API's new address only as it starts").On(n.Name).
			Fixf("once the manifests are synced: kubectl --namespace kube-system rollout restart daemonset kube-proxy"))
	}
	switch {
	case len(p.plan.Nodes) < len(p.Desired.Cluster.Nodes):
		p.report(finding.OperationOpen.Notef("the bootstrap manifests are synced once every node has the API's new address").
			On(n.Name).Fixf("talward apply"))
	case slices.ContainsFunc(p.plan.Nodes, func(w *Node) bool {
		return !w.Desired.ControlPlane && slices.ContainsFunc(w.Changes, Change.InConfig)
	}):
		p.plan.Then = slices.Insert(p.plan.Then, 0, Phase{What: "the bootstrap manifests", Nodes: []string{n.Name}})
	default:
		return false
	}
	n.Settles = false
	return true
}

// ManifestsDocument is the document of the changes that a sync of the bootstrap manifests makes.
const ManifestsDocument = "Kubernetes objects"

// showManifests lists the sync's objects among the node's changes. preview is nil where
// Kubernetes has not been asked.
func (n *Node) showManifests(preview *facts.SyncPreview) {
	n.Changes = slices.DeleteFunc(n.Changes, func(c Change) bool { return c.Document == ManifestsDocument })
	sync := n.Entry.Sync
	var added []facts.Ref
	for _, edit := range n.manifestEdits {
		added = append(added, edit.added...)
	}
	written, deleted := sync.Edited, sync.Dropped
	if preview != nil {
		added = union(without(added, preview.Updated), preview.Created)
		written, deleted = without(union(written, slices.Concat(preview.Created, preview.Updated)), preview.Left), preview.Pruned
	}
	show := func(c Change) {
		c.Document, c.Field, c.Old, c.New, c.Cost = ManifestsDocument, n.scrub(c.Field), n.scrub(c.Old), n.scrub(c.New), CostSync
		n.Changes, n.Cost = append(n.Changes, c), higher(n.Cost, CostSync)
	}
	origin := func(name facts.Ref) (string, finding.Source) {
		for _, edit := range n.manifestEdits {
			if name.In(slices.Concat(edit.added, edit.changed)) {
				return edit.Title, edit.source()
			} else if name.In(edit.dropped) {
				return edit.Title, finding.Source{}
			}
		}
		return "the bootstrap manifests", finding.Source{}
	}
	for _, name := range written {
		if title, source := origin(name); name.In(added) {
			show(Change{Op: OpAdd, Field: name.String(), New: "from " + title, Source: source})
		} else {
			show(Change{Op: OpChange, Field: name.String(), Old: "as it is", New: "from " + title, Source: source})
		}
	}
	unless := ""
	for _, edit := range n.manifestEdits {
		if edit.Origin == machineconfig.FromURL && !edit.gone {
			unless = ", unless the new download has it"
			show(Change{Op: OpAdd, Field: "every object", New: "from " + edit.Title, Source: edit.source()})
		}
	}
	for _, name := range deleted {
		title, _ := origin(name)
		show(Change{Op: OpRemove, Field: name.String(), Old: fmt.Sprintf("deleted; it came from %s%s", title, unless)})
	}
}

func (e manifestEdit) source() finding.Source {
	if e.Value.Document == nil {
		return finding.Source{}
	}
	return e.Value.Source()
}
