package gate

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

func TestRemovedAPIs(t *testing.T) {
	apis := []facts.DeprecatedAPI{{Group: "networking.k8s.io", Version: "v1beta1", Resource: "ipaddresses", Removed: 37}}
	for _, c := range []struct {
		seen facts.Deprecated
		to   version.Minor
		code finding.Code
		says string
	}{
		{facts.Deprecated{Read: 3, APIs: apis}, 36, "", ""},
		{facts.Deprecated{Read: 3, APIs: apis}, 37, finding.RemovedAPI, "ipaddresses in networking.k8s.io/v1beta1"},
		{facts.Deprecated{Read: 2, Problems: []string{"cp3: refused"}}, 37, finding.RemovedAPIsUnknown, "cp3: refused"},
		{facts.Deprecated{}, 37, finding.RemovedAPIsUnknown, "not known"},
	} {
		got := RemovedAPIs(c.seen, c.to)
		if c.code == "" && len(got) > 0 ||
			c.code != "" && (len(got) != 1 || !got.Has(c.code) || got.HasErrors() || !strings.Contains(got[0].Message, c.says)) {
			t.Errorf("%+v: got %v", c.seen, got)
		}
	}
}

func TestRemovedFlags(t *testing.T) {
	const legacy = "version: v1alpha1\n"
	for _, c := range []struct {
		config string
		to     version.Minor
		want   string
	}{
		{
			legacy + "cluster: {apiServer: {extraArgs: {feature-gates: 'A=true, UserNamespacesPodSecurityStandards=true'}}}",
			35, "UserNamespacesPodSecurityStandards",
		},
		{legacy + "cluster: {apiServer: {extraArgs: {feature-gates: 'UserNamespacesPodSecurityStandards=true'}}}", 34, ""},
		{legacy + "cluster: {scheduler: {extraArgs: {feature-gates: [A=true, GangScheduling=true]}}}", 37, "GangScheduling"},
		{legacy + "machine: {kubelet: {extraConfig: {featureGates: {AppArmor: true, Other: true}}}}", 33, "AppArmor"},
		{legacy + "machine: {kubelet: {extraArgs: {cloud-config: x}}}", 33, ""},
		{legacy + "machine: {kubelet: {extraArgs: {cloud-config: x}}}", 34, "cloud-config"},
		{legacy + "machine: {}\n---\n{apiVersion: v1alpha1, kind: KubeAPIServerConfig, extraArgs: {cloud-config: x}}", 33, "cloud-config"},
		{legacy + "machine: {kubelet: {extraArgs: {cloud-config: x}}}", 99, ""},
	} {
		config, err := machineconfig.Parse([]byte(c.config))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range RemovedFlags(config, c.to).Errors() {
			got = append(got, strings.Fields(f.Fix)[1])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s to %s: got %v", c.config, c.to, got)
		}
	}
}
