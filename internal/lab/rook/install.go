package rook

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
)

// crdManifest takes any field, so a user's real CephCluster fits too.
const crdManifest = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.ceph.rook.io}
spec:
  group: ceph.rook.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      additionalPrinterColumns: %[3]s
`

const clusterColumns = `[{name: Phase, type: string, jsonPath: .status.phase}, {name: Health, type: string, jsonPath: .status.ceph.health},
        {name: Message, type: string, jsonPath: .status.message}]`

const clusterManifest = `
apiVersion: ceph.rook.io/v1
kind: CephCluster
metadata: {name: rook-ceph}
spec:
  cephVersion: {image: "` + image + `"}
  dataDirHostPath: /var/lib/rook
  mon: {count: %d, allowMultiplePerNode: false}
  cephConfig: {global: {mon_warn_on_pool_no_redundancy: "%t"}}
  disruptionManagement: {managePodBudgets: true}
  healthCheck: {daemonHealth: {status: {interval: 3s}}}
  placement: {all: {tolerations: %s}}
  storage: {useAllNodes: false, useAllDevices: false, nodes: [%s]}
`

const poolManifest = `
apiVersion: ceph.rook.io/v1
kind: CephBlockPool
metadata: {name: replicapool}
spec: {failureDomain: host, replicated: {size: %d, requireSafeReplicaSize: %t}}
`

// Install creates Rook's objects, with an OSD on the given disk of each node. It
// leaves alone what exists, such as Rook's own CRDs.
func Install(ctx context.Context, client kubernetes.Interface, disks map[string]string, onControlPlanes bool) error {
	tolerations := "[]"
	if onControlPlanes {
		tolerations = "[{key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}]"
	}
	// Two mons would lose their quorum with either. A single copy takes what Rook's
	// cluster-test.yaml has: consent to it, and no warning of it.
	mons, copies := 3, min(len(disks), 3)
	if copies < 3 {
		mons = 1
	}
	var nodes []string
	for _, node := range slices.Sorted(maps.Keys(disks)) {
		nodes = append(nodes, fmt.Sprintf("{name: %q, devices: [{name: %q}]}", node, disks[node]))
	}
	const crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	for _, object := range []struct{ path, manifest string }{
		{crds, fmt.Sprintf(crdManifest, "CephCluster", "cephcluster", clusterColumns)},
		{crds, fmt.Sprintf(crdManifest, "CephBlockPool", "cephblockpool", "[]")},
		{"/api/v1/namespaces", "metadata: {name: " + namespace + "}"},
		{"/api/v1/namespaces/" + namespace + "/serviceaccounts", "metadata: {name: " + purgeApp + "}"},
		{poolsPath, fmt.Sprintf(poolManifest, copies, copies > 1)},
		{clustersPath, fmt.Sprintf(clusterManifest, mons, copies > 1, tolerations, strings.Join(nodes, ", "))},
	} {
		body, err := yaml.ToJSON([]byte(object.manifest))
		if err != nil {
			return err
		}
		err = wait.Until(ctx, time.Minute, nil, func(ctx context.Context) (string, error) {
			err := client.Discovery().RESTClient().Post().AbsPath(object.path).Param("fieldValidation", "Strict").
				SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
			if apierrors.IsNotFound(err) {
				return "Kubernetes to serve " + object.path, nil
			}
			return "", unlessExists(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func unlessExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
