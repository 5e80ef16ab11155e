package talos

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"

	"github.com/talward/talward/internal/model/facts"
)

func TestReadPresets(t *testing.T) {
	resources := state.WrapCore(namespaced.NewState(inmem.Build))
	for i, given := range []network.AddressSpecSpec{
		{LinkName: "eth0", ConfigLayer: network.ConfigPlatform},
		{LinkName: "enp1s0", ConfigLayer: network.ConfigCmdline},
		{LinkName: "eth0", ConfigLayer: network.ConfigMachineConfiguration},
		{LinkName: "eth0", ConfigLayer: network.ConfigOperator},
		{LinkName: "eth9", ConfigLayer: network.ConfigPlatform},
	} {
		address := network.NewAddressSpec(network.ConfigNamespaceName, fmt.Sprint(i))
		given.Address = netip.MustParsePrefix(fmt.Sprintf("192.0.2.%d/24", i))
		*address.TypedSpec() = given
		if err := resources.Create(t.Context(), address); err != nil {
			t.Fatal(err)
		}
	}
	seen := facts.Network{Links: []facts.Link{{Name: "eth0", AltNames: []string{"enp1s0"}}}}
	(&Conn{client: &client.Client{COSI: resources}}).readPresets(t.Context(), &seen)
	if got := fmt.Sprint(seen.Links[0].FromPlatform, seen.Links[0].FromCmdline); got != "[192.0.2.0] [192.0.2.1]" {
		t.Errorf("got %s", got)
	}
}

func TestALeaseIsThePlatformsIfThatRunsTheClient(t *testing.T) {
	resources := state.WrapCore(namespaced.NewState(inmem.Build))
	platform := network.NewPlatformConfig(network.NamespaceName, network.PlatformConfigActiveID)
	platform.TypedSpec().Operators = []network.OperatorSpecSpec{{Operator: network.OperatorDHCP4, LinkName: "eth0"}}
	if err := resources.Create(t.Context(), platform); err != nil {
		t.Fatal(err)
	}
	for i, from := range []struct{ operator, link string }{{"dhcp4", "eth0"}, {"vip", "eth0"}, {"dhcp4", "eth1"}} {
		prefix := netip.MustParsePrefix(fmt.Sprintf("192.0.2.%d/24", i))
		address := network.NewAddressSpec(network.ConfigNamespaceName, from.operator+"/"+from.link+"/"+network.AddressID(from.link, prefix))
		*address.TypedSpec() = network.AddressSpecSpec{LinkName: from.link, Address: prefix, ConfigLayer: network.ConfigOperator}
		if err := resources.Create(t.Context(), address); err != nil {
			t.Fatal(err)
		}
	}
	seen := facts.Network{Links: []facts.Link{{Name: "eth0"}, {Name: "eth1"}}}
	(&Conn{client: &client.Client{COSI: resources}}).readPresets(t.Context(), &seen)
	if got := fmt.Sprint(seen.Links[0].FromPlatform, seen.Links[1].FromPlatform); got != "[192.0.2.0] []" {
		t.Errorf("got %s", got)
	}
}
