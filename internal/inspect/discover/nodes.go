package discover

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/spec"
)

// has reports whether the box answered at an address, or holds it.
func (b *box) has(address string) bool {
	return slices.Contains(b.addresses, address) ||
		slices.ContainsFunc(held(b.Machine), func(ip netip.Addr) bool { return ip.String() == address })
}

func (b *box) isWhereExpected(node *spec.Node) bool {
	return b.has(node.Address) || b.has(node.Install.Address.Value)
}

// recognise says which box each node of the cluster file is. A node's machine
// block counts for more than its address, which DHCP may have given to another.
func recognise(nodes []*spec.Node, boxes []*box) (map[*box]*spec.Node, finding.List) {
	known := map[*box]*spec.Node{}
	var findings finding.List
	var byAddress []*spec.Node
	for _, node := range nodes {
		var fitting []*box
		for _, b := range boxes {
			wrong := gate.Identity(node, b.Machine)
			if len(wrong) == 0 {
				fitting = append(fitting, b)
			} else if b.isWhereExpected(node) {
				wrong[0].Severity = finding.Warning
				findings.Add(wrong[0])
			}
		}
		if len(fitting) != 1 || !namesABox(node.Machine) {
			byAddress = append(byAddress, node)
			continue
		}
		b := fitting[0]
		known[b] = cmp.Or(known[b], node)
		// What a host name stands for is not known here.
		if _, isIP := parseAddress(cmp.Or(node.Install.Address.Value, node.Address)); isIP && !b.isWhereExpected(node) {
			findings.Add(finding.NodeElsewhere.Warnf("its machine answers at %s, but the file looks for it at %s",
				b.Address, cmp.Or(node.Install.Address.Value, node.Address)).
				On(node.Name).At(node.Source).Fixf("set the node's install.address to %s", b.Address))
		}
	}
	for _, node := range byAddress {
		if i := slices.IndexFunc(boxes, func(b *box) bool {
			return known[b] == nil && b.isWhereExpected(node) && len(gate.Identity(node, b.Machine)) == 0
		}); i >= 0 {
			known[boxes[i]] = node
		}
	}
	return known, findings
}

func namesABox(m spec.Machine) bool {
	return !placeholderUUID(m.UUID.Value) || !placeholderSerial(m.Serial.Value) || !placeholderMAC(m.MAC.Value)
}
