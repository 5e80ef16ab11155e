package check

import "github.com/talward/talward/internal/base/finding"

func (c *checker) role(s Subject) {
	switch role := s.Config.Get("machine.type"); {
	case s.Config.IsControlPlane() != s.ControlPlane:
		c.report(s, role,
			finding.RoleMismatch.Errorf("machine.type is %s in a pool of %s nodes, so the node would be handled without the right gates",
				role.Text(), s.Role()).Fixf("remove machine.type from the patch, and move the node to a pool with the right controlPlane setting"))
	case role.Text() == "init":
		c.report(s, role, finding.InitType.Errorf("with machine.type init, the node starts a second etcd cluster whenever its data is empty").
			Fixf("remove machine.type from the patch: talward bootstraps etcd itself"))
	}
}

func (c *checker) controlPlaneCount([]Subject) {
	if planes := c.cluster.ControlPlanes(); len(planes) > 0 && len(planes)%2 == 0 {
		c.findings.Add(finding.EvenControlPlanes.Warnf("etcd survives no more failures with %d members than with %d", len(planes), len(planes)-1).
			At(planes[0].PoolSource).Fixf("use an odd number of control planes"))
	}
}
