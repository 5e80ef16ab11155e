package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/check"
)

// refuseGoingBack looks at each component of each node, since an upgrade that stopped
// halfway leaves a cluster whose oldest API server is still what an old checkout names.
func (p *planner) refuseGoingBack() {
	servers, allSeen := p.newestAPIServer()
	for _, n := range p.plan.Nodes {
		if n.Action == ActionSkip || n.Seen.Access != facts.Configured {
			continue
		}
		live, err := p.parse(n.Seen.Active.Bytes, n.Desired)
		if err != nil {
			continue
		}
		for _, component := range machineconfig.Components {
			image := n.Desired.Config.Get(component.Setting)
			to, wanted := versionOf(n.Desired.Config, component)
			from := p.newestOf(component, n.Seen, live)
			switch {
			case !wanted || to.Minor >= from.Minor || image.Text() == live.Get(component.Setting).Text():
			case !n.Desired.ControlPlane && component.Name != machineconfig.Kubelet || n.Desired.Config.Disables(component.Name):
			// One that is ahead of every API server is being brought back into line.
			case component != apiServer && allSeen && to.Minor >= servers:
			default:
				fix := fmt.Sprintf("if this checkout is old, update it; otherwise set kubernetes.version to %s or later", from)
				if image.Source() != p.Desired.Cluster.Kubernetes.Version.Source {
					fix = fmt.Sprintf("take the image out of the patch, or set its tag to %s or later", from)
				}
				p.report(finding.KubernetesUpgrade.Errorf("%s would go back from %s to %s, which Kubernetes does not support",
					component.Name, from, to).
					On(n.Name).At(image.Source()).Fixf("%s", fix))
			}
		}
	}
}

// newestOf returns the later of the version that a node's config names and the one that it runs.
func (p *planner) newestOf(component machineconfig.Component, m facts.Machine, live *machineconfig.Config) version.Version {
	named, _ := versionOf(live, component)
	runs, _ := version.OfImage(m.Programs[component.Name].Image)
	if component.Name == machineconfig.Kubelet {
		runs, _ = version.Parse(p.Facts.Kubernetes.Nodes[m.NodeName].KubeletVersion)
	}
	if named.Before(runs) {
		return runs
	}
	return named
}

func (p *planner) newestAPIServer() (newest version.Minor, allSeen bool) {
	allSeen = true
	for _, m := range p.Facts.ControlPlanes() {
		var runs version.Version
		if want := p.Desired.Node(m.Name); want != nil && m.Access == facts.Configured {
			if live, err := p.parse(m.Active.Bytes, want); err == nil {
				runs = p.newestOf(apiServer, m, live)
			}
		}
		newest, allSeen = max(newest, runs.Minor), allSeen && (!runs.IsZero() || m.Access == facts.Maintenance)
	}
	return newest, allSeen && newest > 0
}

const etcdImage = "cluster.etcd.image"

// etcdOf returns the etcd that a configured control plane runs or, if it does not say, would start.
func (p *planner) etcdOf(m facts.Machine) version.EtcdMinor {
	want := p.Desired.Node(m.Name)
	if m.Etcd.Version.Minor != 0 || want == nil || m.Access != facts.Configured {
		return m.Etcd.Version.Minor
	}
	live, err := p.parse(m.Active.Bytes, want)
	if err != nil {
		return 0
	}
	return version.EtcdOn(m.TalosVersion, live.Get(etcdImage).Text())
}

// etcdStorage returns the format of the cluster's data. Unless a member tells, that is
// taken to be as new as it can be: the version of the oldest member that is seen.
func (p *planner) etcdStorage() (storage version.EtcdMinor, told bool) {
	var members []version.EtcdMinor
	for _, m := range p.Facts.ControlPlanes() {
		if storage = max(storage, m.Etcd.Storage.Minor); m.Etcd.Running && m.Etcd.Version.Minor != 0 {
			members = append(members, m.Etcd.Version.Minor)
		}
	}
	if storage != 0 || len(members) == 0 {
		return storage, storage != 0
	}
	// etcd 3.5 does not tell, but has no other format than its own.
	return slices.Min(members), slices.Min(members) < 6
}

// etcdObstacle returns why a control plane's etcd could not use the cluster's data on a
// Talos, with the config that is planned. Neither Talos nor its installer looks at this.
func (p *planner) etcdObstacle(n *Node, talos version.Version) (_ finding.Finding, found bool) {
	m, pinned := n.Seen, n.Desired.Config.Get(etcdImage)
	if !n.Desired.ControlPlane {
		return finding.Finding{}, false
	}
	next, now := version.EtcdOn(talos, pinned.Text()), p.etcdOf(m)
	storage, told := p.etcdStorage()
	if !told {
		storage = max(storage, now)
	}
	at := cmp.Or(pinned.Source(), n.Desired.Talos.Version.Source)
	var f finding.Finding
	switch {
	case storage == 0:
		return f, false
	case next == 0:
		if talos.Minor >= m.TalosVersion.Minor || m.Access != facts.Configured {
			return f, false
		}
		f = finding.ControlPlaneBroken.Errorf("talward cannot tell which etcd the node would run on Talos %s, "+
			"and so whether that can read data in the format of %s", talos, storage).
			Fixf("set %s to an image whose tag is its version", etcdImage)
	case next > storage+1 && told:
		f = finding.UpgradePath.Errorf("etcd goes up one minor version at a time, "+
			"and the node would start %s on data in the format of %s", next, storage).
			Fixf("bring every control plane to etcd %s first, with %s in a patch", storage+1, etcdImage)
	case next >= storage:
		return f, false
	default:
		f = finding.UpgradePath.Errorf("on Talos %s the node would start etcd %s, "+
			"which cannot read the cluster's data or a new snapshot: those have the format of %s", talos, next, storage)
		switch {
		case m.Access != facts.Configured && talos != n.Desired.TalosVersion:
			f = f.Fixf("the machine joins with the Talos that is on its disk or that its config installs, so make that %s", n.Desired.TalosVersion)
		case m.Access != facts.Configured:
			f = f.Fixf("give the node the talos.version and the %s that the other control planes have", etcdImage)
		default:
			f = f.Fixf("to go back, run talosctl --nodes %[1]s etcd downgrade enable %[2]s, "+
				"and wait until talosctl --nodes %[1]s etcd status shows the storage as %[2]s; "+
				"then take every control plane back", m.Address, storage-1)
		}
	}
	return f.On(n.Name).At(at), true
}

