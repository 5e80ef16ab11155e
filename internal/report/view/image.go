package view

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/factory"
)

// Images prints each image's names and boot media. Only JSON has the findings.
func (v *View) Images(images []factory.Image, findings finding.List) {
	images = slices.Clone(images)
	for i := range images {
		for _, text := range []*string{&images[i].Installer, &images[i].ISO, &images[i].PXE, &images[i].DiskImage} {
			*text = v.Secrets.Scrub(*text)
		}
	}
	if v.format == JSON {
		v.Object(struct {
			Findings finding.List    `json:"findings"`
			Images   []factory.Image `json:"images"`
		}{v.clean(findings), images})
		return
	}
	for i, image := range images {
		if i > 0 {
			v.printf("\n")
		}
		machines := v.names(image.Nodes)
		if len(image.Nodes) == 0 {
			machines = image.Arch + " servers"
		}
		title := v.Secrets.Scrub(strings.Join(image.Pools, ", ") + ": " + machines)
		var rows [][]cell
		if v.format == Markdown {
			rows = append(rows, []cell{{text: "Image"}, {text: title}})
		} else {
			v.printf("%s\n", v.paint(bold, oneLine(title)))
		}
		for _, row := range [][2]string{
			{"schematic", image.Schematic}, {"installer", image.Installer}, {"ISO", image.ISO}, {"PXE", image.PXE}, {"disk image", image.DiskImage},
		} {
			if row[1] != "" {
				rows = append(rows, []cell{{row[0], faint}, {text: row[1]}})
			}
		}
		if image.Arch != "" && image.Media == (factory.Media{Arch: image.Arch}) {
			rows = append(rows, []cell{{"media", faint}, {"this image has none for " + image.Arch, yellow}})
		}
		if image.Registered {
			rows = append(rows, []cell{{"factory", faint}, {"registered", green}})
		} else if image.Custom {
			rows = append(rows, []cell{{"factory", faint}, {text: "serves these once the schematic is registered, as --register does"}})
		}
		v.table("  ", rows)
	}
}
