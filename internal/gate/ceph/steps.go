package ceph

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// talward changes nothing of Rook's. This file spells what the user is to run.

func (c cluster) kubectl(arguments string) string {
	return "kubectl -n " + shell.Word(c.Namespace) + " " + arguments
}

func (c cluster) toolbox(arguments string) string {
	return c.kubectl("exec deployment/rook-ceph-tools -- ceph " + arguments)
}

func (c cluster) edit() string { return c.kubectl("edit cephcluster " + shell.Word(c.Name)) }

// inGit is a last line for a fix that changes the CephCluster, or "".
func (c cluster) inGit() string {
	if c.ManagedBy == "" {
		return ""
	}
	return "\nFlux applies this CephCluster through " + c.ManagedBy + ", so make each change to it in Git: one made by hand may be undone"
}

func (c cluster) markOut(osds []daemon) string {
	ids := make([]string, len(osds))
	for i, osd := range osds {
		ids[i] = osd.ID
	}
	return c.toolbox("osd out " + shell.Command(ids...))
}

// stop is for OSDs that run: Ceph purges none that is up.
func (c cluster) stop(osds []daemon) string {
	var lines []string
	for _, osd := range osds {
		lines = append(lines,
			c.kubectl("scale deployment "+shell.Word(osd.Deployment)+" --replicas 0"),
			c.toolbox("osd down "+shell.Word(osd.ID)))
	}
	return strings.Join(lines, "\n")
}

// purge deletes each Deployment last, because talward takes that for the end of the OSD.
func (c cluster) purge(osds []daemon) string {
	var lines []string
	for _, osd := range osds {
		lines = append(lines,
			c.toolbox("osd purge "+shell.Word(osd.ID)+" --yes-i-really-mean-it"),
			c.kubectl("delete deployment "+shell.Word(osd.Deployment)+" --ignore-not-found"))
	}
	return strings.Join(lines, "\n")
}

func numbered(steps []string) string {
	for i, step := range steps {
		steps[i] = fmt.Sprintf("%d. %s", i+1, strings.ReplaceAll(step, "\n", "\n   "))
	}
	return strings.Join(steps, "\n")
}

// operation is one of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

type deviceEntry struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config,omitempty"`
}

type nodeEntry struct {
	Name      string            `json:"name"`
	Devices   []deviceEntry     `json:"devices"`
	Config    map[string]string `json:"config,omitempty"`
	Resources json.RawMessage   `json:"resources,omitempty"`
}

func (c cluster) patch(operations ...operation) string {
	text, err := json.Marshal(operations)
	if err != nil {
		return c.edit()
	}
	return c.kubectl(shell.Command("patch", "cephcluster", c.Name, "--type", "json", "-p", string(text)))
}

// patchEntry tests the name first, so that a list that has changed since loses nothing.
func (c cluster) patchEntry(i int, op, field string, value any) string {
	at := fmt.Sprintf("/spec/storage/nodes/%d", i)
	return c.patch(operation{"test", at + "/name", c.hostname()}, operation{op, at + field, value})
}

func (c cluster) removeEntry(i int) string { return c.patchEntry(i, "remove", "", nil) }

func (c cluster) setDevices(i int, devices []facts.CephDevice) string {
	return c.patchEntry(i, "add", "/devices", deviceEntries(devices))
}

// addEntry lists the target with the devices, and the settings of its earlier entry.
func (c cluster) addEntry(earlier facts.CephSelection, devices []facts.CephDevice) string {
	entry := nodeEntry{
		Name: c.hostname(), Devices: deviceEntries(devices), Config: earlier.Config, Resources: json.RawMessage(earlier.Resources),
	}
	if len(c.Storage.Nodes) == 0 {
		return c.patch(operation{"add", "/spec/storage/nodes", []nodeEntry{entry}})
	}
	return c.patch(operation{"add", "/spec/storage/nodes/-", entry})
}

func deviceEntries(devices []facts.CephDevice) []deviceEntry {
	entries := make([]deviceEntry, len(devices))
	for i, device := range devices {
		entries[i] = deviceEntry(device)
	}
	return entries
}

// keptDevices names by id the disks that have OSDs, each with its earlier settings.
func keptDevices(earlier []facts.CephDevice, disks []facts.Disk) (devices []facts.CephDevice) {
	for _, d := range disks {
		device := facts.CephDevice{Name: stablePath(d)}
		if i := slices.IndexFunc(earlier, func(e facts.CephDevice) bool { return means(e.Name, d) }); i >= 0 {
			device.Config = earlier[i].Config
		}
		// An OSD may have only a partition of its disk.
		for _, v := range d.Contents {
			if v.Path != d.Path && v.Signature == "bluestore" {
				devices = append(devices, facts.CephDevice{Name: "/dev/disk/by-partuuid/" + v.PartitionUUID})
				device.Name = ""
			}
		}
		if device.Name != "" {
			devices = append(devices, device)
		}
	}
	return devices
}

// addDisks says how to give Ceph as many of the machine's blank disks as are
// wanted. listed says that the node's entry will be there when this is run.
func (c cluster) addDisks(wanted int, listed bool) string {
	m, selection := c.target.Machine, c.selection()
	blank := blankDisks(m)
	restart := "kubectl -n " + shell.Word(cmp.Or(c.seen.Ceph.Operator.ID, c.Namespace)) + " rollout restart deployment rook-ceph-operator"
	picked := filter(blank, selection.picks)
	kept := filter(m.Disks, func(d facts.Disk) bool {
		return disk.Usable(d) && !means(selection.Config["metadataDevice"], d) &&
			(hasBluestore(d, m.Disks) || mayHoldOSD(d) && selection.picks(d))
	})
	switch {
	case len(blank)+len(kept) == 0:
		return "the machine has no blank disk: add or wipe one, and name it in spec.storage by its path under /dev/disk/by-id:\n" + c.edit()
	case len(blank) == 0 && c.Storage.UseAllNodes:
		return "no blank disk is left, so Ceph recovers on to the OSDs that it has"
	case len(picked) > 0 && (listed || c.Storage.UseAllNodes):
		return "have Rook look for the new disks, which spec.storage selects:" + choices(picked) + "\n" + restart
	case c.Storage.UseAllNodes:
		return "make spec.storage select a new disk:" + choices(blank) + "\n" + c.edit()
	case len(picked) > 0:
		blank = picked
	}
	blank = blank[:min(wanted, len(blank))]

	var earlier facts.CephSelection
	if i := c.entry(); i >= 0 {
		earlier = c.Storage.Nodes[i]
	}
	devices := keptDevices(selection.Devices, kept)
	// Each new disk takes over the settings of one that is gone, such as its class.
	gone := filter(selection.Devices, func(e facts.CephDevice) bool {
		return !slices.ContainsFunc(kept, func(d facts.Disk) bool { return means(e.Name, d) })
	})
	for i, d := range blank {
		device := facts.CephDevice{Name: stablePath(d)}
		if i < len(gone) {
			device.Config = gone[i].Config
		}
		devices = append(devices, device)
	}
	command := c.addEntry(earlier, devices)
	if listed {
		command = c.setDevices(c.entry(), devices)
	}
	if len(blank) == 0 {
		return "the machine has no blank disk, so list it with those that have OSDs:\n" + command
	}
	return "add the new disk by its id:" + choices(blank) + "\n" + command
}
