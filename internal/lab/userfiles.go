package lab

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/yamlfile"
)

const criCustomization = "/etc/cri/conf.d/20-customization.part"

// shippedFiles are the files of Talos's image that people change, beside those that the lab serves.
var shippedFiles = strings.Fields(
	`/etc/hosts /etc/resolv.conf /etc/machine-id /etc/nfsmount.conf /etc/lvm/lvm.conf /etc/containerd/config.toml
	/etc/cri/containerd.toml /etc/cri/conf.d/00-base.part /etc/cri/conf.d/01-registries.part /etc/cri/conf.d/cri.toml
	/etc/ssl/certs/ca-certificates.crt ` + criCustomization)

// writeFiles writes machine.files. Apply does not check them, so this is where a
// bad one stops the machine.
func (b *boot) writeFiles() (stuck string) {
	for _, file := range yamlfile.Items(b.active.get("", "machine.files")) {
		name := yamlfile.Text(yamlfile.Get(file, "path"))
		switch op := yamlfile.Text(yamlfile.Get(file, "op")); op {
		case "append", "overwrite":
			if _, exists := b.files()[name]; !exists && !slices.Contains(shippedFiles, name) {
				return fmt.Sprintf("file must exist: %q", name)
			}
		case "create":
			if !strings.HasPrefix(name, "/var/") && name != criCustomization && path.Dir(name) != "/etc/kubernetes/manifests" {
				return fmt.Sprintf("create operation not allowed outside of /var: %q", name)
			}
			b.keepFile(name, yamlfile.Text(yamlfile.Get(file, "content")))
		default:
			return fmt.Sprintf("unknown operation for file %q: %q", name, op)
		}
	}
	return ""
}

// keepFile leaves a file on its partition. /etc/kubernetes is an overlay on EPHEMERAL.
func (b *boot) keepFile(name, content string) {
	p := b.holder(name)
	if p == nil {
		p = b.holder("/var")
	}
	if p.files == nil {
		p.files = map[string]string{}
	}
	p.files[name] = content
}
