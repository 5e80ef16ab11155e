package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/model/facts"
)

// cephCluster is the part of Rook's CephCluster that the gates need.
type cephCluster struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		External struct {
			Enable bool `json:"enable"`
		} `json:"external"`
		DataDirHostPath string `json:"dataDirHostPath"`
		Mon             struct {
			Count                int      `json:"count"`
			AllowMultiplePerNode bool     `json:"allowMultiplePerNode"`
			ExternalMonIDs       []string `json:"externalMonIDs"`
			FloatingMon          struct {
				Name string `json:"name"`
			} `json:"floatingMon"`
		} `json:"mon"`
		Storage struct {
			cephSelection
			UseAllNodes bool `json:"useAllNodes"`
			Nodes       []struct {
				cephSelection
				Name      string          `json:"name"`
				Resources json.RawMessage `json:"resources"`
			} `json:"nodes"`
		} `json:"storage"`
		DisruptionManagement struct {
			ManagePodBudgets bool `json:"managePodBudgets"`
		} `json:"disruptionManagement"`
		HealthCheck struct {
			DaemonHealth struct {
				Status struct {
					Disabled bool   `json:"disabled"`
					Interval string `json:"interval"`
				} `json:"status"`
			} `json:"daemonHealth"`
			MuteHealthWarning map[string]struct {
				Policy string `json:"policy"`
			} `json:"muteHealthWarning"`
		} `json:"healthCheck"`
	} `json:"spec"`
	Status struct {
		Ceph struct {
			Health      string `json:"health"`
			LastChecked string `json:"lastChecked"`
			Details     map[string]struct {
				Severity string `json:"severity"`
				Message  string `json:"message"`
			} `json:"details"`
		} `json:"ceph"`
	} `json:"status"`
}

type cephSelection struct {
	UseAllDevices    *bool             `json:"useAllDevices"`
	DeviceFilter     string            `json:"deviceFilter"`
	DevicePathFilter string            `json:"devicePathFilter"`
	Config           map[string]string `json:"config"`
	Devices          []struct {
		Name     string            `json:"name"`
		FullPath string            `json:"fullpath"`
		Config   map[string]string `json:"config"`
	} `json:"devices"`
}

func (c cephCluster) describe() facts.CephCluster {
	mon, storage := c.Spec.Mon, c.Spec.Storage
	seen := facts.CephCluster{
		Namespace: c.Metadata.Namespace, Name: c.Metadata.Name, ManagedBy: fluxOwner(c.Metadata.Labels),
		MonCount: cmp.Or(mon.Count, 3), Status: c.status(),
		Storage: facts.CephStorage{UseAllNodes: storage.UseAllNodes, All: storage.describe()},
	}
	if !mon.AllowMultiplePerNode {
		seen.MonNodes = seen.MonCount
		if mon.FloatingMon.Name != "" {
			seen.MonNodes--
		}
	}
	for _, node := range storage.Nodes {
		entry := node.describe()
		entry.Name, entry.Resources = node.Name, string(node.Resources)
		seen.Storage.Nodes = append(seen.Storage.Nodes, entry)
	}
	return seen
}

func (c cephCluster) status() facts.CephStatus {
	ceph, poll := c.Status.Ceph, c.Spec.HealthCheck.DaemonHealth.Status
	seen := facts.CephStatus{Health: ceph.Health, Disabled: poll.Disabled, Interval: time.Minute}
	// A time that does not parse stays zero, which the gate takes as never.
	seen.Checked, _ = time.Parse(time.RFC3339, ceph.LastChecked)
	if interval, err := time.ParseDuration(poll.Interval); err == nil && interval > 0 {
		seen.Interval = interval
	}
	for _, code := range slices.Sorted(maps.Keys(ceph.Details)) {
		seen.Checks = append(seen.Checks, facts.CephCheck{
			Code: code, Severity: ceph.Details[code].Severity, Message: ceph.Details[code].Message,
			Muted: c.Spec.HealthCheck.MuteHealthWarning[code].Policy == "mute",
		})
	}
	return seen
}

