package schematic

import (
	"testing"

	"github.com/talward/talward/internal/model/spec"
)

// The ids are those that the Image Factory gives these schematics.
func TestInstallerFor(t *testing.T) {
	for image, want := range map[string]string{
		"{}":                              "factory.talos.dev/metal-installer/" + EmptyID,
		"{kernelArgs: [noapic, nolapic]}": "factory.talos.dev/metal-installer/9cba8e32753f91a16c1837ab8abf356af021706ef284aef07380780177d9a06c",
		"{meta: [{key: 0xa, value: foo}], platform: aws}": "factory.talos.dev/aws-installer/" +
			"d308a2a5ee2277bed5fbaa104fcbc8d59122abfa737df987a95b4ca763459a7f",
		"{overlay: {name: rpi_generic, image: siderolabs/sbc-raspberrypi}}": "factory.talos.dev/metal-installer/" +
			"ee21ef4a5ef808a9b7484cc0dda0f25075021691c8c09a276591eedb638ea1f9",
		"{secureBoot: true, wellKnownCertificates: true, factory: f:5000}": "f:5000/metal-installer-secureboot/" +
			"fa8e05f142a851d3ee568eb0a8e5841eaf6b0ebc8df9a63df16ac5ed2c04f3e6",
		"{installer: example.com/my/installer}": "example.com/my/installer",
	} {
		cluster, findings := spec.Parse("f", []byte(`{apiVersion: talward.dev/v1alpha1, kind: Cluster, name: c, endpoint: "https://c",
kubernetes: {version: 1.34.3}, talos: {version: 1.12.6, contract: 1.12}, pools: {p: {nodes: {a: {address: a}}}}, image: `+image+"}"))
		if cluster == nil {
			t.Fatal(findings)
		}
		if got, err := InstallerFor(cluster.Nodes[0].Image, cluster.Nodes[0].TalosVersion); err != nil || got.Reference != want+":v1.12.6" {
			t.Errorf("%s: got %s, %v", image, got.Reference, err)
		}
	}
	if id, _ := (Schematic{}).ID(); id != EmptyID {
		t.Errorf("the empty schematic has the id %s", id)
	}
}
