package lab

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/controlplane"
)

// nodeAPI returns the client with which Talos changes its Node: an administrator's
// on a control plane, and the kubelet's own on a worker.
func (b *boot) nodeAPI() (kubernetes.Interface, string) {
	b.lab.mu.Lock()
	defer b.lab.mu.Unlock()
	if b.node == nil {
		return nil, ""
	}
	if !b.effective.controlPlane {
		return b.nodeClient, b.node.Name
	}
	if b.adminClient == nil {
		config, err := controlplane.Admin(b.lab.apiServer, b.effective.kubeCA)
		if err != nil {
			return nil, ""
		}
		config.Dial = b.dialCluster
		b.adminClient = kubernetes.NewForConfigOrDie(config)
	}
	return b.adminClient, b.node.Name
}

// runNodeApply writes labels, annotations, taints and Talos's cordon in one update,
// so on a worker one forbidden entry blocks them all.
func (b *boot) runNodeApply() {
	for pause := controllerTick; wait.Sleep(b.ctx, b.paced(pause)); {
		pause = 2 * controllerTick
		client, _ := b.nodeAPI()
		if client == nil {
			continue
		}
		var current, wanted *corev1.Node
		b.lab.locked(func() {
			current, wanted = b.node, b.node.DeepCopy()
			b.applyToNode(wanted)
		})
		if maps.Equal(current.Labels, wanted.Labels) && maps.Equal(current.Annotations, wanted.Annotations) &&
			equality.Semantic.DeepEqual(current.Spec, wanted.Spec) {
			continue
		}
		ctx, cancel := context.WithTimeout(b.ctx, patience)
		if _, err := client.CoreV1().Nodes().Update(ctx, wanted, metav1.UpdateOptions{}); apierrors.IsForbidden(err) {
			b.say("controller failed: k8s.NodeApplyController", "error", err)
			pause = time.Second
		}
		cancel()
	}
}

func (b *boot) applyToNode(node *corev1.Node) {
	if node.Annotations == nil {
		node.Annotations = map[string]string{}
	}
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	syncOwned(node, constants.AnnotationOwnedLabels, node.Labels, b.effective.labels)
	syncOwned(node, constants.AnnotationOwnedAnnotations, node.Annotations, b.nodeAnnotations())

	before := map[string]string{}
	for _, taint := range node.Spec.Taints {
		before[taint.Key] = strings.TrimPrefix(taint.Value+":"+string(taint.Effect), ":")
	}
	after := maps.Clone(before)
	syncOwned(node, constants.AnnotationOwnedTaints, after, b.effective.taints)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return before[t.Key] != after[t.Key] })
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if before[key] != after[key] {
			node.Spec.Taints = append(node.Spec.Taints, parseTaint(key, after[key]))
		}
	}

	_, ours := node.Annotations[constants.AnnotationCordonedKey]
	goingDown := b.stage == runtime.MachineStageResetting || b.stage == runtime.MachineStageShuttingDown ||
		b.stage == runtime.MachineStageUpgrading
	switch {
	case goingDown && !node.Spec.Unschedulable:
		node.Spec.Unschedulable, node.Annotations[constants.AnnotationCordonedKey] = true, constants.AnnotationCordonedValue
	case b.up() && ours && node.Spec.Unschedulable:
		node.Spec.Unschedulable = false
		delete(node.Annotations, constants.AnnotationCordonedKey)
	}
}

// syncOwned sets what is absent or Talos's own, silently leaves another owner's
// value, and removes its own keys that the config has dropped.
func syncOwned(node *corev1.Node, annotation string, have, want map[string]string) {
	var previous, owned []string
	_ = json.Unmarshal([]byte(node.Annotations[annotation]), &previous)
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if value, exists := have[key]; !exists || value == want[key] || slices.Contains(previous, key) {
			have[key], owned = want[key], append(owned, key)
		}
	}
	for _, key := range previous {
		if !slices.Contains(owned, key) {
			delete(have, key)
		}
	}
	if delete(node.Annotations, annotation); len(owned) > 0 {
		text, _ := json.Marshal(owned)
		node.Annotations[annotation] = string(text)
	}
}

func parseTaint(key, text string) corev1.Taint {
	value, effect, hasValue := strings.Cut(text, ":")
	if !hasValue {
		value, effect = "", value
	}
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}
