package check

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/component"
)

// programs lists the sections of the config that give a control plane's programs their flags.
var programs = []struct {
	section string
	// program is empty where talward has no table of flags.
	program component.Program
	// reserved are the flags that Talos refuses only when it renders the component.
	reserved string
}{
	{"apiServer", component.APIServer, `authorization-config client-ca-file encryption-provider-config
		etcd-cafile etcd-certfile etcd-keyfile etcd-servers
		kubelet-client-certificate kubelet-client-key proxy-client-cert-file proxy-client-key-file requestheader-client-ca-file
		service-account-key-file service-account-signing-key-file tls-cert-file tls-private-key-file`},
	{"controllerManager", component.ControllerManager, `authentication-kubeconfig authorization-kubeconfig
		cluster-signing-cert-file cluster-signing-key-file
		root-ca-file service-account-private-key-file`},
	{"scheduler", component.Scheduler, "authentication-kubeconfig authorization-kubeconfig config kubeconfig"},
	{"proxy", "", "kubeconfig"},
	{"etcd", component.Etcd, `auto-tls cert-file client-cert-auth data-dir key-file listen-client-urls listen-peer-urls name peer-auto-tls
		peer-cert-file peer-client-cert-auth peer-key-file peer-trusted-ca-file trusted-ca-file`},
}

// reservedOn returns the flags of a section that only some releases of Talos refuse.
func reservedOn(talos version.Minor, section string) string {
	switch {
	case section == "etcd" && !talos.Has(version.Etcd37):
		return "experimental-compact-hash-check-enabled experimental-initial-corrupt-check experimental-watch-progress-notify-interval"
	case section == "etcd":
		return "feature-gates listen-client-http-urls tls-min-version watch-progress-notify-interval"
	case section == "apiServer" && talos.Has(version.PassesTLSVersion):
		return "tls-min-version"
	}
	return ""
}

// flags finds the flags that Talos keeps for itself, and those on which a program exits.
func (c *checker) flags(s Subject) {
	if !s.ControlPlane {
		return
	}
	for _, p := range programs {
		section := "cluster." + p.section
		args := s.Config.Get(section + ".extraArgs")
		flags := args.Flags()
		for flag, value := range args.Entries() {
			if slices.Contains(strings.Fields(p.reserved+" "+reservedOn(s.TalosVersion.Minor, p.section)), flag) {
				c.report(s, value, finding.ControlPlaneBroken.Errorf("the flag %s of %s belongs to Talos, "+
					"which accepts it now and would not start the component after a reboot", flag, p.section).
					Fixf("take it out"))
				delete(flags, flag)
			}
		}
		if p.program == "" || len(flags) == 0 || s.Config.Disables(string(p.program)) {
			continue
		}
		settings := component.Settings{Program: p.program, Release: c.releaseOf(s, p.program, section), Talos: s.TalosVersion.Minor, Flags: flags}
		settings.Mounts, settings.Files = mountsOf(s, section)
		for _, plugin := range admissionPlugins(s.Config) {
			settings.Configured = append(settings.Configured, plugin.Get("name").Text())
		}
		for _, subnet := range s.Config.Get(podSubnets).Items() {
			settings.PodSubnets = append(settings.PodSubnets, prefixOf(subnet))
		}
		for _, problem := range component.Check(settings) {
			// The rules rest on the flags that Talos adds, which talward knows only for the releases that it manages.
			if s.TalosVersion.Minor < version.OldestManaged {
				problem.Severity = finding.Warning
			}
			c.report(s, args.Get(problem.Flag), problem.Finding)
		}
	}
}

// releaseOf returns the minor version of the program that the node would start.
func (c *checker) releaseOf(s Subject, program component.Program, section string) int {
	image := s.Config.Get(section + ".image").Text()
	if program == component.Etcd {
		// A Talos that talward does not know has an etcd that it may not know.
		if image == "" && s.TalosVersion.Minor > version.Newest {
			return component.UnknownEtcd
		}
		return int(version.EtcdOn(s.TalosVersion, image))
	}
	tag, _ := version.OfImage(image)
	return int(cmp.Or(tag.Minor, c.cluster.KubernetesVersion.Minor))
}

// mountsOf returns where a component's extraVolumes are mounted, and what machine.files puts there.
func mountsOf(s Subject, section string) (mounts []string, files map[string]string) {
	files = map[string]string{}
	for _, volume := range s.Config.Get(section + ".extraVolumes").Items() {
		from, to := volume.Get("hostPath").Text(), volume.Get("mountPath").Text()
		mounts = append(mounts, to)
		for _, file := range s.Config.Get("machine.files").Items() {
			if name := file.Get("path").Text(); component.Under(name, from) {
				files[path.Join(to, strings.TrimPrefix(path.Clean(name), path.Clean(from)))] = file.Get("content").Text()
			}
		}
	}
	return mounts, files
}
