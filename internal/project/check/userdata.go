package check

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/userdata"
	"github.com/talward/talward/internal/project/hetznerpool"
)

// userData judges a Hetzner pool's worker config as the provider will.
func (c *checker) userData(s Subject, pool *hetznerpool.Pool, ca []byte) {
	config := userdata.Of(s.Config)
	findings := config.CheckJoin(userdata.Cluster{CA: ca})
	if _, err := config.Amend(pool.Taints); !findings.HasErrors() {
		findings.Add(finding.From(err, finding.UserDataInvalid)...)
	}
	for _, f := range findings {
		// The rules for every kind of pool have said some of this.
		if !slices.ContainsFunc(c.findings, func(said finding.Finding) bool {
			return said.Source == f.Source && said.Severity == finding.Error && (said.Code == finding.Duplicate || said.Code == finding.RoleMismatch)
		}) {
			c.findings.Add(f.At(cmp.Or(f.Source, s.PoolSource)))
		}
	}

	written := s.Config.Get("machine.kubelet.extraArgs").Get("register-with-taints")
	if !written.Exists() {
		written = s.Config.Get("machine.kubelet.extraConfig.registerWithTaints")
	}
	for _, taint := range config.Taints() {
		isKnown := slices.ContainsFunc(pool.Taints, func(known corev1.Taint) bool { return known.MatchTaint(&taint) })
		if !isKnown && taint.Key != userdata.UnregisteredTaint && taint.Effect != corev1.TaintEffectPreferNoSchedule {
			c.report(s, written, finding.PoolTaintUnknown.Errorf("Karpenter does not know of the taint %s, "+
				"and would keep ordering servers for pods that cannot run on them", taint.Key).
				Fixf("add %q to the pool's taints, or to hetzner.startupTaints if something lifts it", taint.ToString()))
		}
	}
}
