package recording

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"

	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/inspect/discover"
	"github.com/talward/talward/internal/lab/controlplane"
	"github.com/talward/talward/internal/lab/pki"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// seen is a recording as talward observed it.
type seen struct {
	facts.Machine
	observer *observe.Observer
	node     *spec.Node
}

// observed serves a recording at a node's loopback address, and has talward read the cluster.
func observed(t *testing.T, r *Recording) seen {
	t.Helper()
	subnet := testenv.Subnet(t)
	desired := desire(t, fmt.Sprintf(`apiVersion: talward.dev/v1alpha1
kind: Cluster
name: recorded
endpoint: https://%[1]s10:6443
talos: {version: %[2]s, contract: %.5[2]s}
kubernetes: {version: %[3]s}
install: {disk: {serial: "*-system"}}
pools:
  control: {controlPlane: true, nodes: {control: {address: %[1]s11}}}
  workers: {nodes: {worker: {address: %[1]s21}}}
`, subnet, recordedTalos, recordedKubernetes))
	node := desired.Node("control")
	if noControlPlane(r) {
		node = desired.Node("worker")
	}
	ca := desired.Secrets.Certs.OS
	t.Cleanup(check(r.Serve(t.Context(), node.Address, Secrets{CA: pki.Pair{Certificate: ca.Crt, Key: ca.Key}, Config: node.Bytes}))(t))
	observer := check(observe.New(desired, 4*observe.DefaultTimeout))(t)
	t.Cleanup(observer.Close)
	m := observer.Machine(t.Context(), node.Node)
	if m.Problem != "" {
		t.Fatal(m.Problem)
	}
	return seen{m, observer, node.Node}
}

