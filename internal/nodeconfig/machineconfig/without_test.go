package machineconfig_test

import (
	"testing"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

func TestWithoutLeavesNothingEmptyAndSharesTheRest(t *testing.T) {
	const header = "---\napiVersion: v1alpha1\nkind: "
	parse := func(text string) *machineconfig.Config {
		config, err := machineconfig.Parse([]byte("version: v1alpha1\n" + text))
		if err != nil {
			t.Fatal(err)
		}
		return config
	}
	whole := "machine: {type: worker, sysctls: {a.b: '1'}, " +
		"network: {interfaces: [{interface: a}, {interface: b}, {interface: c, vlans: [{vlanId: 1}]}]}}\n" +
		header + "SysctlConfig\nparams: {c.d: '1'}\n" + header + "LinkConfig\nname: x\n" + header + "LinkConfig\nname: z\n"
	config := parse(whole)
	devices, links := config.Get("machine.network.interfaces").Items(), config.OfKind("LinkConfig")
	sysctls := config.All("machine.sysctls")

	rest, err := config.Without(devices[0], devices[1], devices[2].Get("vlans").Items()[0], links[0],
		sysctls[0].Get("c.d"), sysctls[1].Get("a.b"), links[1].Get("mtu"))
	if err != nil {
		t.Fatal(err)
	}
	want, _ := parse("machine: {type: worker, network: {interfaces: [{interface: c}]}}\n" + header + "LinkConfig\nname: z\n").Bytes()
	if got, _ := rest.Bytes(); string(got) != string(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if rest.Documents()[1] != links[1].Document || len(machineconfig.Diff(config, parse(whole))) > 0 {
		t.Error("an untouched document was copied, or the config itself changed")
	}
}
