package recording

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	timeapi "github.com/siderolabs/talos/pkg/machinery/api/time"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/kernel"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"k8s.io/utils/cpuset"

	"github.com/talward/talward/internal/lab"
)

// twin is a lab machine that is to be what a real one was. Its hardware and its config are read off the
// recording, so that recordings of other machines need no change here. Its node has the state's name.
type twin struct {
	state, address string
	// own is the state's folder, and whole has what lies beneath it too.
	own, whole *Recording
}

func (w twin) role() machine.Type {
	if !noControlPlane(w.whole) {
		return machine.TypeControlPlane
	}
	return machine.TypeWorker
}

func (w twin) version() string { return All[*runtime.Version](w.whole)[0].TypedSpec().Version }

func (w twin) hardware() lab.Hardware {
	system := All[*hardware.SystemInformation](w.whole)[0].TypedSpec()
	quick := 50 * time.Millisecond
	h := lab.Hardware{
		Talos: w.version(), UUID: system.UUID, Serial: cmp.Or(system.SerialNumber, lab.Blank), NUMANodes: 1,
		Timings: lab.Timings{Boot: quick, Install: quick, Shutdown: quick, Controllers: quick},
	}
	if cpus, err := cpuset.Parse(strings.TrimSpace(w.whole.Files[node0+"cpulist"])); err == nil {
		h.CPUs = cpus.Size()
	}
	if strings.Contains(All[*runtime.KernelCmdline](w.whole)[0].TypedSpec().Cmdline, constants.KernelParamHaltIfInstalled) {
		h.Media = "iso"
	}
	if w.state == Installing {
		h.Installer = "hang"
	}
	for _, disk := range All[*block.Disk](w.whole) {
		if spec := disk.TypedSpec(); spec.Transport != "" {
			h.Disks = append(h.Disks, lab.Disk{
				Serial: spec.Serial, Model: spec.Model, Size: lab.Bytes(spec.Size), Transport: spec.Transport,
				Rotational: spec.Rotational, ReadOnly: spec.Readonly, WWID: spec.WWID, BusPath: spec.BusPath, Holds: w.signature(spec.DevPath),
			})
		}
	}
	for _, link := range All[*network.LinkStatus](w.whole) {
		if spec := link.TypedSpec(); spec.Physical() {
			h.Links = append(h.Links, lab.Link{Name: link.Metadata().ID(), MAC: spec.HardwareAddr.String(), Driver: spec.Driver})
		}
	}
	h.Links[0].Network = "site"
	return h
}

// signature is what a whole disk held that Talos did not put there.
func (w twin) signature(disk string) string {
	for _, volume := range All[*block.DiscoveredVolume](w.whole) {
		if spec := volume.TypedSpec(); spec.DevPath == disk && spec.Name != "gpt" {
			return strings.Replace(spec.Name, "iso9660", lab.HoldsISO, 1)
		}
	}
	return ""
}

// serial is that of the disk at a path, or else of the first that Talos could be installed on.
func (w twin) serial(path string) (first string) {
	for _, disk := range All[*block.Disk](w.whole) {
		if spec := disk.TypedSpec(); spec.DevPath == path {
			return spec.Serial
		} else if !spec.Readonly {
			first = cmp.Or(first, spec.Serial)
		}
	}
	return first
}

