package check

import (
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// sharedNames finds what must be a node's own and is given to several.
func (c *checker) sharedNames(subjects []Subject) {
	flag := func(s Subject, name string) machineconfig.Value {
		return s.Config.Get("machine.kubelet.extraArgs").Get(name)
	}
	for _, rule := range []struct {
		what, harm string
		of         func(Subject) (string, machineconfig.Value)
	}{
		{"name", "they would fight over one Node, and a control plane that joins removes the etcd member of its name",
			func(s Subject) (string, machineconfig.Value) {
				if override := s.Config.NameOverride(); override.Exists() {
					return s.Config.NodeName(), override
				}
				return s.Config.NodeName(), s.Config.Get("machine.network.hostname")
			}},
		{"kubelet address", "the kubelet cannot use an address that its machine does not have", func(s Subject) (string, machineconfig.Value) {
			// An unspecified address only chooses the family.
			if ip := flag(s, "node-ip"); strings.Trim(ip.Text(), "0.:,") != "" {
				return ip.Text(), ip
			}
			return "", machineconfig.Value{}
		}},
	} {
		owners := map[string][]string{}
		for _, s := range subjects {
			text, _ := rule.of(s)
			owners[text] = append(owners[text], s.Name)
		}
		for _, s := range subjects {
			if text, value := rule.of(s); text != "" && text != s.Name && len(owners[text]) > 1 {
				c.report(s, value, finding.Duplicate.Errorf("%s and %s would both have the %s %s: %s",
					owners[text][0], owners[text][1], rule.what, text, rule.harm).
					Fixf("take it out, move the patch to one node, or make it a .tpl patch that uses .Node"))
			}
		}
	}
}
