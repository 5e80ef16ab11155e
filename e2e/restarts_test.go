package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestProgramsThatKeepTheirOldSettingsAreRestarted(t *testing.T) {
	const image = "image: {extensions: [siderolabs/qemu-guest-agent]}\n"
	w := newCluster(t, shape{controlPlanes: 1, workers: 1, talos: "v1.14.0", top: image})
	started := func(service string) string {
		return w.talosctl("w1", "get", "service", service, "-o", "jsonpath={.metadata.created}")
	}
	dnsPods := func() []string {
		return strings.Fields(w.kubectl("-n", "kube-system", "get", "pods", "-l", "k8s-app=kube-dns",
			"-o", `jsonpath={.items[?(@.status.phase=="Running")].metadata.name}`))
	}
	w.kubectl("-n", "kube-system", "patch", "deployment/coredns",
		"-p", `{"spec": {"replicas": 2, "template": {"spec": {"dnsPolicy": "Default"}}}}`)
	w.kubectl("-n", "kube-system", "rollout", "status", "deployment/coredns")
	oldPods, agent, cri := dnsPods(), started("ext-qemu-guest-agent"), started("cri")

	w.patch("{apiVersion: v1alpha1, kind: ExtensionServiceConfig, name: qemu-guest-agent, environment: [A=1]}",
		"{apiVersion: v1alpha1, kind: RegistryAuthConfig, name: example.com, username: me, password: hunter2hunter2}",
		"{apiVersion: v1alpha1, kind: ResolverConfig, hostDNS: {enabled: true, forwardKubeDNSToHost: false}}")
	w.top = image + w.top
	w.write()
	run := w.talward(0, "apply", "--yes").says("restarts coredns, cri, ext-qemu-guest-agent")
	w.equal("whether it doubts an effect", strings.Contains(run.stdout+run.stderr, "no-effect"), false)
	w.equal("whether the agent and CRI run as before", []bool{started("ext-qemu-guest-agent") == agent, started("cri") == cri},
		[]bool{false, false})
	w.equal("the CoreDNS pods before", len(oldPods), 2)
	w.eventually("two new CoreDNS pods", func() bool {
		pods := dnsPods()
		return len(pods) == 2 && !slices.Contains(pods, oldPods[0]) && !slices.Contains(pods, oldPods[1])
	})
	w.isTidy()
}
