// Package v1alpha1 holds the resources that talward-controller serves. Fields are
// only ever added to this version.
//
// +kubebuilder:object:generate=true
// +groupName=talward.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of these resources.
var GroupVersion = schema.GroupVersion{Group: "talward.dev", Version: "v1alpha1"}

var kinds = []runtime.Object{
	&NodeRepair{}, &NodeRepairList{}, &NodeRepairPolicy{}, &NodeRepairPolicyList{},
}

// AddToScheme registers the resources.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, kinds...)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
