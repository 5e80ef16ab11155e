package check

import (
	"strconv"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// kubeletKey is the same for nodes that share their kubelet settings.
type kubeletKey struct {
	config, flags     string
	talos, kubernetes version.Minor
	controlPlane      bool
}

func (c *checker) kubelet(s Subject) {
	config, flags := s.Config.Get("machine.kubelet.extraConfig"), s.Config.Get("machine.kubelet.extraArgs")
	if !config.Exists() && !flags.Exists() {
		return
	}
	key := kubeletKey{
		yamlfile.Key(config.Node), yamlfile.Key(flags.Node), s.TalosVersion.Minor, c.cluster.KubernetesVersion.Minor, s.ControlPlane,
	}
	if tag, err := version.OfImage(s.Config.Get("machine.kubelet.image").Text()); err == nil {
		key.kubernetes = tag.Minor
	}
	problems, known := c.kubelets[key]
	if !known {
		settings := kubelet.Settings{Talos: key.talos, Kubernetes: key.kubernetes, ControlPlane: s.ControlPlane}
		var err error
		// What is not a mapping has been refused with the patch.
		if settings.Config, settings.Flags, err = s.Config.KubeletSettings(); err != nil {
			return
		}
		problems = kubelet.Check(settings)
		c.kubelets[key] = problems
	}
	for _, problem := range problems {
		if problem.Flag != "" {
			c.report(s, flags.Get(problem.Flag), problem.Finding)
		} else {
			c.report(s, nearest(config, problem.Path), problem.Finding)
		}
	}
}

// nearest follows keys and list positions as far as they exist.
func nearest(v machineconfig.Value, path []string) machineconfig.Value {
	for _, step := range path {
		next := v.Get(step)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(v.Items()) {
			next = v.Items()[i]
		}
		if next.Node == nil {
			break
		}
		v = next
	}
	return v
}