// guardEtcd judges the etcd that a configured node starts at its next boot.
func (p *planner) guardEtcd(n *Node, live *machineconfig.Config, r recipe) {
	talos := n.Seen.TalosVersion
	if p.needsUpgrade(n) {
		talos = n.Desired.TalosVersion
	}
	changes := talos != n.Seen.TalosVersion || live.Get(etcdImage).Text() != n.Desired.Config.Get(etcdImage).Text()
	if f, found := p.etcdObstacle(n, talos); found && (changes || r.reboot) {
		p.report(f)
	}
	// etcd's guide to 3.7 asks for this patch release first. No failure without it is known.
	least := version.Etcd{Minor: 6, Patch: 11}
	runs := n.Seen.Etcd.Version
	isBehind := runs.Minor == least.Minor && runs.Patch < least.Patch
	if changes && isBehind && version.EtcdOn(talos, n.Desired.Config.Get(etcdImage).Text()) > least.Minor {
		p.report(finding.UpgradePath.Warnf("etcd would go from %s to %s, and its makers ask for %s or later first", runs, least.Minor+1, least).
			On(n.Name).At(n.Desired.Talos.Version.Source).Fixf("set talos.version to v1.13.1 or a later patch of v1.13 first, and apply that"))
	}
}

// checkOnOtherTalos finds what breaks the next boot when the pair of Talos and config is
// not the file's, which is all that check has judged: a config that stays through an
// upgrade, or a node that stays on a newer Talos.
func (p *planner) checkOnOtherTalos(n *Node, live *machineconfig.Config) {
	node := *n.Desired.Node
	breaks := func(config *machineconfig.Config) finding.List {
		return slices.DeleteFunc(check.Run(p.Desired, []check.Subject{{Node: &node, Config: config}}).Errors(), func(f finding.Finding) bool {
			return !check.BreaksBoot(f.Code)
		})
	}
	switch {
	case n.keepsConfig:
		for _, f := range breaks(live) {
			f.Message = fmt.Sprintf("the node keeps its present config through the upgrade, and on Talos %s %s", node.TalosVersion, f.Message)
			p.report(f.Fixf("make that change under the present talos.version first, and apply it"))
		}
	case node.TalosVersion.Minor < n.Seen.TalosVersion.Minor && !p.needsUpgrade(n) && len(n.Changes) > 0:
		known := breaks(n.Desired.Config)
		node.TalosVersion = n.Seen.TalosVersion
		known = append(known, breaks(live)...)
		p.report(slices.DeleteFunc(breaks(n.Desired.Config), func(f finding.Finding) bool {
			return slices.ContainsFunc(known, func(old finding.Finding) bool { return old.Message == f.Message })
		})...)
	}
}

// talosAfterInstall returns the Talos that a blank machine runs once it has its config.
func talosAfterInstall(n *Node) version.Version {
	talos, err := version.OfImage(n.Desired.Config.Get(installImage).Text())
	if n.Seen.SystemDisk != "" {
		return n.Seen.TalosVersion
	} else if err != nil {
		return n.Desired.TalosVersion
	}
	return talos
}

// guardJoiningEtcd judges the etcd with which a blank machine joins.
func (p *planner) guardJoiningEtcd(n *Node) {
	if f, found := p.etcdObstacle(n, talosAfterInstall(n)); found {
		p.report(f)
	}
}

// guardSuccessorsEtcd refuses before a removal what guardJoiningEtcd would refuse after it.
func (p *planner) guardSuccessorsEtcd(n *Node) {
	p.guardJoiningEtcd(&Node{Name: n.Name, Desired: n.Desired, Seen: facts.Machine{Access: facts.Maintenance}})
}

// guardRestoredEtcd refuses a snapshot that a control plane's etcd would reject once the old data is gone.
func (p *planner) guardRestoredEtcd(n *Node) {
	etcd := p.etcdOf(n.Seen)
	if n.Seen.Access == facts.Maintenance {
		etcd = version.EtcdOn(talosAfterInstall(n), n.Desired.Config.Get(etcdImage).Text())
	}
	if etcd != 0 && etcd < p.Backup.Storage {
		p.report(finding.UpgradePath.Errorf("the snapshot has the format of etcd %s, which the node's etcd %s cannot read",
			p.Backup.Storage, etcd).On(n.Name).
			Fixf("use a snapshot from before the upgrade, or give the node the Talos that this one was taken under"))
	}
}
