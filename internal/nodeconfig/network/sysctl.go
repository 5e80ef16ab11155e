package network

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// sysctl is a kernel parameter of one link.
type sysctl struct {
	machineconfig.Value
	key string
	// section is such as net/ipv4/conf, and name is the link that was meant.
	section     []string
	name, param string
	// split says that a dot in the link's name is read as a separator.
	split bool
}

// swapSeparators turns a dotted key into a path under /proc/sys, and back.
var swapSeparators = strings.NewReplacer(".", "/", "/", ".")

func (m *model) sysctls() (found []sysctl) {
	for _, params := range m.Config.All("machine.sysctls") {
		for key, value := range params.Entries() {
			path := key
			if strings.HasPrefix(key, "net.") {
				path = swapSeparators.Replace(key)
			}
			steps := strings.Split(path, "/")
			if len(steps) < 5 || steps[0] != "net" || !slices.Contains([]string{"ipv4", "ipv6", "mpls"}, steps[1]) ||
				steps[2] != "conf" && steps[2] != "neigh" {
				continue
			}
			last := len(steps) - 1
			if slices.Contains([]string{"all", "default", loopback}, steps[3]) {
				continue
			}
			found = append(found, sysctl{value, key, steps[:3], strings.Join(steps[3:last], "."), steps[last], last > 4})
		}
	}
	return found
}

// keyFor spells the sysctl for a link, in the form that the user chose.
func (s sysctl) keyFor(name string) string {
	path := strings.Join(s.section, "/") + "/" + name + "/" + s.param
	if strings.HasPrefix(s.key, "net.") {
		return swapSeparators.Replace(path)
	}
	return path
}
