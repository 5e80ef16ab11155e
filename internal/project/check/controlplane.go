package check

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

const apiServerDown = "the API server would not start"

func admissionPlugins(config *machineconfig.Config) []machineconfig.Value {
	return append(config.Get("cluster.apiServer.admissionControl").Items(), config.OfKind("KubeAdmissionControlConfig")...)
}

func (c *checker) podSecurity(s Subject) {
	if !s.ControlPlane {
		return
	}
	for _, plugin := range admissionPlugins(s.Config) {
		if plugin.Get("name").Text() != "PodSecurity" {
			continue
		}
		for kind, list := range plugin.Get("configuration", "exemptions").Entries() {
			for _, again := range repeats(list.Items(), func(v machineconfig.Value) machineconfig.Value { return v }) {
				c.report(s, again, finding.ListedTwice.Errorf("PodSecurity exempts %s twice in %s, and %s", again.Text(), kind, apiServerDown).
					Fixf("take it out: lists add up, and Talos exempts kube-system already"))
			}
		}
		for _, mode := range []string{"enforce", "audit", "warn"} {
			level := plugin.Get("configuration", "defaults", mode)
			if !slices.Contains([]string{"", "privileged", "baseline", "restricted"}, level.Text()) {
				c.report(s, level, finding.ControlPlaneBroken.Errorf("PodSecurity has no level %q, and %s", level.Text(), apiServerDown).
					Fixf("choose one of privileged, baseline, restricted"))
			}
		}
	}
}

// repeats returns the keys that an earlier item has too.
func repeats(items []machineconfig.Value, keyOf func(machineconfig.Value) machineconfig.Value) (again []machineconfig.Value) {
	seen := map[string]bool{}
	for _, item := range items {
		key := keyOf(item)
		if seen[key.Text()] {
			again = append(again, key)
		}
		seen[key.Text()] = true
	}
	return again
}

func (c *checker) components(s Subject) {
	if !s.ControlPlane {
		return
	}
	for _, p := range programs {
		byMountPath := func(v machineconfig.Value) machineconfig.Value { return v.Get("mountPath") }
		for _, again := range repeats(s.Config.Get("cluster."+p.section+".extraVolumes").Items(), byMountPath) {
			c.report(s, again, finding.ListedTwice.Errorf("%s mounts %s twice, so the kubelet would refuse its pod", p.section, again.Text()).
				Fixf("take one out: the lists of all layers add up"))
		}
	}
	if cloud := s.Config.Get("cluster.externalCloudProvider"); cloud.Get("enabled").Bool() && len(cloud.Get("manifests").Items()) == 0 {
		c.report(s, cloud,
			finding.Shadowed.Notef("externalCloudProvider installs no cloud controller, and a new node stays tainted until one runs").
				Fixf("install one, or list it under externalCloudProvider.manifests"))
	}
}

// kubeletLag is how many minor releases a kubelet may be behind the API server.
const kubeletLag = 3

func (c *checker) skew(subjects []Subject) {
	var servers []version.Minor
	for _, s := range subjects {
		if tag, err := version.OfImage(s.Config.Get("cluster.apiServer.image").Text()); err == nil && s.ControlPlane {
			servers = append(servers, tag.Minor)
		}
	}
	for _, s := range subjects {
		image := s.Config.Get("machine.kubelet.image")
		switch tag, err := version.OfImage(image.Text()); {
		case err != nil || len(servers) == 0:
		case tag.Minor > slices.Min(servers):
			c.report(s, image, finding.VersionSkew.Errorf("Kubernetes does not support a kubelet (%s) that is newer than an API server (%s)",
				tag.Minor, slices.Min(servers)).
				Fixf("take the image out of the patch, and use kubernetes.version"))
		case tag.Minor < slices.Max(servers)-kubeletLag:
			c.report(s, image, finding.VersionSkew.Warnf("the kubelet (%s) is more than %d releases behind an API server (%s)",
				tag.Minor, kubeletLag, slices.Max(servers)).
				Fixf("take the image out of the patch, and use kubernetes.version"))
		}
	}
}