func (s seen) visit(t *testing.T, use func(context.Context, *talos.Conn)) {
	t.Helper()
	must(t, s.observer.Visit(t.Context(), s.node, func(ctx context.Context, _ facts.Machine, conn *talos.Conn) error {
		use(ctx, conn)
		return nil
	}))
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestTalwardReadsWhatTalosAnswered(t *testing.T) {
	for state, want := range machines {
		t.Run(state, func(t *testing.T) {
			own := check(Load(filepath.Join("testdata", state)))(t)
			s := observed(t, check(LoadState("testdata", state))(t))
			want.stateIs(t, state, s)
			// Each of these is judged only where the answers are the state's own.
			for key, judge := range map[string]func(*testing.T, string, seen){
				"systeminformations": want.identityIs, "disks": want.disksAre, "discoveredvolumes": want.contentsAre, "volumestatuses": want.volumesAre,
				"addressstatuses": want.networkIs, "services": want.programsAre, "EtcdMemberList": want.etcdIs, "Memory": want.vitalsAre,
				node0 + "meminfo": want.pagesAre,
			} {
				if own.answers(probe{key: key}) {
					judge(t, state, s)
				}
			}
		})
	}
}

func (want expected) stateIs(t *testing.T, state string, s seen) {
	access, stage := facts.Configured, facts.StageRunning
	switch state {
	case Maintenance, Removed:
		access, stage = facts.Maintenance, facts.StageMaintenance
	case Installing:
		stage = "installing"
	}
	same(t, "access", s.Access, access)
	same(t, "stage", s.Stage, stage)
	same(t, "settled", s.Settled(), stage == facts.StageRunning)
	same(t, "unmet conditions", len(s.Unmet), 0)
	same(t, "version", s.TalosVersion.String(), cmp.Or(want.talos, recordedTalos))
	same(t, "has a boot id", len(s.BootID) == 36, access == facts.Configured)
	same(t, "has a config", len(s.Active.Bytes) > 0, access == facts.Configured)
	if stage == facts.StageRunning {
		same(t, "booted with a UKI", s.BootedWithUKI, state != FailedInstall)
	}
	if state == FailedInstall {
		same(t, "booted from its disk, and finished its install",
			[]facts.Answer{s.BootedFromDisk(), s.InstallFinished()}, []facts.Answer{facts.No, facts.No})
	} else if stage == facts.StageRunning {
		// Without the firmware's files in the recording this stays unknown, which must not count against the node.
		same(t, "is taken to run from its boot medium", s.BootedFromDisk() == facts.No, false)
		same(t, "is known to run from its disk", s.BootedFromDisk() == facts.Yes, s.Boot.Kexec != facts.Unknown)
	}
}

func (want expected) identityIs(t *testing.T, _ string, s seen) {
	same(t, "identity", s.Identity, facts.Identity{UUID: want.uuid, Serial: want.serial, Product: board, MACs: []string{want.mac}})
	if s.Settled() {
		same(t, "node name", s.NodeName, want.name)
	}
}

func paths(disks []facts.Disk) (found []string) {
	for _, d := range disks {
		found = append(found, d.Path)
	}
	return found
}

func (want expected) disksAre(t *testing.T, _ string, s seen) {
	same(t, "disks", paths(s.Disks), []string{"/dev/loop0", systemPath, dataPath})
	for path, about := range map[string]string{
		systemPath: fmt.Sprint(want.name, "-system ", systemSize),
		dataPath:   fmt.Sprint(want.name, "-data ", dataSize),
	} {
		d, _ := disk.At(s.Disks, path)
		same(t, path, fmt.Sprint(d.Serial, " ", d.Size), about)
		named, _ := disk.At(s.Disks, disk.ByID(d))
		same(t, "the disk at "+disk.ByID(d), named.Path, path)
		same(t, "the disks that its own selector matches", paths(check(disk.Match(disk.Expression(d, s.Disks), s.Disks, ""))(t)), []string{path})
	}
	image, _ := disk.At(s.Disks, "/dev/loop0")
	same(t, "loop0 is usable", disk.Usable(image), false)
	same(t, "loop0 is offered", strings.Contains(disk.List(s.Disks), "loop0"), false)
}

func (want expected) contentsAre(t *testing.T, _ string, s seen) {
	var free []string
	for _, on := range [][2]string{{dataPath, want.data}, {systemPath, want.system}} {
		d, _ := disk.At(s.Disks, on[0])
		var labels []string
		for _, volume := range d.Contents {
			labels = append(labels, volume.PartitionLabel)
		}
		same(t, "partitions of "+d.Path, strings.TrimSpace(strings.Join(labels, " ")), on[1])
		holds := "Talos"
		if on[1] == "" {
			holds = ""
		} else if d.Path == dataPath {
			holds = fmt.Sprintf("xfs (%s, %s1)", on[1], dataPath)
		}
		if same(t, "contents of "+d.Path, disk.Contents(d), holds); d.Path == systemPath || holds == "" {
			free = append(free, d.Path)
		}
	}
	same(t, "where Talos could be installed, smallest first", paths(disk.Free(s.Disks)), free)
	same(t, "has a system disk", s.SystemDisk == systemPath, want.system != "")
}

func (want expected) volumesAre(t *testing.T, state string, s seen) {
	if s.Access != facts.Configured {
		return
	}
	ephemeral, on := s.Volumes["EPHEMERAL"], ""
	if strings.Contains(want.data, "EPHEMERAL") {
		on = dataPath
	} else if want.system != "" {
		on = systemPath
	}
	same(t, "EPHEMERAL's disk", ephemeral.Disk, on)
	same(t, "EPHEMERAL is ready", ephemeral.Ready() && ephemeral.UUID != "" && ephemeral.PartitionUUID != "", state != Installing)
	same(t, "the parents of etcd's folder",
		[]string{s.Volumes["ETCD"].Parent, s.Volumes["/var/lib"].Parent}, []string{"/var/lib", "EPHEMERAL"})
	same(t, "the parent of an overlay", s.Volumes["/etc/kubernetes"].Parent, "EPHEMERAL")
	if user := s.Volumes[want.data]; strings.HasPrefix(want.data, "u-") {
		same(t, "the user volume",
			[]string{user.Phase, user.Disk, user.Parent, user.MountPath}, []string{"ready", dataPath, "/var/mnt", userVolume})
	}
	if state == Installing {
		// Talos calls the folders in /var ready, though there is no /var yet.
		s.visit(t, func(ctx context.Context, conn *talos.Conn) { conn.ReadTraces(ctx, &s.Machine) })
		same(t, "traces", s.Traces, facts.Traces{})
	}
}

func (want expected) networkIs(t *testing.T, state string, s seen) {
	links, held := map[string]facts.Link{}, []string{}
	for _, link := range s.Network.Links {
		links[link.Name] = link
		same(t, link.Name+" is a port", link.Physical, link.Name == port)
		same(t, "what the platform gave "+link.Name, len(link.FromPlatform)+len(link.FromCmdline), 0)
	}
	same(t, "the port",
		[]any{links[port].MAC, links[port].Up, links[port].Carrier, links[port].MTU}, []any{want.mac, true, true, uint32(1500)})
	forPods := netip.MustParsePrefix(constants.HostDNSAddress + "/32")
	same(t, "lo has the resolver's address", slices.Contains(links["lo"].Addresses, forPods), s.Access == facts.Configured)

	// The report is what an operator copies addresses from.
	s.Access = facts.Maintenance
	summary := discover.Summarise([]discover.Reading{{Target: discover.Target{Address: s.Address}, Machine: s.Machine}}, nil)
	for _, link := range summary.Machines[0].Links {
		held = append(held, link.Addresses...)
	}
	addresses := []string{want.address}
	if vlan := links[fmt.Sprint(port, ".", vlanID)]; state == WorkerTuned {
		addresses = append(addresses, vlanAddress)
		same(t, "the VLAN", []any{vlan.Kind, vlan.Parent, vlan.VLAN}, []any{"vlan", port, uint16(vlanID)})
	}
	same(t, "the node's addresses", held, addresses)

	router := netip.MustParseAddr(gateway)
	var defaults []facts.Route
	for _, route := range s.Network.Routes {
		if same(t, "a route of another table", route.Link == "lo" || route.Destination.IsSingleIP(), false); route.Destination.Bits() == 0 {
			defaults = append(defaults, route)
		}
	}
	same(t, "default routes", defaults, []facts.Route{
		{Destination: netip.MustParsePrefix("0.0.0.0/0"), Gateway: router, Link: port, Metric: 1024},
	})
	same(t, "resolvers", s.Network.Resolvers, []netip.Addr{router})
	same(t, "time servers", s.Network.TimeServers, []string{gateway})
}

func services(s seen) []string {
	names := strings.Fields("apid containerd machined syslogd udevd")
	if s.Settled() {
		if names = append(names, "cri", "kubelet"); s.ControlPlane {
			names = append(names, "etcd", "trustd")
		}
	}
	return slices.Sorted(slices.Values(names))
}

func (want expected) programsAre(t *testing.T, state string, s seen) {
	if s.Access != facts.Configured {
		return
	}
	names := services(s)
	if state == ControlPlane {
		for _, name := range controlplane.Programs {
			names = append(names, name)
			same(t, name+"'s image", s.Programs[name].Image, "registry.k8s.io/"+name+":"+recordedKubernetes)
		}
	} else if s.Settled() && s.ControlPlane {
		return
	}
	same(t, "programs", slices.Sorted(maps.Keys(s.Programs)), slices.Sorted(slices.Values(names)))
	for name, program := range s.Programs {
		same(t, name+" is healthy and has started", program.Healthy && program.Started != "", true)
	}
}

func (want expected) etcdIs(t *testing.T, _ string, s seen) {
	if want.members == nil {
		return
	}
	got, members := map[string]string{}, map[string]string{}
	for _, member := range want.members {
		members[member.name] = netip.MustParsePrefix(member.address).Addr().String()
	}
	for _, member := range s.Etcd.Members {
		got[member.Name] = member.Address
		same(t, member.Name+" is this member", member.ID == s.Etcd.MemberID, member.Name == want.name)
	}
	same(t, "members", got, members)
	same(t, "etcd's problem", s.Etcd.Problem, "")
	same(t, "the leader is a member", slices.ContainsFunc(s.Etcd.Members, func(m facts.Member) bool { return m.ID == s.Etcd.Leader }), true)
}

func (want expected) vitalsAre(t *testing.T, state string, s seen) {
	if !s.Settled() || state == FailedInstall {
		return
	}
	v := s.observer.Vitals(t.Context(), &facts.Cluster{Machines: []facts.Machine{s.Machine}}).Machines[s.Name]
	// That file has a private key, so no recording has it.
	same(t, "what could not be read", slices.Collect(maps.Keys(v.Unread)), []string{"the kubelet's certificate"})
	same(t, "memory is in bytes",
		v.Memory > 1<<30 && v.Memory < 1<<36 && v.MemoryAvailable > v.Memory/10 && v.MemoryAvailable < v.Memory, true)
	same(t, "the time server", v.Clock.Server, gateway)
	same(t, "the clock is right to a second", v.Clock.AheadOfServer.Abs().Seconds() < 1, true)
	same(t, "warnings and alarms", len(v.Warnings)+len(v.Alarms), 0)
	same(t, "etcd has a size", v.EtcdInUse > 0 && v.EtcdSize >= v.EtcdInUse, s.ControlPlane)

	var mounted, running []string
	for _, filesystem := range v.Filesystems {
		mounted = append(mounted, filesystem.Path)
		same(t, filesystem.Path+" is nearly empty", filesystem.Size > 1<<30 && filesystem.Used() < 30, true)
	}
	folders := []string{"/var"}
	if strings.HasPrefix(want.data, "u-") {
		folders = append(folders, "/var/mnt/"+userVolume)
	}
	same(t, "filesystems", mounted, folders)
	for _, service := range v.Services {
		if service.State == "Running" && service.Healthy == facts.Yes && service.LastEvent == "Health check successful" {
			running = append(running, service.ID)
		}
	}
	same(t, "healthy services", running, services(s))

	s.visit(t, func(ctx context.Context, conn *talos.Conn) {
		conn.ReadTraces(ctx, &s.Machine)
		same(t, "has a mon's data", conn.HoldsMon(ctx), facts.No)
		same(t, "an installer runs", check(conn.Installing(ctx))(t), false)
	})
	same(t, "has joined", s.Traces.Joined, facts.Yes)
	same(t, "has etcd's data", s.Traces.EtcdData == facts.Yes, s.ControlPlane)
}

func (want expected) pagesAre(t *testing.T, state string, s seen) {
	s.visit(t, func(ctx context.Context, conn *talos.Conn) {
		// The 2Mi pool is read before the 1Gi one, which a recording may lack.
		host, err := conn.ReadTopology(ctx, nil)
		if err != nil && (!strings.Contains(err.Error(), Unrecorded) || !strings.Contains(err.Error(), "1048576kB")) {
			t.Fatal(err)
		}
		pages := facts.Pages{}
		if state == WorkerTuned {
			pages = facts.Pages{Total: hugePages, Free: hugePages, Sized: true, Written: hugePages}
		}
		got, exists := host.Pages[facts.PagePool{Size: 2 << 20}]
		same(t, "2Mi pages", []any{got, exists}, []any{pages, true})
		same(t, "one NUMA node, with its memory in bytes", len(host.NUMANodes) == 1 && host.NUMANodes[0].Memory > 1<<30, true)
	})
}

// No recorded machine had a cloud's metadata or ip= among its kernel arguments, so these change the
// recorded lease's layer, and the platform's operators, as Talos's source has them for each.
func TestTalwardTellsWhereAnAddressIsFrom(t *testing.T) {
	own := []netip.Addr{netip.MustParsePrefix(machines[Maintenance].address).Addr()}
	for name, test := range map[string]struct {
		layer             network.ConfigLayer
		operator          network.Operator
		link              string
		platform, cmdline []netip.Addr
	}{
		"the platform's address":     {layer: network.ConfigPlatform, platform: own},
		"the command line's address": {layer: network.ConfigCmdline, cmdline: own},
		"the platform's DHCP":        {layer: network.ConfigOperator, operator: network.OperatorDHCP4, link: port, platform: own},
		"the same by the port's other name": {
			layer: network.ConfigOperator, operator: network.OperatorDHCP4,
			link: "enx" + strings.ReplaceAll(machines[Maintenance].mac, ":", ""), platform: own,
		},
		"the platform's DHCP of IPv6":   {layer: network.ConfigOperator, operator: network.OperatorDHCP6, link: port},
		"the platform's DHCP elsewhere": {layer: network.ConfigOperator, operator: network.OperatorDHCP4, link: "eth7"},
	} {
		t.Run(name, func(t *testing.T) {
			r := check(LoadState("testdata", Maintenance))(t)
			for _, address := range All[*network.AddressSpec](r) {
				if address.TypedSpec().LinkName == port {
					address.TypedSpec().ConfigLayer = test.layer
				}
			}
			if test.link != "" {
				All[*network.PlatformConfig](r)[0].TypedSpec().Operators = []network.OperatorSpecSpec{{Operator: test.operator, LinkName: test.link}}
			}
			links := observed(t, r).Network.Links
			link := links[slices.IndexFunc(links, func(l facts.Link) bool { return l.Name == port })]
			same(t, "from the platform", link.FromPlatform, test.platform)
			same(t, "from the command line", link.FromCmdline, test.cmdline)
		})
	}
}
