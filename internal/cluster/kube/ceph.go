package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/model/facts"
)

const rookAPI = "ceph.rook.io/v1"

// ReadCeph returns what Rook's objects say. Without Rook it costs one request.
func (c *Client) ReadCeph(ctx context.Context) facts.Ceph {
	seen, err := c.readCeph(ctx)
	if err != nil {
		return facts.Ceph{Problem: Reason(err)}
	}
	return seen
}

// readCeph reads the status before the pods, so that a pod which changes in
// between makes the status look old, and not the other way round.
func (c *Client) readCeph(ctx context.Context) (facts.Ceph, error) {
	clusters, err := listCustomResources[cephCluster](ctx, c, rookAPI, "cephclusters")
	if err != nil || len(clusters) == 0 {
		return facts.Ceph{}, err
	}
	seen := facts.Ceph{Now: c.Now()}
	var rook *rookObjects
	for _, cluster := range clusters {
		if cluster.Spec.External.Enable {
			seen.Clusters = append(seen.Clusters, facts.CephCluster{
				Namespace: cluster.Metadata.Namespace, Name: cluster.Metadata.Name, External: true,
			})
			continue
		}
		if rook == nil {
			if rook, err = c.readRook(ctx); err != nil {
				return seen, err
			}
		}
		described, err := c.readCephCluster(ctx, cluster, rook)
		if err != nil {
			return seen, err
		}
		seen.Clusters = append(seen.Clusters, described)
	}
	if rook != nil {
		seen.Hostnames, seen.Operator = rook.hostnames, rook.operator()
		if seen.Kustomizations, err = c.readKustomizations(ctx); err != nil {
			seen.FluxProblem = Reason(err)
		}
	}
	return seen, nil
}

// rookObjects are those of every namespace.
type rookObjects struct {
	hostnames   map[string]string
	deployments []appsv1.Deployment
	pods        []corev1.Pod
	// volumes are by their claim's namespace/name, and pools by namespace.
	volumes map[string]corev1.PersistentVolume
	pools   map[string][]facts.CephPool
}

func (c *Client) readRook(ctx context.Context) (*rookObjects, error) {
	rook := &rookObjects{hostnames: map[string]string{}, volumes: map[string]corev1.PersistentVolume{}}
	nodes, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		if label := node.Labels[corev1.LabelHostname]; label != "" && label != node.Name {
			rook.hostnames[node.Name] = label
		}
	}
	// A canary only finds out where a mon could go, and shares the mons' app label.
	options := metav1.ListOptions{
		LabelSelector: "app in (rook-ceph-mon,rook-ceph-osd,rook-ceph-mgr,rook-ceph-mds,rook-ceph-operator),mon_canary!=true",
	}
	deployments, err := c.AppsV1().Deployments("").List(ctx, options)
	if err != nil {
		return nil, err
	}
	pods, err := c.CoreV1().Pods("").List(ctx, options)
	if err != nil {
		return nil, err
	}
	rook.deployments, rook.pods = deployments.Items, pods.Items
	if slices.ContainsFunc(rook.deployments, func(d appsv1.Deployment) bool { return daemonClaim(&d) != "" }) {
		volumes, err := c.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, volume := range volumes.Items {
			if claim := volume.Spec.ClaimRef; claim != nil && volume.Status.Phase != corev1.VolumeReleased {
				rook.volumes[claim.Namespace+"/"+claim.Name] = volume
			}
		}
	}
	rook.pools, err = c.readCephPools(ctx)
	return rook, err
}

func (c *Client) readCephCluster(ctx context.Context, cluster cephCluster, rook *rookObjects) (facts.CephCluster, error) {
	seen := cluster.describe()
	budgets, err := c.PolicyV1().PodDisruptionBudgets(seen.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return seen, err
	}
	state, err := c.rookConfigMap(ctx, seen.Namespace, "rook-ceph-pdbstatemap")
	if err != nil {
		return seen, err
	}
	endpoints, err := c.rookConfigMap(ctx, seen.Namespace, "rook-ceph-mon-endpoints")
	if err != nil {
		return seen, err
	}
	seen.Budgets = describeOSDBudgets(budgets.Items, state)
	seen.Budgets.Managed = cluster.Spec.DisruptionManagement.ManagePodBudgets
	seen.Pools = rook.pools[seen.Namespace]
	seen.OSDs = rook.osds(seen.Namespace)
	seen.Mgrs, seen.MDSs = rook.podsOf(seen.Namespace, "rook-ceph-mgr"), rook.podsOf(seen.Namespace, "rook-ceph-mds")
	if interval, ok := rook.statusInterval(); ok {
		seen.Status.Interval = interval
	}
	seen.Mons, err = rook.mons(cluster, endpoints)
	return seen, err
}

// rookConfigMap returns no data for one that Rook has not made yet.
func (c *Client) rookConfigMap(ctx context.Context, namespace, name string) (map[string]string, error) {
	object, err := c.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return object.Data, nil
}

func describeOSDBudgets(budgets []policyv1.PodDisruptionBudget, state map[string]string) facts.CephBudgets {
	seen := facts.CephBudgets{Draining: state["draining-failure-domain"], NoOut: state["set-no-out"] == "true"}
	for _, budget := range budgets {
		selector := budget.Spec.Selector
		if selector == nil {
			continue
		}
		if budget.Name == "rook-ceph-osd" {
			seen.Default, seen.Allowed = true, int(budget.Status.DisruptionsAllowed)
			for _, term := range selector.MatchExpressions {
				if term.Key == "osd" && term.Operator == metav1.LabelSelectorOpNotIn {
					seen.Excluded = append(seen.Excluded, term.Values...)
				}
			}
		} else if strings.HasPrefix(budget.Name, "rook-ceph-osd-") {
			// The name is no guide to the domain: Rook hashes a long one.
			for key, domain := range selector.MatchLabels {
				if strings.HasPrefix(key, osdLocationLabel) {
					seen.Blocked = append(seen.Blocked, domain)
				}
			}
		}
	}
	return seen
}

// listCustomResources lists every namespace, and finds nothing of a kind that is not installed.
//
// An API server answers its first request for a kind with 429 while it fills its cache,
// so this needs client-go's retries.
func listCustomResources[T any](ctx context.Context, c *Client, api, resource string) ([]T, error) {
	body, err := answerTo(ctx, c.Discovery().RESTClient().Get().AbsPath("/apis", api, resource))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var list struct {
		Items []T `json:"items"`
	}
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %s", resource, Reason(err))
	}
	return list.Items, nil
}
