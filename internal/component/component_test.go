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
