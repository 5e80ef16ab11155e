package karpenter

import (
	"sync"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
)

// HCloudNodeClass is the resource with the methods that Karpenter asks for. They
// would bring controller-runtime into the API package, and so into the CLI.
type HCloudNodeClass hcloudv1.HCloudNodeClass

// HCloudNodeClassList is a list of classes.
type HCloudNodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HCloudNodeClass `json:"items"`
}

// Register adds the class and the provider's labels to the global tables that Karpenter reads.
var Register = sync.OnceFunc(func() {
	scheme.Scheme.AddKnownTypes(hcloudv1.GroupVersion, &HCloudNodeClass{}, &HCloudNodeClassList{})
	metav1.AddToGroupVersion(scheme.Scheme, hcloudv1.GroupVersion)
	karpv1.WellKnownLabels.Insert(hcloudv1.LabelCPUType, hcloudv1.LabelServerFamily)
	// The region is the location in either zone style.
	karpv1.NormalizedLabels[hcloudv1.LabelCSILocation] = corev1.LabelTopologyRegion
})

// DeepCopy returns a copy that shares nothing.
func (c *HCloudNodeClass) DeepCopy() *HCloudNodeClass {
	return (*HCloudNodeClass)((*hcloudv1.HCloudNodeClass)(c).DeepCopy())
}

// DeepCopyObject implements runtime.Object.
func (c *HCloudNodeClass) DeepCopyObject() runtime.Object { return c.DeepCopy() }

// DeepCopyObject implements runtime.Object.
func (l *HCloudNodeClassList) DeepCopyObject() runtime.Object {
	out := &HCloudNodeClassList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopy())
	}
	return out
}

var parts = []string{
	hcloudv1.ConditionImagesReady, hcloudv1.ConditionNetworkReady, hcloudv1.ConditionResourcesReady, hcloudv1.ConditionUserDataReady,
}

// StatusConditions implements status.Object.
func (c *HCloudNodeClass) StatusConditions(options ...status.ForOption) status.ConditionSet {
	return status.NewReadyConditions(parts...).For(c, options...)
}

// GetConditions implements status.Object.
func (c *HCloudNodeClass) GetConditions() (conditions []status.Condition) {
	for _, condition := range c.Status.Conditions {
		conditions = append(conditions, status.Condition(condition))
	}
	return conditions
}

// SetConditions implements status.Object.
func (c *HCloudNodeClass) SetConditions(conditions []status.Condition) {
	c.Status.Conditions = nil
	for _, condition := range conditions {
		c.Status.Conditions = append(c.Status.Conditions, metav1.Condition(condition))
	}
}

// condition returns one that is about the class as it is now, or else one that is Unknown.
func (c *HCloudNodeClass) condition(name string) metav1.Condition {
	for _, condition := range c.Status.Conditions {
		if condition.Type == name && condition.ObservedGeneration == c.Generation {
			return condition
		}
	}
	return metav1.Condition{Type: name, Status: metav1.ConditionUnknown, Message: "it has not been checked yet"}
}

func (c *HCloudNodeClass) holds(name string) bool {
	return c.condition(name).Status == metav1.ConditionTrue
}

func (c *HCloudNodeClass) image(architecture string) (hcloudv1.ResolvedImage, bool) {
	for _, image := range c.Status.ResolvedImages {
		if image.Architecture == architecture {
			return image, true
		}
	}
	return hcloudv1.ResolvedImage{}, false
}

// classRef returns the class that a NodeClaim or a NodePool names.
func classRef(object client.Object) karpv1.NodeClassReference {
	var ref *karpv1.NodeClassReference
	switch object := object.(type) {
	case *karpv1.NodeClaim:
		ref = object.Spec.NodeClassRef
	case *karpv1.NodePool:
		ref = object.Spec.Template.Spec.NodeClassRef
	}
	if ref == nil {
		return karpv1.NodeClassReference{}
	}
	return *ref
}

// className returns the HCloudNodeClass of a NodeClaim or a NodePool, or "" if it is another provider's.
func className(object client.Object) string {
	if ref := classRef(object); ref.Group == hcloudv1.Group && ref.Kind == hcloudv1.Kind {
		return ref.Name
	}
	return ""
}
