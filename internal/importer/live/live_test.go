package live

import (
	"testing"

	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/schematic"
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
