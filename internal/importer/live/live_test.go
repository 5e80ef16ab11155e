package live

import (
	"testing"

	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

func TestTheImportedImageIsTheOneThatTheNodeRuns(t *testing.T) {
	const stock, plain = "ghcr.io/siderolabs/installer", "/" + schematic.EmptyID
	for _, c := range []struct {
		configured, platform, schematic string
		secure                          bool
		want                            string
	}{
		{stock, "metal", "", false, stock},
		{stock, "nocloud", schematic.EmptyID, false, "factory.talos.dev/nocloud-installer" + plain},
		{stock, "aws", "", false, "factory.talos.dev/aws-installer" + plain},
		{stock, "metal", schematic.EmptyID, true, "factory.talos.dev/metal-installer-secureboot" + plain},
		{"mirror.example.com/metal-installer" + plain, "hcloud", schematic.EmptyID, false, "mirror.example.com/hcloud-installer" + plain},
		{"example.com/own", "aws", "", true, "example.com/own"},
	} {
		config, err := machineconfig.Parse([]byte("machine: {install: {image: '" + c.configured + ":v1.13.9'}}"))
		if err != nil {
			t.Fatal(err)
		}
		m, n := &machine{config: config}, &importer.Node{}
		m.Platform, m.Schematic, m.SecureBoot = c.platform, c.schematic, c.secure
		describeImage(n, m)
		if got, err := n.Installer("v1.13.9"); err != nil || got.Reference != c.want+":v1.13.9" {
			t.Errorf("%+v: got %s, %v", c, got.Reference, err)
		}
	}
}

func TestFreeTextGoesToThePrivatePatch(t *testing.T) {
	for text, want := range map[string]bool{
		"env: {LICENCE: abc}": true,
		"nodeAnnotations: {notify: 'https://hooks.example.com/T0/x'}": true,
		"install: {extraKernelArgs: [vpn.auth=abcdef]}":               true,
		"sysctls: {vm.nr_hugepages: '1024'}":                          false,
		"nodeLabels: {env: prod}":                                     false,
		"kubelet: {extraArgs: {rotate-server-certificates: 'true'}}":  false,
	} {
		config, err := machineconfig.Parse([]byte("machine: {" + text + "}"))
		if err != nil {
			t.Fatal(err)
		}
		if got := topicOf(machineconfig.Amendment{Value: config.Documents()[0].Root()}, &machineconfig.Redactor{}); (got == secretTopic) != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestASchematicWithASecretIsNamedByItsID(t *testing.T) {
	config, err := machineconfig.Parse([]byte("machine: {}"))
	if err != nil {
		t.Fatal(err)
	}
	m, n := &machine{config: config}, &importer.Node{}
	m.Schematic, m.SchematicText = "abc", "customization: {extraKernelArgs: ['siderolink.api=https://example.com?jointoken=x']}"
	withheld := describeImage(n, m)
	if got, _ := importer.Marshal(n.Settings); !withheld || string(got) != "image:\n  schematic: abc\n" {
		t.Errorf("%v: %s", withheld, got)
	}
}
