package capi

import (
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/tuning"
	"github.com/talward/talward/internal/project/manifest"
)

// providerTalos is the release that the Talos bootstrap provider is built on.
const providerTalos version.Minor = 13

// TalosContract returns the contract for which the bootstrap provider generates a
// cluster's configs. A later Talos reads them too.
func TalosContract(cluster *spec.Cluster) version.Minor { return min(cluster.Contract, providerTalos) }

type talosSpec struct {
	GenerateType     string   `json:"generateType"`
	TalosVersion     string   `json:"talosVersion"`
	StrategicPatches []string `json:"strategicPatches,omitempty"`
}

func (b *builder) talosTemplate() (*unstructured.Unstructured, kubelet) {
	s := talosSpec{GenerateType: "worker", TalosVersion: TalosContract(b.Cluster).String()}
	for _, document := range b.TalosPatches {
		text, err := manifest.Encode(manifest.Canonical(document))
		b.failed(err)
		s.StrategicPatches = append(s.StrategicPatches, text)
	}
	object := b.object("bootstrap.cluster.x-k8s.io/v1alpha3", "TalosConfigTemplate", templateOf(s))
	b.patchObject(object, b.Pool.Patches.TalosConfigTemplate,
		manifest.Fixed("the pool's patches", "spec", "template", "spec", "strategicPatches"),
		manifest.Fixed("the pool's patches", "spec", "template", "spec", "configPatches"))
	b.nameAfter(object, object.Object["spec"])
	k := talosKubelet(b.TalosConfig)
	b.lostTaints(k)
	return object, k
}

// lostTaints refuses a flag that replaces the pool's taints, since nothing would set them later.
func (b *builder) lostTaints(k kubelet) {
	if !b.TalosConfig.Get("machine.kubelet.extraArgs").Get("register-with-taints").Exists() {
		return
	}
	for _, given := range b.Pool.Worker.Taints {
		taint := corev1.Taint{Key: given.Key.Value, Value: given.Value.Value, Effect: corev1.TaintEffect(given.Effect.Value)}
		if !slices.ContainsFunc(k.taints, func(text string) bool { return strings.Replace(text, "=:", ":", 1) == taint.ToString() }) {
			b.findings.Add(finding.PatchInvalid.Errorf("a patch sets the kubelet's flag register-with-taints, "+
				"so the machines of pool %s would never get the taint %s", b.Pool.Name, taint.ToString()).
				At(given.Source).Fixf("take the flag out, and list its taints under taints"))
		}
	}
}

func talosKubelet(config *machineconfig.Config) kubelet {
	texts := func(v machineconfig.Value) map[string]string {
		entries := map[string]string{}
		for key, value := range v.Entries() {
			entries[key] = value.Text()
		}
		return entries
	}
	extra := config.Get("machine.kubelet.extraConfig")
	k := newKubelet()
	k.labels = texts(config.Get("machine.nodeLabels"))
	for _, item := range extra.Get("registerWithTaints").Items() {
		taint := corev1.Taint{Key: item.Get("key").Text(), Value: item.Get("value").Text(), Effect: corev1.TaintEffect(item.Get("effect").Text())}
		k.taints = append(k.taints, taint.ToString())
	}
	k.kubeReserved = texts(extra.Get("kubeReserved"))
	k.reservedCPUs, k.maxPods = extra.Get("reservedSystemCPUs").Text(), extra.Get("maxPods").Text()
	if k.systemReserved = texts(extra.Get("systemReserved")); len(k.systemReserved) == 0 {
		k.systemReserved = map[string]string{
			"cpu": constants.KubeletSystemReservedCPU, "memory": constants.KubeletSystemReservedMemoryWorker,
			"ephemeral-storage": constants.KubeletSystemReservedEphemeralStorage,
		}
	}
	for _, bytes := range tuning.Totals(tuning.Pages(config)) {
		k.hugePages += bytes
	}
	if hard := extra.Get("evictionHard"); hard.Exists() {
		if !extra.Get("mergeDefaultEvictionSettings").Bool() {
			clear(k.evictionHard)
		}
		maps.Copy(k.evictionHard, texts(hard))
	}
	for name, values := range config.Get("machine.kubelet.extraArgs").Entries() {
		for value := range values.Leaves() {
			k.setFlag(name, value.Text())
		}
	}
	return k
}
