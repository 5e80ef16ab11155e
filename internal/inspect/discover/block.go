package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// blockIndent is the depth of a node in a file that is indented by two spaces.
const blockIndent = "      "

// installDisk returns the disk to name. Talos stays on a disk that it is on,
// whatever the config says.
func (b *box) installDisk() (facts.Disk, bool) {
	if system, installed := disk.At(b.Disks, b.SystemDisk); installed {
		return system, true
	}
	if free := disk.Free(b.Disks); len(free) > 0 {
		return free[0], true
	}
	return facts.Disk{}, false
}

// block returns the box as an entry of a pool's nodes. node is the one that it
// already is, if any.
func (b *box) block(name string, identity mark, node *spec.Node) string {
	var text strings.Builder
	line := func(format string, args ...any) {
		// YAML has more line breaks than \n, and any of them would end a comment.
		text.WriteString(blockIndent + strings.Map(func(r rune) rune {
			if !unicode.IsPrint(r) {
				return unicode.ReplacementChar
			}
			return r
		}, fmt.Sprintf(format, args...)) + "\n")
	}

	address := b.Address
	if node != nil {
		address = node.Address
		line("# Already in pool %s: merge this into its entry.", node.Pool)
	}
	line("%s:%s", quotedName(name), comment(b.Identity.Product))
	others := ""
	if rest := slices.DeleteFunc(slices.Clone(b.addresses), func(a string) bool { return a == address }); len(rest) > 0 && b.has(address) {
		others = "also answers at " + strings.Join(rest, ", ")
	}
	line("  address: %q%s", address, comment(others))
	if identity.key != "" {
		line("  machine: %s", identity)
	} else {
		line("  # It has no UUID, serial or MAC of its own, so only the address says which box this is.")
	}

	chosen, found := b.installDisk()
	if !found {
		line("  # No disk is free, so none is picked.")
	}
	switch {
	case !b.has(address):
		line("  install:")
		line("    address: %q", b.Address)
	case found:
		line("  install:")
	default:
		line("  # install:")
	}
	if found {
		line("    disk: %s%s", disk.Selector(chosen, b.Disks), comment(b.describe(chosen)))
	}
	for _, d := range b.drives() {
		switch {
		case found && d.Path == chosen.Path:
		case disk.IsBootMedia(d):
			line("    # %s", b.describe(d))
		default:
			line("    # disk: %s%s", disk.Selector(d, b.Disks), comment(b.describe(d)))
		}
	}
	return text.String()
}

func (b *box) describe(d facts.Disk) string {
	if d.Path == b.SystemDisk {
		return disk.Describe(d) + ", which Talos is already on"
	}
	return disk.Describe(d) + ", holding " + cmp.Or(disk.Contents(d), "nothing")
}

func comment(text string) string {
	if text == "" {
		return ""
	}
	return "  # " + text
}

// quotedName quotes the host names that YAML would take for a number or for null.
func quotedName(name string) string {
	if !unicode.IsLetter(rune(name[0])) || slices.Contains([]string{"null", "true", "false"}, strings.ToLower(name)) {
		return fmt.Sprintf("%q", name)
	}
	return name
}

// namer gives out node names. Kubernetes knows a node by its short name in lower case.
type namer map[string]bool

func namerFor(nodes []*spec.Node) namer {
	taken := namer{}
	for _, node := range nodes {
		short, _, _ := strings.Cut(strings.ToLower(node.Name), ".")
		taken[short] = true
	}
	return taken
}

// next makes a name from an address or a host name.
func (taken namer) next(address string) string {
	stem, _, _ := strings.Cut(address, ".")
	if _, isIP := parseAddress(address); isIP {
		stem = "node-" + strings.Join(strings.FieldsFunc(address, func(r rune) bool { return r == '.' || r == ':' }), "-")
	}
	name := stem
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%.58s-%d", stem, n)
	}
	taken[name] = true
	return name
}
