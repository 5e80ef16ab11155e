package component

import (
	"fmt"
	"strings"
	"testing"
)

func TestFlagsFollowTheRelease(t *testing.T) {
	for _, c := range []struct {
		program Program
		release int
		flags   string
		// want is the start of the severity and the fix.
		want string
	}{
		{APIServer, 32, "--cloud-provider=external", ""},
		{APIServer, 33, "--cloud-provider=external", "error: take it out"},
		{APIServer, 31, "--enable-admission-plugins=MutatingAdmissionPolicy", "error: take it out until"},
		{APIServer, 32, "--enable-admission-plugins=MutatingAdmissionPolicy", ""},
		{APIServer, 35, "--feature-gates=UserNamespacesPodSecurityStandards=true", "error: take it out"},
		{APIServer, 34, "--feature-gates=NodeSwapp=true", "error: write NodeSwap"},
		{APIServer, 34, "--advertise-address=$(POD_IP)", ""},
		{APIServer, 34, "----event-ttl=1h", "error: write event-ttl"},
		{APIServer, 38, "--a-flag-of-tomorrow=1", "warning: unless Kubernetes v1.38 takes it"},
		{APIServer, 38, "--feature-gates=AGateOfTomorrow=true", "warning: unless"},
		{APIServer, 30, "--runtime-config=resource.k8s.io/v1alpha2=true", ""},
		{APIServer, 31, "--runtime-config=resource.k8s.io/v1alpha2=true", "error: take it out, or write one of its versions: v1alpha3"},
		{APIServer, 38, "--runtime-config=tomorrow.k8s.io/v1=true", "warning: unless"},
		{APIServer, 35, "--feature-gates=GangScheduling=true", "error: set GenericWorkload to true"},
		{APIServer, 35, "--feature-gates=GangScheduling=true,GenericWorkload=true", ""},
		{APIServer, 35, "--feature-gates=GangScheduling=true,AllAlpha=true", ""},
		{Scheduler, 34, "--feature-gates=UserNamespacesSupport=false", ""},
		{Scheduler, 35, "--feature-gates=UserNamespacesSupport=false", "error: set ProcMountType to false"},
		{ControllerManager, 36, "--controllers=-route", ""},
		{ControllerManager, 37, "--controllers=-route", "error: take it out"},
		{Etcd, 5, "--feature-gates=LeaseCheckpoint=true", "error: take it out until"},
		{Etcd, 6, "--listen-metrics-url=http://0.0.0.0:2381", "error: write listen-metrics-urls"},
		{Etcd, 6, "--listen-metrics-urls=http://0.0.0.0:2379", "error: write http://0.0.0.0:2381"},
		{Etcd, 7, "--experimental-compaction-batch-limit=1", "error: write compaction-batch-limit"},
		{Etcd, UnknownEtcd, "--a-flag-of-tomorrow=1", "warning: unless etcd 3.8"},
	} {
		got := ""
		for _, p := range Check(Settings{Program: c.program, Release: c.release, Talos: 13, Flags: flagsOf(c.flags)}) {
			got += fmt.Sprintf("%s: %s", p.Severity, p.Fix)
		}
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s %d %s: got %q, want %q", c.program, c.release, c.flags, got, c.want)
		}
	}
}

func TestASpaceInAListThatTalosDoesNotTrim(t *testing.T) {
	for flag, want := range map[string]int{"disable-admission-plugins": 1, "enable-admission-plugins": 0} {
		flags := map[string][]string{flag: {"AlwaysPullImages, PodNodeSelector"}}
		if got := Check(Settings{Program: APIServer, Release: 34, Talos: 13, Flags: flags}); len(got) != want {
			t.Errorf("%s: %v", flag, got)
		}
	}
}
