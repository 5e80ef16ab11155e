package rook

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	group        = "/apis/ceph.rook.io/v1/namespaces/" + namespace
	clustersPath = group + "/cephclusters"
	clusterPath  = clustersPath + "/" + namespace
	poolsPath    = group + "/cephblockpools"
)

// cephCluster has the fields of Rook's type that the stand-in acts on.
type cephCluster struct {
	Spec struct {
		Mon struct {
			Count                int
			AllowMultiplePerNode bool
		}
		Placement struct {
			All struct{ Tolerations []corev1.Toleration }
		}
		DisruptionManagement struct{ ManagePodBudgets bool }
		HealthCheck          struct {
			DaemonHealth struct {
				Status struct {
					Disabled bool
					Interval string
				}
			}
		}
		Storage struct {
			UseAllNodes bool
			selection
			Nodes []struct {
				Name string
				selection
			}
		}
	}
	Metadata struct{ Generation int64 }
	Status   clusterStatus
}

// selection says which disks to use, for the cluster or for one node.
type selection struct {
	Devices                        []struct{ Name, FullPath string }
	DeviceFilter, DevicePathFilter string
	UseAllDevices                  *bool
}

type clusterStatus struct {
	Phase              string      `json:"phase,omitempty"`
	State              string      `json:"state,omitempty"`
	Message            string      `json:"message,omitempty"`
	ObservedGeneration int64       `json:"observedGeneration,omitempty"`
	Conditions         []condition `json:"conditions,omitempty"`
	Ceph               *cephStatus `json:"ceph,omitempty"`
}

type condition struct {
	Type               string                 `json:"type"`
	Status             corev1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason"`
	Message            string                 `json:"message"`
	LastHeartbeatTime  metav1.Time            `json:"lastHeartbeatTime"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
}

type cephStatus struct {
	Health         string           `json:"health"`
	Details        map[string]check `json:"details,omitempty"`
	LastChecked    string           `json:"lastChecked"`
	LastChanged    string           `json:"lastChanged,omitempty"`
	PreviousHealth string           `json:"previousHealth,omitempty"`
	FSID           string           `json:"fsid"`
	Capacity       struct {
		BytesTotal     uint64 `json:"bytesTotal"`
		BytesUsed      uint64 `json:"bytesUsed"`
		BytesAvailable uint64 `json:"bytesAvailable"`
	} `json:"capacity"`
}

type check struct {
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

type blockPool struct {
	Spec struct {
		Replicated   struct{ Size int }
		ErasureCoded struct{ DataChunks, CodingChunks int }
	}
}

func mostCopies(pools []blockPool) (copies int) {
	for _, pool := range pools {
		copies = max(copies, pool.Spec.Replicated.Size, pool.Spec.ErasureCoded.DataChunks+pool.Spec.ErasureCoded.CodingChunks)
	}
	return copies
}
