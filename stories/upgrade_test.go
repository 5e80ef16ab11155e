package stories

import "strings"

func upgradeTalos(w *world) {
	if w.site.upgradeTo == "" {
		w.Skip("UPGRADE_TO names no version of Talos")
	}
	before := map[string]string{}
	for _, node := range w.file.Nodes {
		w.differs("the version of Talos", w.talosVersion(node), w.site.upgradeTo)
		before[node] = w.filesystem(node, "EPHEMERAL")
	}
	w.file.Talos = w.site.upgradeTo
	w.write()
	w.talward(0, "apply", "--yes")
	for _, node := range w.file.Nodes {
		w.equal("Talos on "+node, w.talosVersion(node), w.site.upgradeTo)
		w.equal("EPHEMERAL on "+node, w.filesystem(node, "EPHEMERAL"), before[node])
	}

	// The firmware must pick the new Talos too.
	w.awaitService()
	w.bootsFromItsDisk("w1")
	w.equal("Talos on w1 after a power cycle", w.talosVersion("w1"), w.site.upgradeTo)
}

func (w *world) talosVersion(node string) string {
	w.Helper()
	return w.talosctl(node, "get", "version", "-o", "jsonpath={.spec.version}")
}

// staticPod is the status of one, as the node's kubelet reports it.
type staticPod struct {
	ContainerStatuses []struct {
		Image string
	}
}

func upgradeKubernetes(w *world) {
	if w.site.kubernetesTo == "" {
		w.Skip("KUBERNETES_TO names no version of Kubernetes")
	}
	stayedUp := w.staysUp(w.file.Nodes...)
	w.file.Kubernetes = w.site.kubernetesTo
	w.write()
	w.talward(exitChanges, "plan")
	w.talward(0, "apply", "--yes")
	for _, node := range w.file.Nodes {
		w.equal("the kubelet on "+node, w.nodeField(node, ".status.nodeInfo.kubeletVersion"), w.site.kubernetesTo)
	}
	w.awaitService()
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		image := component + ":" + w.site.kubernetesTo
		find(w, "cp1", "staticpodstatus", image, func(pod staticPod) bool {
			return len(pod.ContainerStatuses) == 1 && strings.HasSuffix(pod.ContainerStatuses[0].Image, "/"+image)
		})
	}
	stayedUp()
}
