package discover

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// Report is the result of talward discover. Its JSON form is a public contract.
type Report struct {
	Findings finding.List `json:"findings"`
	// Asked counts the addresses.
	Asked      int          `json:"asked"`
	Machines   []Machine    `json:"machines"`
	Configured []Configured `json:"configured"`
}

// Machine is a box in maintenance mode.
type Machine struct {
	// Addresses are those at which it answered.
	Addresses []string `json:"addresses"`
	// Node is the node of the cluster file that it is, if any.
	Node    string `json:"node"`
	UUID    string `json:"uuid"`
	Serial  string `json:"serial"`
	Product string `json:"product"`
	Talos   string `json:"talos"`
	Disks   []Disk `json:"disks"`
	Links   []Link `json:"links"`
	// NodeBlock is YAML, to go under a pool's nodes.
	NodeBlock string `json:"nodeBlock"`
}

// Disk is a drive.
type Disk struct {
	Path      string `json:"path"`
	Model     string `json:"model"`
	Serial    string `json:"serial"`
	WWID      string `json:"wwid"`
	Size      uint64 `json:"size"`
	Transport string `json:"transport"`
	ByID      string `json:"byID"`
	// Contents is for people, and empty for a blank disk.
	Contents  string `json:"contents"`
	BootMedia bool   `json:"bootMedia"`
	// System says that Talos is installed on it, and Free that it could be with no loss.
	System bool `json:"system"`
	Free   bool `json:"free"`
}

// Link is a port, or another link that has an address.
type Link struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// MAC is a port's permanent one.
	MAC       string    `json:"mac"`
	State     LinkState `json:"state"`
	Addresses []string  `json:"addresses"`
}

// LinkState says whether a link can carry traffic.
type LinkState string

// The states of a link.
const (
	Up        LinkState = "up"
	NoCarrier LinkState = "no-carrier"
	Down      LinkState = "down"
)

// Configured is a machine that tells nothing without its cluster's secrets.
type Configured struct {
	// Hostname is the one in its certificate.
	Hostname  string   `json:"hostname"`
	Addresses []string `json:"addresses"`
	// Node is the node of the cluster file that has one of the addresses, if any.
	Node string `json:"node"`
}

// Summarise makes one entry of each machine. nodes are the cluster file's, if there is one.
func Summarise(readings []Reading, nodes []*spec.Node) *Report {
	boxes := group(readings)
	report := &Report{Asked: len(readings), Machines: []Machine{}, Configured: configured(readings, nodes), Findings: unanswered(readings)}
	known, findings := recognise(nodes, boxes)
	report.Findings.Add(findings...)
	owners, names := ownersOf(boxes), namerFor(nodes)
	for _, b := range boxes {
		m := Machine{
			Addresses: b.addresses, UUID: b.Identity.UUID, Serial: b.Identity.Serial, Product: b.Identity.Product,
			Talos: b.TalosVersion.String(), Disks: b.disks(), Links: b.links(),
		}
		identity, findings := owners.identify(b)
		if _, found := b.installDisk(); !found {
			findings.Add(b.noFreeDisk())
		}
		if node := known[b]; node != nil {
			m.Node, m.NodeBlock = node.Name, b.block(node.Name, identity, node)
		} else {
			m.NodeBlock = b.block(names.next(b.Address), identity, nil)
		}
		report.Machines = append(report.Machines, m)
		report.Findings.Add(findings.On(m.Node)...)
	}
	return report
}

