package rook

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	hostLabel  = "topology-location-host"
	uuidEnvVar = "ROOK_OSD_UUID"
)

func crushName(node string) string { return strings.ReplaceAll(node, ".", "-") }

// selectionFor returns the disks that the cluster may use on a node.
func (s *objects) selectionFor(node string) selection {
	storage := s.cluster.Spec.Storage
	if storage.UseAllNodes {
		return storage.selection
	}
	for _, listed := range storage.Nodes {
		if listed.Name != node {
			continue
		}
		if len(listed.Devices) == 0 && listed.DeviceFilter == "" && listed.DevicePathFilter == "" && listed.UseAllDevices == nil {
			return storage.selection
		}
		return listed.selection
	}
	return selection{}
}

// takes goes by the first selector that is set.
func (s selection) takes(disk Disk) bool {
	paths := append([]string{disk.Path}, disk.Links...)
	matches := func(pattern string, names ...string) bool {
		filter, err := regexp.Compile(pattern)
		return err == nil && slices.ContainsFunc(names, filter.MatchString)
	}
	switch {
	case len(s.Devices) > 0:
		for _, device := range s.Devices {
			if slices.Contains(paths, device.FullPath) ||
				device.FullPath == "" && (slices.Contains(paths, device.Name) || device.Name == path.Base(disk.Path)) {
				return true
			}
		}
		return false
	case s.DeviceFilter != "":
		return matches(s.DeviceFilter, path.Base(disk.Path))
	case s.DevicePathFilter != "":
		return matches(s.DevicePathFilter, paths...)
	}
	return s.UseAllDevices != nil && *s.UseAllDevices
}

// reconcileOSDs does the work of the prepare jobs: a selected disk that is blank
// becomes an OSD, and one that is an OSD gets its Deployment. It removes nothing.
func (o *Operator) reconcileOSDs(ctx context.Context, seen *objects) (err error) {
	c, hosts := o.state(), o.machines.Running()
	if in, _ := c.monsByQuorum(); !c.quorum || len(c.osds) == 0 && len(in) < seen.monCount() {
		return nil
	}
	for i := range seen.nodes {
		node := &seen.nodes[i]
		for _, disk := range hosts[node.Name].Disks {
			if node.Spec.Unschedulable || !seen.selectionFor(node.Name).takes(disk) {
				continue
			}
			if disk.Blank {
				if id, ok := o.machines.Format(node.Name, disk.Path); ok {
					disk.OSD = id
					o.change(func(c *ceph) { c.addOSD(node.Name, disk) })
				}
			}
			for _, d := range o.state().osds {
				if d.disk.OSD == disk.OSD && d.node == node.Name {
					err = errors.Join(err, o.ensure(ctx, seen, seen.osdDeployment(d)))
				}
			}
		}
	}
	return err
}

// addOSD takes the lowest free number, so that of a purged OSD comes back.
func (c *ceph) addOSD(node string, disk Disk) {
	id := 0
	for c.osd(strconv.Itoa(id)) != nil {
		id++
	}
	c.osds = append(c.osds, osd{daemon: daemon{id: strconv.Itoa(id), node: node}, disk: disk})
}

func (c *ceph) osd(id string) *osd {
	if i := slices.IndexFunc(c.osds, func(d osd) bool { return d.id == id }); i >= 0 {
		return &c.osds[i]
	}
	return nil
}

func (s *objects) osdDeployment(d osd) *appsv1.Deployment {
	class := "ssd"
	if d.disk.Rotational {
		class = "hdd"
	} else if strings.HasPrefix(d.disk.Path, "/dev/nvme") {
		class = "nvme"
	}
	deployment := s.deployment(osdApp, "osd", d.daemon, map[string]string{
		"ceph-osd-id": d.id, "failure-domain": d.node, "portable": "false", "device-class": class, "osd-store": "bluestore",
		hostLabel: crushName(d.node), "topology-location-root": "default",
	})
	mount(deployment, "rook-data", "/var/lib/rook", "/var/lib/rook")
	mount(deployment, "devices", "/dev", "/dev")
	pod := &deployment.Spec.Template.Spec
	// The path is the kernel's name when the OSD was made. The OSD finds its disk by UUID.
	env := []corev1.EnvVar{
		{Name: "ROOK_OSD_ID", Value: d.id}, {Name: uuidEnvVar, Value: d.disk.OSD}, {Name: "ROOK_BLOCK_PATH", Value: d.disk.Path},
	}
	pod.InitContainers = []corev1.Container{{Name: "activate", Image: image, Env: env}}
	pod.Containers[0].Env = append([]corev1.EnvVar{
		{Name: "ROOK_NODE_NAME", Value: d.node}, {Name: "ROOK_CRUSHMAP_HOSTNAME", Value: crushName(d.node)}, {Name: "ROOK_CV_MODE", Value: "raw"},
		{Name: "ROOK_OSD_CRUSH_DEVICE_CLASS", Value: class},
	}, env...)
	return deployment
}
