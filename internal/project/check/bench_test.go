package check_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/check"
	"github.com/talward/talward/internal/project/render"
)

// BenchmarkCheck loads, renders and checks a cluster in which each worker has a
// static address from a template.
func BenchmarkCheck(b *testing.B) {
	for _, workers := range []int{2, 500} {
		b.Run(fmt.Sprint(workers+3, "-nodes"), func(b *testing.B) {
			var file strings.Builder
			head, _, _ := strings.Cut(fmt.Sprintf(clusterFile, "v1.13"), "    nodes: {w1")
			file.WriteString(strings.NewReplacer("@all", "all.yaml", "@control", "", "@workers", "link.yaml.tpl").Replace(head) + "    nodes:\n")
			for i := range workers {
				fmt.Fprintf(&file, "      w%d: {address: 198.18.%d.%d}\n", i, i/200, i%200+2)
			}
			dir := b.TempDir()
			testenv.WriteFiles(b, dir, map[string]string{
				"cluster.yaml": file.String(),
				"all.yaml": "cluster: {network: {podSubnets: [10.128.0.0/12]}}\n" +
					"machine: {sysctls: {vm.swappiness: '1'}, kubelet: {extraConfig: {maxPods: 200}}}",
				"link.yaml.tpl": `{apiVersion: v1alpha1, kind: LinkConfig, name: eth0, routes: [{gateway: 198.18.0.1}],
addresses: [{address: "{{ .Node.Address }}/16"}]}`,
			})
			keys, err := bundle()
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				cluster, findings := spec.Load(b.Context(), filepath.Join(dir, "cluster.yaml"))
				if cluster == nil {
					b.Fatal(findings)
				}
				desired, findings := render.Render(b.Context(), cluster, keys, &machineconfig.Redactor{})
				if findings = append(findings, check.Run(desired, check.Subjects(desired))...); len(findings) > 0 {
					b.Fatal(findings.Merged())
				}
			}
		})
	}
}
