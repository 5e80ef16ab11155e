package check

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// manifests finds an inline manifest that Talos stores as text and cannot read later.
func (c *checker) manifests(s Subject) {
	if !s.ControlPlane {
		return
	}
	for _, manifest := range s.Config.Manifests() {
		if _, err := manifest.Objects(); err != nil {
			c.report(s, manifest.Value, finding.ManifestRefused.Errorf("Talos cannot read %s, and so creates none of its objects: %v",
				manifest.Title, err).
				Fixf("correct the manifest; kubectl apply --dry-run=client says more"))
		}
	}
}

// kubeletMounts finds a mount on which the kubelet's container fails.
func (c *checker) kubeletMounts(s Subject) {
	for _, mount := range s.Config.Get("machine.kubelet.extraMounts").Items() {
		binds := slices.ContainsFunc(mount.Get("options").Items(), func(option machineconfig.Value) bool {
			return option.Text() == "bind" || option.Text() == "rbind"
		})
		if !binds && slices.Contains([]string{"", "bind", "none"}, mount.Get("type").Text()) {
			c.report(s, mount,
				finding.KubeletInvalid.Errorf("the kubelet would not start: the mount of %s has neither bind nor rbind among its options",
					mount.Get("destination").Text()).
					Fixf("add bind to options"))
		}
	}
}
