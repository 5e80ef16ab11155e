package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/inspect/discover"
)

// Discovered prints each machine that was found.
func (v *View) Discovered(report *discover.Report) {
	if v.format == JSON {
		cleaned := *report
		cleaned.Findings, cleaned.Machines = v.clean(report.Findings), slices.Clone(report.Machines)
		for i, m := range cleaned.Machines {
			cleaned.Machines[i].NodeBlock = v.Secrets.Scrub(m.NodeBlock)
		}
		v.Object(cleaned)
		return
	}
	for _, m := range report.Machines {
		v.discoveredMachine(m)
	}
	v.DiscoverySummary(report)
}

// NodeBlocks prints each machine as an entry for the cluster file, and nothing else.
func (v *View) NodeBlocks(report *discover.Report) {
	var blocks strings.Builder
	for _, m := range report.Machines {
		blocks.WriteString(v.Secrets.Scrub(m.NodeBlock))
	}
	if v.format == Markdown && blocks.Len() > 0 {
		v.printf("%s\n", fenced("yaml", blocks.String()))
	} else {
		v.printf("%s", printable(blocks.String()))
	}
}

// DiscoverySummary prints the findings and the counts.
func (v *View) DiscoverySummary(report *discover.Report) {
	v.Findings(report.Findings)
	found := "no machine"
	if len(report.Machines) > 0 {
		found = Count(len(report.Machines), "machine")
	}
	asked := fmt.Sprintf("%d addresses", report.Asked)
	if report.Asked == 1 {
		asked = "1 address"
	}
	summary := fmt.Sprintf("Asked %s: %s in maintenance mode", asked, found)
	if len(report.Configured) > 0 {
		var configured []string
		for _, m := range report.Configured {
			configured = append(configured, strings.TrimPrefix(cmp.Or(m.Hostname, m.Node)+" at "+m.Addresses[0], " at "))
		}
		summary += fmt.Sprintf(", and %d configured (%s)", len(configured), v.names(configured))
	}
	v.printf("%s.\n", v.literal(summary))
}

func (v *View) discoveredMachine(m discover.Machine) {
	title := strings.Join(m.Addresses, ", ")
	if m.Node != "" {
		title += " (node " + m.Node + ")"
	}
	details := [][]cell{
		headings("PRODUCT", "UUID", "SERIAL", "TALOS"),
		{orDash(m.Product), orDash(m.UUID), orDash(m.Serial), orDash(m.Talos)},
	}
	disks := [][]cell{headings("DISK", "SIZE", "TRANSPORT", "MODEL", "SERIAL", "HOLDS", "BY-ID")}
	for _, d := range m.Disks {
		disks = append(disks, []cell{
			orDash(d.Path), orDash(humanize.Bytes(d.Size)), orDash(d.Transport),
			orDash(d.Model), orDash(d.Serial), diskContents(d), {cmp.Or(d.ByID, "-"), faint},
		})
	}
	links := [][]cell{headings("LINK", "MAC", "STATE", "ADDRESSES")}
	for _, l := range m.Links {
		state := cell{string(l.State), faint}
		if l.State == discover.Up {
			state.style = green
		}
		links = append(links, []cell{orDash(l.Name), orDash(l.MAC), state, orDash(strings.Join(l.Addresses, ", "))})
	}

	if v.format == Markdown {
		v.printf("### %s\n\n", escape(title))
	} else {
		v.printf("%s\n", v.paint(cyan, oneLine(title)))
	}
	for _, rows := range [][][]cell{details, disks, links} {
		if len(rows) > 1 {
			v.table("  ", rows)
			v.printf("\n")
		}
	}
}

func headings(titles ...string) []cell {
	row := make([]cell, len(titles))
	for i, title := range titles {
		row[i] = cell{title, bold}
	}
	return row
}

func orDash(text string) cell { return cell{cmp.Or(text, "-"), plain} }

func diskContents(d discover.Disk) cell {
	switch {
	case d.System:
		return cell{strings.TrimSpace(d.Contents + " (system disk)"), cyan}
	case d.BootMedia:
		return cell{d.Contents, cyan}
	case d.Free:
		return cell{cmp.Or(d.Contents, "nothing"), green}
	}
	return cell{cmp.Or(d.Contents, "nothing"), yellow}
}
