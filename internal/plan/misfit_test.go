package plan_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

// refusals returns the messages and fixes of a plan's errors that have the code.
func refusals(p *plan.Plan, code finding.Code) string {
	var text strings.Builder
	for _, f := range p.Findings.Errors() {
		if f.Code == code {
			text.WriteString(f.Message + "; " + f.Fix + "\n")
		}
	}
	return text.String()
}

func expectRefusal(t *testing.T, name, got, want string) {
	t.Helper()
	if (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("%s: the refusal is %q, want %q", name, got, want)
	}
}

func TestAnInstallerMustFitTheMachine(t *testing.T) {
	bundle := quickBundle(t)
	const stock = "image: {installer: ghcr.io/siderolabs/installer}"
	const patched = "patches: [{machine: {install: {image: 'mirror.example.com/siderolabs/installer:v1.13.9'}}}]"
	for name, c := range map[string]struct {
		pool, platform      string
		secure, unread, set bool
		// install and upgrade are parts of the refusals.
		install, upgrade string
	}{
		"metal":                     {platform: "metal"},
		"Secure Boot":               {platform: "metal", secure: true, install: "set image: {secureBoot: true}", upgrade: "not signed"},
		"Secure Boot and its image": {platform: "metal", secure: true, pool: "image: {secureBoot: true}"},
		"Secure Boot not yet shown": {platform: "metal", unread: true, install: "does not show", upgrade: "does not show"},
		"Secure Boot and the stock": {
			platform: "metal", secure: true, pool: stock, install: "take image.installer out", upgrade: "not signed",
		},
		"Secure Boot and an own": {platform: "metal", secure: true, pool: "image: {installer: example.com/signed}"},
		"Secure Boot and a patch": {
			platform: "metal", secure: true, pool: "image: {secureBoot: true}\n    " + patched, install: "out of the patches",
		},
		"nocloud":                   {platform: "nocloud", install: "platform: nocloud", upgrade: "makes it metal"},
		"nocloud and its image":     {platform: "nocloud", pool: "image: {platform: nocloud}"},
		"nocloud and the stock":     {platform: "nocloud", pool: stock, install: "makes it metal", upgrade: "makes it metal"},
		"nocloud and another cloud": {platform: "nocloud", pool: "image: {platform: aws}", install: "makes it aws", upgrade: "makes it aws"},
		"a move to nocloud":         {platform: "metal", pool: "image: {platform: nocloud}"},
		"a move that loses an address": {
			platform: "nocloud", set: true, pool: "image: {platform: metal}", install: "makes it metal", upgrade: "makes it metal",
		},
	} {
		for blank, want := range map[bool]string{true: c.install, false: c.upgrade} {
			s := upgradeScene(t, bundle, "v1.13.8 v1.34.3", "v1.13.9 v1.34.3 "+c.pool)
			m := s.machine("w1")
			if blank {
				s.blank("w1", "w1")
				m.SystemDisk = ""
			}
			m.Cmdline, m.BootedWithUKI, m.SecureBoot, m.SecurityUnread = "talos.platform="+c.platform, !blank, c.secure, c.unread
			if c.set {
				m.Network.Links = []facts.Link{{Name: "eth0", Physical: true, FromPlatform: []netip.Addr{netip.MustParseAddr(m.Address)}}}
			}
			expectRefusal(t, name, refusals(plan.Apply(s.Input), finding.ImageMisfit), want)
		}
	}
}

func TestAReinstallIsJudgedBeforeItsWipe(t *testing.T) {
	s := upgradeScene(t, quickBundle(t), "v1.13.9 v1.34.3", "v1.13.9 v1.34.3 install: {disk: {serial: data}}")
	m := s.machine("w1")
	m.SecureBoot, m.Disks[1].Contents = true, []facts.Volume{{Path: "/dev/sdb"}, {Path: "/dev/sdb1"}}
	s.Nodes, _ = s.Desired.Cluster.Select([]string{"w1"}, nil)
	p := plan.Removal{SameMachine: true}.Replace(s.Input)
	expectRefusal(t, "the disk", refusals(p, finding.DiskNotEmpty), "an MBR")
	expectRefusal(t, "the installer", refusals(p, finding.ImageMisfit), "not signed")
}
