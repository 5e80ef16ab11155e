package talos

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

var offerers = map[network.ConfigLayer]facts.Offerer{
	network.ConfigOperator: facts.ByDHCP, network.ConfigPlatform: facts.ByPlatform, network.ConfigCmdline: facts.ByCmdline,
}

// readHostnames leaves them unread if it fails, which only makes the guard of a node's name stricter.
func (c *Conn) readHostnames(ctx context.Context, m *facts.Machine) error {
	specs, specsErr := safe.StateList[*network.HostnameSpec](ctx, c.client.COSI,
		resource.NewMetadata(network.ConfigNamespaceName, network.HostnameSpecType, "", resource.VersionUndefined))
	identity, identityErr := safe.StateGetByID[*cluster.Identity](ctx, c.client.COSI, cluster.LocalIdentity)
	address, addressErr := safe.StateGetByID[*network.NodeAddress](ctx, c.client.COSI, network.NodeAddressDefaultID)
	h := &m.Hostnames
	if h.Read = cmp.Or(specsErr, identityErr, addressErr) == nil; h.Read {
		h.NodeID = identity.TypedSpec().NodeID
		if addresses := address.TypedSpec().Addresses; len(addresses) == 1 {
			h.Address = addresses[0].Addr()
		}
		for spec := range specs.All() {
			if from, outside := offerers[spec.TypedSpec().ConfigLayer]; outside {
				client := strings.TrimSuffix(spec.Metadata().ID(), "/"+network.HostnameID)
				h.Offers = append(h.Offers, facts.Offer{From: from, Client: client, FQDN: spec.TypedSpec().FQDN()})
			}
		}
		// Within a layer Talos takes the first by its id.
		slices.SortFunc(h.Offers, func(a, b facts.Offer) int {
			return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Client, b.Client))
		})
	}
	return nil
}

// followOverride corrects the name of a node whose kubelet is told another than Talos's.
func (c *Conn) followOverride(ctx context.Context, m *facts.Machine) error {
	if m.NodeName == "" || !bytes.Contains(m.Active.Bytes, []byte(machineconfig.NameFlag)) {
		return nil
	}
	config, err := machineconfig.Parse(m.Active.Bytes)
	if err != nil {
		return err
	}
	if !config.NameOverride().Exists() || config.NodeName() == m.NodeName {
		return nil
	}
	m.NodeName = config.NodeName()
	return c.readPrograms(ctx, m)
}
