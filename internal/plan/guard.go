package plan

import (
	"maps"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/check"
)

// guard refuses changes that Talos would take and that cannot be taken back.
func (p *planner) guard(n *Node, live *machineconfig.Config) {
	desired := n.Desired.Config
	if live.IsControlPlane() != n.Desired.ControlPlane {
		p.report(finding.RoleChange.Errorf("the machine is a %s, and its pool would make it a %s, which Talos cannot do in place",
			live.Get("machine.type").Text(), n.Role).On(n.Name).At(n.Desired.Source).
			Fixf("check the node's address; to change its role, take it out with talward remove under its old role, and apply again"))
		return
	}
	if len(n.Changes) == 0 {
		return
	}
	p.guardIdentity(n, live)
	p.guardBacking(n)
	if running := n.Seen.TalosVersion; running.Before(n.Desired.TalosVersion) {
		// The config was validated for a Talos that the node does not run yet.
		p.report(desired.Validate(machineconfig.Target{Talos: running}, p.Desired.Redactor).Errors().On(n.Name)...)
	}
}

func (p *planner) guardIdentity(n *Node, live *machineconfig.Config) {
	desired := n.Desired.Config
	refuse := func(value machineconfig.Value, what, consequence string) {
		p.report(finding.IdentityChange.Errorf("%s would change, and %s", what, consequence).On(n.Name).At(value.Source()).
			Fixf("use the secrets and the patches that the cluster was made with"))
	}
	name := desired.Get("cluster.clusterName")
	if name.Exists() && live.Get("cluster.clusterName").Exists() && name.Text() != live.Get("cluster.clusterName").Text() {
		p.report(finding.IdentityChange.Errorf("the node is in cluster %s, and the file is for %s",
			live.Get("cluster.clusterName").Text(), name.Text()).
			On(n.Name).At(name.Source()).Fixf("set name: %s", yamlfile.Inline(live.Get("cluster.clusterName").Text())))
	}
	const endpoint = "cluster.controlPlane.endpoint"
	if from, to := live.Get(endpoint), desired.Get(endpoint); from.Text() != to.Text() {
		p.report(finding.IdentityChange.Errorf("the endpoint would go from %s to %s; "+
			"it issues the service account tokens, so every pod's token would stop working",
			from.Text(), to.Text()).On(n.Name).At(to.Source()).Fixf("keep the endpoint, or plan to restart the pods afterwards"))
	}
	wanted := desired.Credentials()
	for i, old := range live.Credentials() {
		if old.Content != "" && old.Content != wanted[i].Content {
			refuse(wanted[i].Value, old.Setting, "the rest of the cluster, or the data in it, depends on the old value")
		}
	}
	for _, old := range live.EncryptionKeys() {
		renamed := func(key machineconfig.EncryptionKey) bool { return key.Secret.Text() == old.Secret.Text() }
		kept := func(key machineconfig.EncryptionKey) bool {
			return renamed(key) && key.Provider == old.Provider && key.Name == old.Name
		}
		if keys := desired.EncryptionKeys(); !slices.ContainsFunc(keys, kept) {
			value := desired.Document(machineconfig.ID{Kind: "KubeEtcdEncryptionConfig"}).Root()
			if value.Exists() || slices.ContainsFunc(keys, renamed) {
				refuse(value, "encryption key "+old.Name, "Secrets stored under that name could no longer be read")
			}
		}
	}
	p.guardKeys(n, live)
}

// guardKeys refuses keys that would not open a volume which the machine has.
func (p *planner) guardKeys(n *Node, live *machineconfig.Config) {
	running, wanted := live.Encryption(), n.Desired.Config.Encryption()
	for _, volume := range slices.Sorted(maps.Keys(wanted)) {
		from, known := running[volume]
		to := wanted[volume]
		if always := volume == "STATE" || volume == "EPHEMERAL"; !always && (!known || n.Seen.Volumes[volume].Location == "") {
			continue
		}
		// Talos opens a volume with any one key, and then enrols the others.
		shared := slices.ContainsFunc(from.Get("keys").Items(), func(old machineconfig.Value) bool {
			return slices.ContainsFunc(to.Get("keys").Items(), func(key machineconfig.Value) bool { return yamlfile.Equal(old.Node, key.Node) })
		})
		if (from.Get("keys").Exists() || to.Get("keys").Exists()) && !shared {
			p.report(finding.IdentityChange.Errorf("the encryption of %s would change with no key in common, "+
				"and the next boot could not open the partition", volume).On(n.Name).At(to.Source()).
				Fixf("to change keys, add the new one in another slot and apply that first; turning encryption on or off takes a wipe"))
		}
	}
}

// hazards reports what check finds on the planned nodes. One that a node has
// already only warns, so that it does not hold up unrelated work.
func (p *planner) hazards() {
	subjects := check.Subjects(p.Desired)
	found := slices.DeleteFunc(check.Run(p.Desired, subjects), func(f finding.Finding) bool {
		return f.Node != "" && p.plan.Node(f.Node) == nil
	})
	if found.HasErrors() {
		var running []check.Subject
		for _, subject := range subjects {
			if subject.Config, subject.Live = p.live[subject.Name], true; subject.Config != nil {
				running = append(running, subject)
			}
		}
		type hazard struct{ node, message string }
		already := map[hazard]bool{}
		for _, f := range check.Run(p.Desired, running) {
			already[hazard{f.Node, f.Message}] = true
		}
		for i, f := range found {
			n := p.plan.Node(f.Node)
			switch {
			case f.Severity != finding.Error || n == nil:
			case n.Action == ActionSkip:
				found[i].Severity = finding.Warning
			// The reboot is what such a hazard has been waiting for.
			case already[hazard{f.Node, f.Message}] && (n.Action != ActionReboot && n.Action != ActionUpgrade || !check.BreaksBoot(f.Code)):
				found[i].Severity, found[i].Message = finding.Warning, f.Message+" (the node has this already)"
			}
		}
	}
	p.report(found...)
}