// node is the twin's entry in the cluster file. blank is a machine without a config.
func (w twin) node(gateway string, blank *Recording) string {
	var system, ephemeral string
	var patches []string
	document := func(format string, args ...any) {
		patches = append(patches, "{apiVersion: v1alpha1, kind: "+fmt.Sprintf(format, args...)+"}")
	}
	for _, volume := range All[*block.DiscoveredVolume](w.whole) {
		spec := volume.TypedSpec()
		switch name, isUsers := strings.CutPrefix(spec.PartitionLabel, constants.UserVolumePrefix); {
		case isUsers:
			document(`UserVolumeConfig, name: %s, provisioning: {diskSelector: {match: "disk.serial == '%s'"}, maxSize: %dB}`,
				name, w.serial(spec.ParentDevPath), spec.Size)
		case name == constants.MetaPartitionLabel:
			system = spec.ParentDevPath
		case name == constants.EphemeralPartitionLabel:
			ephemeral = spec.ParentDevPath
		}
	}
	install := fmt.Sprintf("disk: {serial: %q}", w.serial(system))
	if ephemeral != "" && ephemeral != system {
		install += fmt.Sprintf(", ephemeral: {serial: %q}", w.serial(ephemeral))
	}

	for _, address := range All[*network.AddressSpec](w.whole) {
		if spec := address.TypedSpec(); spec.ConfigLayer != network.ConfigMachineConfiguration {
			continue
		} else if parent, id, isVLAN := strings.Cut(spec.LinkName, "."); isVLAN {
			// No cable carries this VLAN, so the lab only shows its address.
			document("VLANConfig, name: %s, parent: %s, vlanID: %s, addresses: [{address: %s}]", spec.LinkName, parent, id, spec.Address)
		} else {
			document("LinkConfig, name: %s, addresses: [{address: %s/24}], routes: [{gateway: %s}]", spec.LinkName, w.address, gateway)
			document("ResolverConfig, nameservers: [{address: %s}]", gateway)
		}
	}
	for _, reply := range w.whole.Replies["Time"] {
		if server := reply.(*timeapi.TimeResponse).GetMessages()[0].GetServer(); server != constants.DefaultNTPServer {
			document("TimeSyncConfig, ntp: {servers: [%s]}", strings.Replace(server, gatewayOf(w.whole).String(), gateway, 1))
		}
	}

	given := parameters(w.whole)
	maps.DeleteFunc(given, func(key, value string) bool { return parameters(blank)[key] == value })
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if name, isSysctl := strings.CutPrefix(key, kernel.Sysctl+"."); isSysctl {
			patches = append(patches, fmt.Sprintf("{machine: {sysctls: {%q: %q}}}", name, given[key]))
		} else {
			patches = append(patches, fmt.Sprintf("{machine: {sysfs: {%q: %q}}}", strings.TrimPrefix(key, kernel.Sysfs+"."), given[key]))
		}
	}
	if w.role().IsControlPlane() {
		off := func(manifest string) bool {
			return !slices.ContainsFunc(w.whole.Resources["manifests"], func(m resource.Resource) bool { return m.Metadata().ID() == manifest })
		}
		patches = append(patches, fmt.Sprintf("{cluster: {proxy: {disabled: %t}, coreDNS: {disabled: %t}}}",
			off("10-kube-proxy"), off("11-core-dns")))
	}
	patches = append(patches, fmt.Sprintf("{cluster: {discovery: {enabled: %t}}}", len(All[*cluster.Member](w.whole)) > 0))
	image := "{installer: registry.test/installer}"
	if len(All[*runtime.ExtensionStatus](w.whole)) > 0 {
		image = "{}"
	}
	return fmt.Sprintf("      %s: {address: %s, talos: {version: %s}, image: %s, install: {%s}, patches: [%s]}\n",
		w.state, w.address, w.version(), image, install, strings.Join(patches, ", "))
}

func parameters(r *Recording) map[string]string {
	values := map[string]string{}
	for _, parameter := range All[*runtime.KernelParamStatus](r) {
		values[parameter.Metadata().ID()] = parameter.TypedSpec().Current
	}
	return values
}

// tookConfig reports whether the machine had been given a config since its boot.
func (w twin) tookConfig() bool { return len(w.whole.Resources["machineconfigs"]) > 1 }

// startedCold reports whether the firmware is known to have started the machine, where an install ends in a kexec.
func (w twin) startedCold() bool {
	return gist(bootParameters, w.whole.Files[bootParameters]) == "kexec false"
}
