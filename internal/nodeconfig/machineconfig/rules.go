package machineconfig

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
)

// rules collects what Talos 1.14 refuses in the kinds and fields that the
// library lacks. What foldedLegacy lets the library judge is not repeated.
type rules struct{ findings finding.List }

func (c *Config) checkNewerRules() finding.List {
	var r rules
	for _, document := range c.documents[1:] {
		// On a worker, the finding is that the document is there at all.
		if s := shapeOf(document.ID.Kind); s == nil || s.controlPlaneOnly && !c.IsControlPlane() {
			continue
		}
		switch document.ID.Kind {
		case "DiscoveryServiceConfig":
			r.address(document.Root().Get("endpoint"), "https", "http", "grpc")
		case "EtcFileConfig":
			r.etcFile(document.Root().Get("name"))
		case "ResolverConfig":
			r.resolver(document.Root(), c.Get("machine.features.hostDNS.enabled").Bool())
		case "VolumeConfig":
			r.systemVolume(document.Root())
		default:
			r.kubernetes(document)
		}
	}
	// foldedLegacy gives the section its endpoint back, so the library does not see this.
	section := c.documents[0].Root().Get("cluster", "controlPlane")
	if section.Exists() && !section.Get("endpoint").Exists() && c.Get("cluster.controlPlane.endpoint").Exists() {
		r.reject(section, "has no endpoint", "delete the section whole:\n"+show(Deletion(Legacy, "cluster", "controlPlane")))
	}
	return r.findings
}

// reject reports a value. The message continues a sentence that the value's name begins.
func (r *rules) reject(v Value, message, fix string) {
	source := v.Source()
	if last := v.Document.edit; source.File == "" && last != nil {
		source = last.at(last.tree)
	}
	r.findings.Add(finding.ConfigInvalid.Errorf("Talos rejects the config: %s %s", v.Field(), message).At(source).Fixf("%s", fix))
}

// require reports whether the value is set, and rejects it otherwise.
func (r *rules) require(v Value, what string) bool {
	if v.isZero() {
		r.reject(v, "is not set", "set it to "+what)
	}
	return !v.isZero()
}

// oneOf passes a value that is not set.
func (r *rules) oneOf(v Value, allowed ...string) {
	if v.Text() != "" && !slices.Contains(allowed, v.Text()) {
		r.reject(v, fmt.Sprintf("cannot be %q", v.Text()), "use one of "+strings.Join(allowed, ", "))
	}
}

// address never shows the URL, which may hold a token.
func (r *rules) address(v Value, schemes ...string) {
	want := "a URL that starts with " + strings.Join(schemes, ":// or ") + "://"
	if !r.require(v, want) {
		return
	}
	if u, err := url.Parse(v.Text()); err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" {
		r.reject(v, "is not a URL that Talos can use", "set it to "+want)
	}
}

// What Talos itself keeps in /etc.
var (
	ownEtcFiles       = []string{"extensions.yaml", "hosts", "localtime", "machine-id", "os-release", "resolv.conf", "xattr.conf"}
	ownEtcDirectories = []string{
		"apparmor", "apparmor.d", "ca-certificates", "cni", "cri", "iscsi", "kubernetes", "lvm", "nvme", "pki", "selinux", "ssl",
	}
	etcAlternatives = map[string]string{
		"resolv.conf": "ResolverConfig", "hosts": "StaticHostConfig", "cri": "CRICustomizationConfig",
		"ssl": "TrustedRootsConfig", "ca-certificates": "TrustedRootsConfig",
	}
)

func (r *rules) etcFile(name Value) {
	path := name.Text()
	top, _, _ := strings.Cut(path, "/")
	switch {
	case !filepath.IsLocal(path) || strings.HasPrefix(path, "."):
		r.reject(name, "is not a path inside /etc", "write the path below /etc with no leading / or dot, such as nfsmount.conf")
	case slices.Contains(ownEtcFiles, path) || slices.Contains(ownEtcDirectories, top):
		fix := "take the document out, or give the file another name"
		if kind := etcAlternatives[top]; kind != "" {
			fix = "use a " + kind + " document instead"
		}
		r.reject(name, "is a path that Talos manages itself", fix)
	}
}

func (r *rules) resolver(root Value, hostDNS bool) {
	for _, key := range []string{"forwardKubeDNSToHost", "resolveMemberNames"} {
		if option := root.Get("hostDNS", key); option.Bool() && !hostDNS {
			r.reject(option, "is true while hostDNS.enabled is not", fmt.Sprintf("set hostDNS.%s to false, or hostDNS.enabled to true", key))
		}
	}
	for _, server := range root.Get("nameservers").Items() {
		protocol, name := server.Get("protocol"), server.Get("tlsServerName")
		switch protocol.Text() {
		case "DoT", "DoH":
			r.require(name, "the name in the server's certificate")
			if !hostDNS {
				r.reject(protocol, "needs the host's DNS cache, which is off", "set hostDNS.enabled to true")
			}
		case "", "Do53":
			if name.Text() != "" {
				r.reject(name, "is set for plain DNS", "take it out, or set protocol to DoT or DoH")
			}
		default:
			r.oneOf(protocol, "Do53", "DoT", "DoH")
		}
	}
}

func (r *rules) systemVolume(root Value) {
	name, mount := root.Document.ID.Name, root.Get("mount")
	switch {
	case mount.isZero():
	case name == "STATE" || name == "IMAGECACHE":
		r.reject(mount, "cannot be set for this volume", "take it out")
	case slices.Contains(newerVolumes, name) && root.Get("provisioning").isZero():
		r.reject(mount, "is set, but the volume is a directory on EPHEMERAL", "take it out, or give the volume a partition with provisioning")
	}
	if filesystem := root.Get("filesystem"); name == "IMAGECACHE" && !filesystem.isZero() {
		r.reject(filesystem, "cannot be set for this volume", "take it out")
	}
}
