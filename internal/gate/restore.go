package gate

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// Backup refuses a file that may not be a true copy of this cluster's data. ca is the
// Kubernetes CA of the secrets, as PEM.
func Backup(b *facts.Backup, ca []byte) (findings finding.List) {
	file := finding.Source{File: b.Path}
	if b.Raw {
		findings.Add(finding.SnapshotUnverified.Errorf("the file has no checksum, as a copy of a member's database has none; "+
			"its %d keys can be read, but a changed value would not show", b.Keys).
			At(file).Fixf("use a snapshot if there is one that is new enough"))
	}
	switch {
	case b.Keys == 0:
		findings.Add(finding.SnapshotDamaged.Errorf("the database is empty").At(file).Fixf("use another snapshot"))
	case b.CA == "":
		findings.Add(finding.SnapshotForeign.Warnf("whose snapshot this is cannot be told: " +
			"it has no readable ConfigMap kube-system/kube-root-ca.crt").At(file))
	case !holdsCertificate([]byte(b.CA), ca):
		findings.Add(finding.SnapshotForeign.Errorf("the snapshot is of a cluster with another Kubernetes CA; " +
			"with other secrets, its Secrets cannot be decrypted").At(file).
			Fixf("use a snapshot of this cluster, or the secrets that this one was taken under; " +
				"only one from before a rotation of the CA is safe to accept"))
	}
	return findings
}

func holdsCertificate(bundle, certificate []byte) bool {
	wanted, _ := pem.Decode(certificate)
	for block, rest := pem.Decode(bundle); block != nil && wanted != nil; block, rest = pem.Decode(rest) {
		if bytes.Equal(block.Bytes, wanted.Bytes) {
			return true
		}
	}
	return false
}

// Restore refuses to restore etcd while the old cluster lives, or may. The one exception is
// a cluster of one member, which has no other way to a wiped disk.
func Restore(cluster *facts.Cluster) finding.List {
	var signs, doubts []string
	if cluster.Kubernetes.Reachable {
		signs = append(signs, "Kubernetes answers")
	}
	for _, m := range cluster.ControlPlanes() {
		switch {
		case m.Etcd.Leader != 0:
			signs = append(signs, "etcd on "+m.Name+" has a leader")
		case m.Access != facts.Maintenance && !m.Settled():
			doubts = append(doubts, etcdProblem(m))
		}
	}
	for _, m := range cluster.Machines {
		for _, peer := range m.Traces.ControlPlanes {
			if !slices.ContainsFunc(cluster.Machines, func(o facts.Machine) bool { return sameHost(peer, o.Name) || sameHost(peer, o.NodeName) }) {
				doubts = append(doubts, fmt.Sprintf("%s sees a control plane %s that is not in the file", m.Name, peer))
			}
		}
	}
	var findings finding.List
	switch {
	case IsSoleMember(cluster):
		name := cluster.ControlPlanes()[0].Name
		findings.Add(finding.RebuildSoleMember.Errorf("etcd works, and %s is its only member: "+
			"Kubernetes is down from the wipe until the restore ends", name).On(name).
			Fixf("go ahead only to cure a full or broken /var, with a snapshot that is just taken; " +
				"talward takes another before the wipe, and stops if that has more"))
	case len(signs) > 0:
		return finding.List{finding.EtcdAlive.Errorf("the cluster is alive, and a restore would throw its data away: %s", summary(signs)).
			Fixf("talward doctor shows what is wrong, and talward repair NODE mends one broken member.\n"+
				"To go back to the snapshot all the same, save the present data with talward etcd snapshot, and clear the control planes:\n"+
				"talosctl --nodes %s reset --graceful=false --reboot --system-labels-to-wipe %s",
				addresses(cluster.ControlPlanes()), EtcdVolume(cluster.ControlPlanes()...))}
	}
	// A sole member is not spared these: they would stop its restore after the wipe.
	if len(doubts) > 0 {
		findings.Add(finding.RestoreUnproven.Errorf("the old cluster may be alive out of sight, and a restore would start a second: %s",
			summary(doubts)).
			Fixf("bring those machines back, or make sure that they are off and stay off until their disks are wiped"))
	}
	return findings
}

func addresses(machines []facts.Machine) string {
	var all []string
	for _, m := range machines {
		all = append(all, m.Address)
	}
	return strings.Join(all, ",")
}

// EtcdVolume returns the volume that holds etcd's data on the machines.
func EtcdVolume(machines ...facts.Machine) string {
	if slices.ContainsFunc(machines, func(m facts.Machine) bool { return len(Partitions(m, "ETCD")) == 0 }) {
		return "EPHEMERAL"
	}
	return "ETCD"
}

// IsSoleMember reports whether the file's one control plane runs an etcd with no other member.
func IsSoleMember(cluster *facts.Cluster) bool {
	planes := cluster.ControlPlanes()
	return len(planes) == 1 && len(planes[0].Etcd.Members) == 1 && planes[0].Etcd.Members[0].ID == planes[0].Etcd.MemberID
}

// EtcdData says whether a configured control plane holds any.
func EtcdData(m facts.Machine) facts.Answer {
	if m.Etcd.Running {
		return facts.Yes
	}
	return m.Traces.EtcdData
}

// Rejoin reports whether only a reboot makes an empty control plane try to join again, and
// refuses one that would change its config.
func Rejoin(m facts.Machine) (needsReboot bool, refusal finding.List) {
	needsReboot = m.Traces.EtcdFailed && EtcdData(m) == facts.No
	if needsReboot && m.Persistent.Bytes != nil && !bytes.Equal(m.Persistent.Bytes, m.Active.Bytes) {
		refusal.Add(finding.StagedConfig.Errorf("etcd has given up joining, "+
			"and the reboot that cures this would load another config than the one that runs").On(m.Name).
			Fixf("if that config is wanted: talosctl reboot --nodes %s; then run the same command again", m.Address))
	}
	return needsReboot, refusal
}

// RestoreLoss names what the wipe of a control plane's old member destroys. Kubernetes
// is down as a rule, so the claims are those that the snapshot knows. held is nil if the member's data could not be read.
func RestoreLoss(b, held *facts.Backup, t Target) finding.Finding {
	lost := []string{"its etcd data, " + lead(b, held) + " (talward saves a copy first)"}
	if t.Loss.Takes("EPHEMERAL") {
		for _, claim := range b.Claims[t.kubernetesName()] {
			if t.losesClaim(claim) {
				lost = append(lost, fmt.Sprintf("the volume of %s at %s", claim.Name, claim.Path))
			}
		}
		slices.Sort(lost[1:])
		lost = append(lost, "all else on EPHEMERAL: images, logs, and any hostPath folder, Longhorn replica or Ceph mon there")
	}
	return finding.LocalData.Errorf("the wipe of %s destroys:%s", strings.Join(t.Loss.Volumes, " and "), indented(lost)).On(t.Name).
		Fixf("to restore the newest data that survives, save that with talward etcd snapshot and restore it instead.\n"+
			"Copy what else you need with talosctl cp; then name the node and pass --accept %s", finding.LocalData)
}
