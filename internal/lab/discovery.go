package lab

import (
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	talosmachine "github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
)

// roster is what the discovery service knew at one moment: the members by cluster id.
// Machines share it, and it never changes.
type roster struct {
	taken   time.Time
	members map[string][]cluster.MemberSpec
}

func (l *Lab) discovered() *roster {
	if l.roster != nil && time.Since(l.roster.taken) < controllerTick*time.Duration(max(len(l.machines)/crowd, 1)) {
		return l.roster
	}
	l.roster = &roster{taken: time.Now(), members: map[string][]cluster.MemberSpec{}}
	for _, m := range l.machines {
		peer := m.boot
		if !peer.up() || len(peer.announced) == 0 {
			continue
		}
		// The node's identity is kept in STATE.
		_, state := peer.find("STATE")
		member := cluster.MemberSpec{
			NodeID: state.uuid, Hostname: peer.hostname(), Addresses: peer.announced,
			MachineType: talosmachine.TypeWorker, OperatingSystem: peer.osImage(),
		}
		if peer.effective.controlPlane {
			member.MachineType = talosmachine.TypeControlPlane
		}
		id := peer.effective.clusterID
		l.roster.members[id] = append(l.roster.members[id], member)
	}
	return l.roster
}

// discover is cluster discovery: the machines that are up with the same cluster id.
// One that is cut off neither announces a change nor learns of any.
func (b *boot) discover() {
	if !b.inCluster() {
		return
	}
	if b.announced, b.members = nil, nil; b.effective.discovers {
		b.announced = onlyLoopback(b.stack.current())
		b.members = b.lab.discovered().members[b.effective.clusterID]
	}
	if b.showsMembers {
		b.publishMembers()
	}
}

// publishMembers is left until a client asks, since every machine has every member.
func (b *boot) publishMembers() {
	b.showsMembers = true
	members := make([]resource.Resource, len(b.members))
	for i, spec := range b.members {
		member := cluster.NewMember(cluster.NamespaceName, spec.Hostname)
		*member.TypedSpec(), members[i] = spec, member
	}
	b.publishOnly(&cluster.Member{}, "", members)
}
