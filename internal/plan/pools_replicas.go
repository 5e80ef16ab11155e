package plan

import (
	"encoding/json"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
)

const (
	minSize = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
	maxSize = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"

	deployments = "machinedeployments.cluster.x-k8s.io"
)

// autoscaled returns the range within which the autoscaler may move a MachineDeployment.
func autoscaled(deployment *unstructured.Unstructured) (least, most int64, is bool) {
	least, leastErr := strconv.ParseInt(deployment.GetAnnotations()[minSize], 10, 32)
	most, mostErr := strconv.ParseInt(deployment.GetAnnotations()[maxSize], 10, 32)
	return least, most, leastErr == nil && mostErr == nil
}

// replicas is how many machines a MachineDeployment is to have.
func replicas(deployment *unstructured.Unstructured) int64 {
	if deployment == nil {
		return 0
	}
	if count := numberAt(deployment, "spec", "replicas"); count != nil {
		return *count
	}
	least, _, _ := autoscaled(deployment)
	return least
}

// leavesCount reports whether a desired object is a MachineDeployment whose count is the autoscaler's.
func leavesCount(desired *unstructured.Unstructured) bool {
	_, _, is := autoscaled(desired)
	return is && numberAt(desired, "spec", "replicas") == nil
}

// PoolRequest returns what to send for a desired object. It applies to that very
// version of the live one, which is nil if there is none.
//
// An apply that leaves out a field which it set before removes the field. So a pool
// that was fixed goes on sending the count that it has, kept within its range, until
// the autoscaler first scales it and so takes the field over.
func PoolRequest(desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	request := desired.DeepCopy()
	if live == nil {
		return request
	}
	request.SetResourceVersion(live.GetResourceVersion())
	if leavesCount(desired) && ownsCount(live) {
		least, most, _ := autoscaled(desired)
		_ = unstructured.SetNestedField(request.Object, min(max(replicas(live), least), most), "spec", "replicas")
	}
	return request
}

func ownsCount(live *unstructured.Unstructured) bool {
	var fields struct {
		Spec struct {
			Replicas *struct{} `json:"f:replicas"`
		} `json:"f:spec"`
	}
	entry := ourFields(live)
	return entry != nil && json.Unmarshal(entry.GetRawBytes(), &fields) == nil && fields.Spec.Replicas != nil
}

func (p *Pool) checkReplicas() finding.List {
	after, count := p.Seen.Deployment().After, p.ReplicasAfter
	least, most, is := autoscaled(after)
	if !is || least <= count && count <= most {
		return nil
	}
	return finding.List{finding.PoolReplicas.Warnf(
		"pool %s is at %d, outside its range of %d to %d; "+
			"talward leaves the count to the autoscaler, which may not move it by itself", p.Name, count, least, most).
		Fixf("%s", p.Seen.Management.Kubectl("scale", deployments, after.GetName(), fmt.Sprintf("--replicas=%d", min(max(count, least), most))))}
}
