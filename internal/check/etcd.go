package check

import (
	"strings"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/version"
)

// etcd finds an image or a flag that does not go with the flags that Talos passes. Talos
// takes either, and etcd exits at its next start.
func (c *checker) etcd(s Subject) {
	if !s.ControlPlane {
		return
	}
	const down = "so etcd would not start"
	image, flags := s.Config.Get("cluster.etcd.image"), s.Config.Get("cluster.etcd.extraArgs")
	runs, newFlags := version.EtcdOn(s.TalosVersion, image.Text()), s.TalosVersion.Minor >= version.FirstWithEtcd37
	switch {
	case image.Text() == "" || runs == 0:
	case newFlags && runs < 6:
		c.report(s, image, finding.ControlPlaneBroken.Errorf("Talos %s passes --feature-gates, which etcd %s does not have, %s", s.TalosVersion.Minor, runs, down).
			Fixf("take the image out, and reboot the control planes on Talos 1.12 or 1.13, which bring etcd 3.6; then upgrade"))
	case !newFlags && runs >= 7:
		c.report(s, image, finding.ControlPlaneBroken.Errorf("Talos %s passes --experimental flags, which etcd %s does not have, %s", s.TalosVersion.Minor, runs, down).
			Fixf("take the image out: etcd 3.7 needs Talos %s", version.FirstWithEtcd37))
	}
	onlyTLS13 := newFlags || flags.Get("tls-min-version").Text() == "TLS1.3"
	for flag, value := range flags.Entries() {
		switch {
		case onlyTLS13 && (flag == "cipher-suites" && value.Exists() && (value.Text() != "" || len(value.Items()) > 0) || flag == "tls-max-version" && value.Text() == "TLS1.2"):
			c.report(s, value, finding.ControlPlaneBroken.Errorf("etcd is given TLS 1.3 as its least version and then refuses %s, %s", flag, down).Fixf("take it out"))
		case runs >= 7 && strings.HasPrefix(flag, "experimental-"):
			c.report(s, value, finding.ControlPlaneBroken.Errorf("etcd %s has no flag %s, %s", runs, flag, down).
				Fixf("take it out; most such flags are now spelled without experimental-, from etcd 3.6 on"))
		}
	}
}
