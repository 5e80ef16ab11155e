package check

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/metadata"
)

// ownMetadata judges the cluster file's labels and taints. They are hazards, and no
// errors of the format, so that a file which has them still renders.
func (c *checker) ownMetadata(s Subject) {
	settings := s.Settings
	if s.Live {
		settings.Labels = slices.DeleteFunc(slices.Clone(s.Labels), func(label spec.Entry[spec.Text]) bool {
			return !metadata.Item{Key: label.Key.Value, Value: label.Value.Value}.IsIn(s.Config)
		})
		settings.Taints = slices.DeleteFunc(slices.Clone(s.Taints), func(taint spec.Taint) bool {
			return !metadata.Item{Key: taint.Key.Value, Value: taint.Value.Value, Effect: taint.Effect.Value}.IsIn(s.Config)
		})
	}
	c.findings.Add(slices.Concat(metadata.Check(settings, metadata.Own), metadata.Tolerations(settings, false)).On(s.Name)...)
}

// workerMetadata finds what Kubernetes does not let a worker write to its Node.
// Talos writes labels, taints and its cordon in one update, so all fail together.
func (c *checker) workerMetadata(s Subject) {
	if s.ControlPlane {
		return
	}
	const blocks = "the refusal also blocks its other labels and Talos's own cordon"
	taints := s.Config.Get("machine.nodeTaints")
	for key, taint := range taints.Entries() {
		// Talos leaves a taint alone that the Node has had from the start.
		if registersWith(s.Config, key) {
			continue
		}
		f := finding.WorkerTaint.Errorf("a worker may not taint itself, so %s in %s is never set, and %s", key, taints.Field(), blocks)
		if s.TalosVersion.Has(version.RegistersTaints) {
			f = finding.WorkerTaint.Warnf("%s in %s is set only when a worker first joins; on a joined worker it is refused, and %s",
				key, taints.Field(), blocks)
		}
		spelled := key + ":" + strings.TrimPrefix(taint.Text(), ":")
		if strings.Contains(strings.TrimPrefix(taint.Text(), ":"), ":") {
			spelled = key + "=" + taint.Text()
		}
		c.report(s, taint, f.Fixf("move it to the cluster file as taints: [%q]", spelled))
	}
	for key, label := range s.Config.Get("machine.nodeLabels").Entries() {
		if !kubelet.MaySetLabel(key) {
			f := finding.WorkerLabel.Errorf("a worker may not give itself the label %s, and %s", key, blocks)
			if role, isRole := strings.CutPrefix(key, spec.RolePrefix); isRole {
				f = f.Fixf("move it to the cluster file as roles: [%q]", role)
			} else if metadata.OnMachine(key) {
				f = f.Fixf("move it to labels in the cluster file, and talward sets it through Kubernetes")
			} else {
				f = f.Fixf("take it out of the patch, and run: kubectl label node NODE %s", shell.Operand(key+"="+c.plain(label)))
			}
			c.report(s, label, f)
		}
	}
}

// registersWith reports whether the kubelet creates its Node with a taint of the key.
func registersWith(config *machineconfig.Config, key string) bool {
	if flag := config.Get("machine.kubelet.extraArgs").Get("register-with-taints"); flag.Exists() {
		for value := range flag.Leaves() {
			if taints := "," + value.Text(); strings.Contains(taints, ","+key+"=") || strings.Contains(taints, ","+key+":") {
				return true
			}
		}
		return false
	}
	return slices.ContainsFunc(config.Get("machine.kubelet.extraConfig.registerWithTaints").Items(), func(taint machineconfig.Value) bool {
		return taint.Get("key").Text() == key
	})
}

// plain returns a scalar's text, or its mask if it is a secret.
func (c *checker) plain(v machineconfig.Value) string {
	if c.redactor.Hides(v) {
		return c.redactor.Show(v)
	}
	return v.Text()
}