func (s cephSelection) describe() facts.CephSelection {
	seen := facts.CephSelection{DeviceFilter: s.DeviceFilter, DevicePathFilter: s.DevicePathFilter, Config: s.Config}
	if s.UseAllDevices != nil {
		seen.UseAllDevices = facts.No
		if *s.UseAllDevices {
			seen.UseAllDevices = facts.Yes
		}
	}
	for _, device := range s.Devices {
		seen.Devices = append(seen.Devices, facts.CephDevice{Name: cmp.Or(device.FullPath, device.Name), Config: device.Config})
	}
	return seen
}

type cephPool struct {
	FailureDomain string            `json:"failureDomain"`
	DeviceClass   string            `json:"deviceClass"`
	Parameters    map[string]string `json:"parameters"`
	Replicated    struct {
		Size                     int    `json:"size"`
		ReplicasPerFailureDomain int    `json:"replicasPerFailureDomain"`
		SubFailureDomain         string `json:"subFailureDomain"`
	} `json:"replicated"`
	ErasureCoded struct {
		DataChunks   int `json:"dataChunks"`
		CodingChunks int `json:"codingChunks"`
	} `json:"erasureCoded"`
}

// cephPoolOwner is a CephBlockPool, whose spec is a pool, or a kind that has several.
type cephPoolOwner struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		cephPool
		MetadataPool cephPool   `json:"metadataPool"`
		DataPool     cephPool   `json:"dataPool"`
		DataPools    []cephPool `json:"dataPools"`
	} `json:"spec"`
}

// readCephPools returns the pools by namespace.
func (c *Client) readCephPools(ctx context.Context) (map[string][]facts.CephPool, error) {
	pools := map[string][]facts.CephPool{}
	for _, kind := range []struct{ name, resource string }{
		{"CephBlockPool", "cephblockpools"}, {"CephFilesystem", "cephfilesystems"},
		{"CephObjectStore", "cephobjectstores"}, {"CephObjectZone", "cephobjectzones"},
	} {
		owners, err := listCustomResources[cephPoolOwner](ctx, c, rookAPI, kind.resource)
		if err != nil {
			return nil, err
		}
		for _, owner := range owners {
			add := func(field string, pool cephPool) {
				// A field that is left out, or a store on shared pools, has no size.
				if seen := pool.describe(kind.name + " " + owner.Metadata.Name + field); seen.Size > 0 {
					pools[owner.Metadata.Namespace] = append(pools[owner.Metadata.Namespace], seen)
				}
			}
			add("", owner.Spec.cephPool)
			add(" (metadataPool)", owner.Spec.MetadataPool)
			add(" (dataPool)", owner.Spec.DataPool)
			for i, pool := range owner.Spec.DataPools {
				add(" (dataPools["+strconv.Itoa(i)+"])", pool)
			}
		}
	}
	return pools, nil
}

func (p cephPool) describe(name string) facts.CephPool {
	size := p.Replicated.Size
	seen := facts.CephPool{
		Name: name, Class: p.DeviceClass, Size: size, MinSize: size - size/2, Needed: 1,
		Domain: cmp.Or(p.FailureDomain, "host"), SubDomain: cmp.Or(p.Replicated.SubFailureDomain, "host"),
		PerDomain: max(p.Replicated.ReplicasPerFailureDomain, 1),
	}
	if data, coding := p.ErasureCoded.DataChunks, p.ErasureCoded.CodingChunks; size == 0 && data > 0 {
		seen.Size, seen.MinSize, seen.Needed = data+coding, data, data
		// Ceph keeps a chunk in reserve, unless it is the only one, as in the chart's 2+1.
		if coding > 1 {
			seen.MinSize++
		}
	}
	if minSize, err := strconv.Atoi(p.Parameters["min_size"]); err == nil && minSize > 0 {
		seen.MinSize = minSize
	}
	return seen
}
