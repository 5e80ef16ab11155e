// Package v1 holds HCloudNodeClass, which talward-karpenter serves. Its fields and
// labels are those of paperclipinc/karpenter-provider-hetzner, so that manifests and
// running servers carry over. Anything added is optional.
//
// The CLI links this package, so it imports neither Karpenter nor controller-runtime.
//
// +kubebuilder:object:generate=true
// +groupName=karpenter.hetzner.cloud
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The names by which a NodePool refers to a class.
const (
	Group = "karpenter.hetzner.cloud"
	Kind  = "HCloudNodeClass"
)

// GroupVersion is the API group and version of HCloudNodeClass.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1"}

// AddToScheme registers the resource.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &HCloudNodeClass{}, &HCloudNodeClassList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
