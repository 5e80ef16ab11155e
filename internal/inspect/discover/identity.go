package discover

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// box is one machine, and every target at which it answered.
type box struct {
	facts.Machine
	addresses []string
}

// group joins the readings of machines in maintenance mode that are of one box.
func group(readings []Reading) []*box {
	var boxes []*box
	for _, r := range readings {
		if r.Machine.Access != facts.Maintenance {
			continue
		}
		i := slices.IndexFunc(boxes, func(b *box) bool { return sameBox(b.Machine, r.Machine) })
		if i < 0 {
			i, boxes = len(boxes), append(boxes, &box{Machine: r.Machine})
		}
		boxes[i].addresses = append(boxes[i].addresses, r.Target.Address)
	}
	return boxes
}

// sameBox wants every port to be the same, since some boards give the USB link to
// their BMC one MAC on every box. A box says the same UUID and serial on all its
// addresses, placeholder or not, so those can only tell boxes apart.
func sameBox(a, b facts.Machine) bool {
	if a.Identity.UUID != b.Identity.UUID || a.Identity.Serial != b.Identity.Serial || !slices.Equal(ports(a), ports(b)) {
		return false
	}
	// Cloned virtual machines are alike in all but the addresses that they hold.
	ours, theirs := held(a), held(b)
	if len(ours) > 0 && len(theirs) > 0 {
		return slices.ContainsFunc(ours, func(ip netip.Addr) bool { return slices.Contains(theirs, ip) })
	}
	return len(ports(a)) > 0 || !placeholderUUID(a.Identity.UUID)
}

// ports returns the permanent MACs that can tell one box from another.
func ports(m facts.Machine) []string {
	return slices.DeleteFunc(slices.Clone(m.Identity.MACs), placeholderMAC)
}

// held returns the addresses that are the machine's own choice or its DHCP server's.
func held(m facts.Machine) []netip.Addr {
	var addresses []netip.Addr
	for _, link := range m.Network.Links {
		for _, prefix := range link.Addresses {
			if link.Name != loopback && !prefix.Addr().IsLinkLocalUnicast() {
				addresses = append(addresses, prefix.Addr())
			}
		}
	}
	return addresses
}

const loopback = "lo"

var (
	uuidForm = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	// stockUUIDs are what firmware has until the maker writes a real one.
	stockUUIDs = []string{
		"03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009",
		"12345678-1234-5678-90ab-cddeefaabbcc", "78563412-3412-7856-90ab-cddeefaabbcc",
		// Dell derives the UUID from the service tag, and this one from a blank tag.
		"4c4c4544-0000-2010-8020-80c04f202020",
	}
	// stockSerial is matched against a serial's letters and digits, in lower case.
	stockSerial = regexp.MustCompile(`^(|0+|f+|x+|0?123456(7|78|789|7890)?|none|na|null|unknown|invalid|empty|oem|default(string)?|` +
		`tobefilled.*|not(specified|applicable|available|present|set|settable)|(system|chassis|baseboard|type\d+board)?serial(number)?\d?)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN]`)
)

func placeholderUUID(uuid string) bool {
	digits := strings.ReplaceAll(uuid, "-", "")
	return !uuidForm.MatchString(uuid) || slices.Contains(stockUUIDs, uuid) || digits == strings.Repeat(digits[:2], 16)
}

func placeholderSerial(serial string) bool {
	return stockSerial.MatchString(punctuation.ReplaceAllString(strings.ToLower(serial), ""))
}

func placeholderMAC(mac string) bool {
	_, err := net.ParseMAC(mac)
	return err != nil || strings.Trim(mac, "0:") == "" || strings.Trim(mac, "f:") == ""
}

// mark is a key of a node's machine block, with its value.
type mark struct{ key, value string }

// marks returns what could name the box, the most reliable first.
func (b *box) marks() []mark {
	var marks []mark
	if !placeholderUUID(b.Identity.UUID) {
		marks = append(marks, mark{"uuid", b.Identity.UUID})
	}
	if !placeholderSerial(b.Identity.Serial) {
		marks = append(marks, mark{"serial", b.Identity.Serial})
	}
	// The port that answered is a real one, and not the link to a BMC.
	macs := slices.Compact(ports(b.Machine))
	for _, link := range b.Network.Links {
		i := slices.Index(macs, cmp.Or(link.PermanentMAC, link.MAC))
		if i > 0 && slices.ContainsFunc(link.Addresses, func(p netip.Prefix) bool { return p.Addr().String() == b.Address }) {
			macs[0], macs[i] = macs[i], macs[0]
		}
	}
	for _, mac := range macs {
		marks = append(marks, mark{"mac", mac})
	}
	return marks
}

// owners holds the first address of each box that has a mark.
type owners map[mark][]string

func ownersOf(boxes []*box) owners {
	o := owners{}
	for _, b := range boxes {
		for _, m := range b.marks() {
			o[m] = append(o[m], b.Address)
		}
	}
	return o
}

// identify returns the best mark that the box alone has, or the zero one, and says
// why if that is not the UUID.
func (o owners) identify(b *box) (mark, finding.List) {
	var best mark
	marks := b.marks()
	if i := slices.IndexFunc(marks, func(m mark) bool { return len(o[m]) == 1 }); i >= 0 {
		best = marks[i]
	}
	var problem string
	var others finding.Few
	switch uuid := b.Identity.UUID; {
	case best.key == "uuid":
		return best, nil
	case uuid == "":
		problem = "has no UUID"
	case placeholderUUID(uuid):
		problem = fmt.Sprintf("has the firmware's placeholder %q for a UUID", uuid)
	default:
		others = finding.FewOf(slices.DeleteFunc(slices.Clone(o[mark{"uuid", uuid}]), func(address string) bool { return address == b.Address }))
		problem = fmt.Sprintf("shares its UUID %s with the one at %s", uuid, others)
		if len(others.Items) > 1 {
			problem = fmt.Sprintf("shares its UUID %s with those at %s", uuid, others)
		}
	}
	if best.key == "" {
		return best, finding.List{finding.IdentityUnusable.Warnf("the machine at %s %s, and has no serial or MAC of its own either",
			b.Address, problem).Listing(others).
			Fixf("give it a UUID or a MAC of its own, in its firmware or hypervisor")}
	}
	return best, finding.List{finding.IdentityUnusable.Warnf("the machine at %s %s", b.Address, problem).
		Listing(others).Fixf("name it with machine: %s", best)}
}

// String is the value of a node's machine key. Go's escapes are YAML's too.
func (m mark) String() string { return fmt.Sprintf("{%s: %q}", m.key, m.value) }
