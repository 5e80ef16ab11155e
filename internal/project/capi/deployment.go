package capi

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/project/manifest"
)

const (
	coreAPI             = "cluster.x-k8s.io/v1beta2"
	clusterNameLabel    = "cluster.x-k8s.io/cluster-name"
	deploymentNameLabel = "cluster.x-k8s.io/deployment-name"
)

type deploymentSpec struct {
	ClusterName string               `json:"clusterName"`
	Replicas    *int                 `json:"replicas,omitempty"`
	Selector    metav1.LabelSelector `json:"selector"`
	Rollout     struct {
		Strategy struct {
			Type          string `json:"type"`
			RollingUpdate struct {
				MaxSurge       intstr.IntOrString `json:"maxSurge"`
				MaxUnavailable intstr.IntOrString `json:"maxUnavailable"`
			} `json:"rollingUpdate"`
		} `json:"strategy"`
	} `json:"rollout"`
	Template struct {
		Metadata objectMeta  `json:"metadata"`
		Spec     machineSpec `json:"spec"`
	} `json:"template"`
}

type objectMeta struct {
	Name        string            `json:"name,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type machineSpec struct {
	ClusterName string `json:"clusterName"`
	Version     string `json:"version"`
	Bootstrap   struct {
		ConfigRef      *reference `json:"configRef,omitempty"`
		DataSecretName string     `json:"dataSecretName,omitempty"`
	} `json:"bootstrap"`
	InfrastructureRef *reference `json:"infrastructureRef"`
}

type reference struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

func referenceTo(object *unstructured.Unstructured) *reference {
	return &reference{APIGroup: object.GroupVersionKind().Group, Kind: object.GetKind(), Name: object.GetName()}
}

// selector has none of the user's labels, because it cannot be changed.
func (b *builder) selector() metav1.LabelSelector {
	return metav1.LabelSelector{MatchLabels: map[string]string{
		clusterNameLabel: b.Pool.ClusterName, deploymentNameLabel: b.Pool.DeploymentName(),
	}}
}

func (b *builder) deployment(bootstrap, machine *unstructured.Unstructured, k kubelet) *unstructured.Unstructured {
	pool := b.Pool
	s := deploymentSpec{ClusterName: pool.ClusterName, Selector: b.selector()}
	// Otherwise the count is the autoscaler's, and Cluster API starts it at the minimum.
	if pool.Min == pool.Max {
		s.Replicas = &pool.Min
	}
	strategy := &s.Rollout.Strategy
	strategy.Type, strategy.RollingUpdate.MaxSurge = "RollingUpdate", intstr.FromInt32(1)
	if pool.MaxUnavailable.IsSet() {
		strategy.RollingUpdate.MaxUnavailable = intstr.Parse(strings.Join(strings.Fields(pool.MaxUnavailable.Value), ""))
	}

	s.Template.Metadata = objectMeta{Labels: b.selector().MatchLabels, Annotations: machineAnnotations(pool.Worker.Settings)}
	maps.Copy(s.Template.Metadata.Labels, machineLabels(pool.Worker.Settings))
	s.Template.Spec = machineSpec{
		ClusterName: pool.ClusterName, Version: b.Cluster.KubernetesVersion.String(), InfrastructureRef: referenceTo(machine),
	}
	if manifest.IsSecret(bootstrap) {
		s.Template.Spec.Bootstrap.DataSecretName = bootstrap.GetName()
	} else {
		s.Template.Spec.Bootstrap.ConfigRef = referenceTo(bootstrap)
	}

	object := b.object(coreAPI, "MachineDeployment", &s)
	object.SetAnnotations(b.autoscaling(k, b.syncedLabels(object)))
	b.patchObject(object, pool.Patches.MachineDeployment,
		manifest.Fixed("clusterAPI.replicas", "spec", "replicas"),
		manifest.Fixed("clusterAPI.replicas", "metadata", "annotations", minSize),
		manifest.Fixed("clusterAPI.replicas", "metadata", "annotations", maxSize),
		manifest.Fixed("clusterAPI.cluster", "spec", "clusterName"),
		manifest.Fixed("clusterAPI.cluster", "spec", "template", "spec", "clusterName"),
		manifest.Fixed("", "spec", "selector"),
		manifest.Fixed("", "spec", "template", "metadata", "labels", clusterNameLabel),
		manifest.Fixed("", "spec", "template", "metadata", "labels", deploymentNameLabel),
		manifest.Fixed("", "spec", "template", "spec", "bootstrap"),
		manifest.Fixed("", "spec", "template", "spec", "infrastructureRef"))
	return object
}

// syncedLabels returns what Cluster API will copy to a Node once the MachineDeployment is
// patched. It patches a copy, so that the patch can still overrule what is announced.
func (b *builder) syncedLabels(deployment *unstructured.Unstructured) map[string]string {
	patched := deployment.DeepCopy()
	(&builder{Input: b.Input}).patchObject(patched, b.Pool.Patches.MachineDeployment)
	labels, _, _ := unstructured.NestedStringMap(patched.Object, "spec", "template", "metadata", "labels")
	maps.DeleteFunc(labels, func(key, _ string) bool { return !metadata.OnMachine(key) })
	return labels
}

type healthCheckSpec struct {
	ClusterName string               `json:"clusterName"`
	Selector    metav1.LabelSelector `json:"selector"`
	Checks      struct {
		NodeStartupTimeoutSeconds int             `json:"nodeStartupTimeoutSeconds"`
		UnhealthyNodeConditions   []nodeCondition `json:"unhealthyNodeConditions"`
	} `json:"checks"`
	Remediation struct {
		TriggerIf struct {
			UnhealthyLessThanOrEqualTo string `json:"unhealthyLessThanOrEqualTo"`
		} `json:"triggerIf"`
	} `json:"remediation"`
}

type nodeCondition struct {
	Type           corev1.NodeConditionType `json:"type"`
	Status         corev1.ConditionStatus   `json:"status"`
	TimeoutSeconds int                      `json:"timeoutSeconds"`
}

func (b *builder) healthCheck() *unstructured.Unstructured {
	s := healthCheckSpec{ClusterName: b.Pool.ClusterName, Selector: b.selector()}
	// A new machine has to import or clone its disk first.
	s.Checks.NodeStartupTimeoutSeconds = 20 * 60
	s.Checks.UnhealthyNodeConditions = []nodeCondition{
		{corev1.NodeReady, corev1.ConditionFalse, 10 * 60}, {corev1.NodeReady, corev1.ConditionUnknown, 10 * 60},
	}
	// When most machines fail together, the cause is not one that new machines cure.
	s.Remediation.TriggerIf.UnhealthyLessThanOrEqualTo = "50%"

	object := b.object(coreAPI, "MachineHealthCheck", &s)
	b.patchObject(object, b.Pool.Patches.MachineHealthCheck,
		manifest.Fixed("clusterAPI.cluster", "spec", "clusterName"), manifest.Fixed("", "spec", "selector"))
	return object
}
