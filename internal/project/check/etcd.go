package check

import (
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
)

// etcd finds an image that does not go with the flags that Talos passes. Talos
// takes it, and etcd exits at its next start.
func (c *checker) etcd(s Subject) {
	if !s.ControlPlane {
		return
	}
	const down = "so etcd would not start"
	image := s.Config.Get("cluster.etcd.image")
	runs, newFlags := version.EtcdOn(s.TalosVersion, image.Text()), s.TalosVersion.Has(version.Etcd37)
	switch {
	case image.Text() == "" || runs == 0:
	case newFlags && runs < 6:
		c.report(s, image, finding.ControlPlaneBroken.Errorf("Talos %s passes --feature-gates, which etcd %s does not have, %s",
			s.TalosVersion.Minor, runs, down).
			Fixf("take the image out, and reboot the control planes on Talos 1.12 or 1.13, which bring etcd 3.6; then upgrade"))
	case !newFlags && runs >= 7:
		c.report(s, image, finding.ControlPlaneBroken.Errorf("Talos %s passes --experimental flags, which etcd %s does not have, %s",
			s.TalosVersion.Minor, runs, down).
			Fixf("take the image out: etcd 3.7 needs Talos %s", version.Etcd37.Since()))
	}
}