// unanswered reports the targets that should have given more. That is an error
// only when the whole run has nothing to show.
func unanswered(readings []Reading) finding.List {
	report := finding.NoAnswer.Errorf
	if slices.ContainsFunc(readings, func(r Reading) bool { return r.Machine.Access != facts.Unreachable }) {
		report = finding.NoAnswer.Warnf
	}
	var findings finding.List
	for _, r := range readings {
		switch {
		case r.Machine.Access != facts.Unreachable:
		case r.Greeting.Answered:
			findings.Add(report("%s answers, but cannot be read: %s", r.Target.Address, r.Machine.Problem).
				Fixf("if it is a Talos machine that is still booting, or is slow, ask again with a longer --timeout"))
		case r.Target.Named:
			findings.Add(report("%s does not answer: %s", r.Target.Address, r.Machine.Problem).
				Fixf("check that the machine has booted Talos, that its console shows this address, and that TCP port 50000 is open to you"))
		}
	}
	return findings
}

func configured(readings []Reading, nodes []*spec.Node) []Configured {
	machines := []Configured{}
	index := map[talos.Greeting]int{}
	for _, r := range readings {
		if r.Machine.Access != facts.Foreign {
			continue
		}
		i, seen := index[r.Greeting]
		if !seen || r.Greeting.Hostname == "" {
			i, index[r.Greeting] = len(machines), len(machines)
			machines = append(machines, Configured{Hostname: r.Greeting.Hostname})
		}
		m := &machines[i]
		m.Addresses = append(m.Addresses, r.Target.Address)
		if at := slices.IndexFunc(nodes, func(n *spec.Node) bool { return n.Address == r.Target.Address }); at >= 0 {
			m.Node = nodes[at].Name
		}
	}
	return machines
}

func (b *box) noFreeDisk() finding.Finding {
	if !slices.ContainsFunc(b.Disks, func(d facts.Disk) bool { return disk.Usable(d) && !disk.IsBootMedia(d) }) {
		return finding.NoFreeDisk.Warnf("the machine at %s has no disk that Talos can write to", b.Address).
			Fixf("check that it has one, and that the boot image has a driver for its controller")
	}
	return finding.NoFreeDisk.Warnf("the machine at %s has no free disk to install on", b.Address).
		Fixf("choose a disk and save its data, then give its name, without /dev/, to: talosctl wipe disk --insecure -n %s", b.Address)
}

// drives leaves out loop devices, empty CD drives and the like.
func (b *box) drives() []facts.Disk {
	return slices.DeleteFunc(slices.Clone(b.Disks), func(d facts.Disk) bool {
		return !disk.Usable(d) && d.Path != b.SystemDisk && (!disk.IsBootMedia(d) || d.Size == 0)
	})
}

func (b *box) disks() []Disk {
	disks, free := []Disk{}, disk.Free(b.Disks)
	for _, d := range b.drives() {
		disks = append(disks, Disk{
			Path: d.Path, Model: d.Model, Serial: d.Serial, WWID: d.WWID, Size: d.Size, Transport: d.Transport,
			ByID: disk.ByID(d), Contents: disk.Contents(d), BootMedia: disk.IsBootMedia(d), System: d.Path == b.SystemDisk,
			Free: slices.ContainsFunc(free, func(other facts.Disk) bool { return other.Path == d.Path }),
		})
	}
	return disks
}

// links leaves out the idle ones that every kernel has, such as dummy0 and sit0.
func (b *box) links() []Link {
	links := []Link{}
	for _, l := range b.Network.Links {
		// The kernel gives every link that is up an address in fe80::/64, which no node can go by.
		addresses := slices.DeleteFunc(slices.Clone(l.Addresses), func(p netip.Prefix) bool {
			return p.Addr().Is6() && p.Addr().IsLinkLocalUnicast()
		})
		if l.Name == loopback || !l.Physical && len(addresses) == 0 {
			continue
		}
		link := Link{Name: l.Name, Kind: l.Kind, MAC: cmp.Or(l.PermanentMAC, l.MAC), State: Down, Addresses: []string{}}
		if l.Up && l.Carrier {
			link.State = Up
		} else if l.Up {
			link.State = NoCarrier
		}
		for _, address := range addresses {
			link.Addresses = append(link.Addresses, address.String())
		}
		links = append(links, link)
	}
	return links
}
