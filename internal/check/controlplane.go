package check

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
)

const apiServerDown = "the API server would not start"

func (c *checker) podSecurity(s Subject) {
	if !s.ControlPlane {
		return
	}
	for _, plugin := range append(s.Config.Get("cluster.apiServer.admissionControl").Items(), s.Config.OfKind("KubeAdmissionControlConfig")...) {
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
			if level := plugin.Get("configuration", "defaults", mode); !slices.Contains([]string{"", "privileged", "baseline", "restricted"}, level.Text()) {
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

// reservedFlags are those that Talos refuses only when it renders the component.
var reservedFlags = []struct{ component, flags string }{
	{"apiServer", `authorization-config client-ca-file encryption-provider-config etcd-cafile etcd-certfile etcd-keyfile etcd-servers
		kubelet-client-certificate kubelet-client-key proxy-client-cert-file proxy-client-key-file requestheader-client-ca-file
		service-account-key-file service-account-signing-key-file tls-cert-file tls-private-key-file`},
	{"controllerManager", `authentication-kubeconfig authorization-kubeconfig cluster-signing-cert-file cluster-signing-key-file
		root-ca-file service-account-private-key-file`},
	{"scheduler", "authentication-kubeconfig authorization-kubeconfig config kubeconfig"},
	{"proxy", "kubeconfig"},
}

func (c *checker) components(s Subject) {
	if !s.ControlPlane {
		return
	}
	for _, reserved := range reservedFlags {
		section := "cluster." + reserved.component
		for flag, value := range s.Config.Get(section + ".extraArgs").Entries() {
			if slices.Contains(strings.Fields(reserved.flags), flag) || section+" "+flag == "cluster.apiServer tls-min-version" && s.TalosVersion.Minor >= 14 {
				c.report(s, value, finding.ControlPlaneBroken.Errorf("the flag %s of %s belongs to Talos, which would stop updating the component and not start it after a reboot", flag, reserved.component).
					Fixf("take it out"))
			}
		}
		for _, again := range repeats(s.Config.Get(section+".extraVolumes").Items(), func(v machineconfig.Value) machineconfig.Value { return v.Get("mountPath") }) {
			c.report(s, again, finding.ListedTwice.Errorf("%s mounts %s twice, so the kubelet would refuse its pod", reserved.component, again.Text()).
				Fixf("take one out: the lists of all layers add up"))
		}
	}
	if cloud := s.Config.Get("cluster.externalCloudProvider"); cloud.Get("enabled").Bool() && len(cloud.Get("manifests").Items()) == 0 {
		c.report(s, cloud, finding.Shadowed.Notef("externalCloudProvider installs no cloud controller, and a new node stays tainted until one runs").
			Fixf("install one, or list it under externalCloudProvider.manifests"))
	}
}
