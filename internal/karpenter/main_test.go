package karpenter

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"sigs.k8s.io/karpenter/pkg/apis"
)

func TestCRDsPrintsEachOfKarpenters(t *testing.T) {
	var out bytes.Buffer
	if err := run(t.Context(), []string{"crds"}, &out); err != nil {
		t.Fatal(err)
	}
	printed := objects(t, out.Bytes())
	for i, crd := range apis.CRDs {
		if len(printed) != len(apis.CRDs) || printed[i].GetName() != crd.Name {
			t.Errorf("%s is not among the %d documents", crd.Name, len(printed))
		}
	}
	if err := run(t.Context(), []string{"crd"}, io.Discard); err == nil || !strings.Contains(err.Error(), "there are crds and version") {
		t.Errorf("a mistyped command gives %v", err)
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for _, c := range [][2]string{
		{"HCLOUD_TOKEN", ""}, {"HCLOUD_TOKEN", "hunter2\nx"}, {"CLUSTER_NAME", ""}, {"CLUSTER_NAME", "a,b"}, {"HCLOUD_ENDPOINT", "127.0.0.1"},
		{"ZONE_STYLE", "region"}, {"REFRESH_INTERVAL", "5"}, {"ORPHAN_GRACE_PERIOD", "0s"},
		{"MEMORY_OVERHEAD_PERCENT", "NaN"}, {"BIND_ADDRESS", ":80"},
	} {
		env := map[string]string{"HCLOUD_TOKEN": "hunter2", "CLUSTER_NAME": "test", "HCLOUD_ENDPOINT": "http://127.0.0.1/v1"}
		env[c[0]] = c[1]
		_, err := ReadSettings(func(name string) string { return env[name] })
		if err == nil || !strings.HasPrefix(err.Error(), c[0]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s=%q gives %v", c[0], c[1], err)
		}
	}
}
