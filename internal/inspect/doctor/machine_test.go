package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/model/facts"
)

func TestAccess(t *testing.T) {
	everywhere := func(change func(*patient)) func(*ward) {
		return all(on("cp1", change), on("w1", change), on("w2", change), kubernetesDown)
	}
	served := func(v facts.Validity, problem string) func(*patient) {
		return func(p *patient) { p.TalosAPI, p.Problem = v, problem }
	}
	run(t, []diagnosis{
		{name: "off", breaks: on("w1", off), want: "error node-unreachable w1", says: []string{"talward replace w1", "talward remove w1"}},
		{name: "blank", breaks: on("w1", blank), want: "error node-not-installed w1", says: []string{"it was reset", "fix: talward apply w1"}},
		{name: "another cluster's", breaks: on("w1", answers(facts.Foreign)), want: "error node-foreign w1"},
		{name: "rebooting", breaks: on("w1", silent, func(p *patient) { p.Stage = "rebooting" }), want: "warning node-unhealthy w1"},
		{
			name: "no trustd", breaks: on("w1", off, func(p *patient) { p.KubeletListens = true }),
			want: "error trustd-unreachable w1", says: []string{"50001"},
		},
		{
			name: "clock far ahead", breaks: on("w1", off, served(lasting(72*time.Hour, 96*time.Hour), "x509")),
			want: "error clock-wrong w1", says: []string{"3 days"},
		},
		{
			name: "clock far behind", breaks: on("w1", off, served(lasting(-3*time.Hour, 21*time.Hour), "remote error: tls: expired certificate")),
			want: "error clock-wrong w1",
		},
		{
			name: "its certificate ended", breaks: on("w1", off, served(lasting(-30*time.Hour, -6*time.Hour), "x509")),
			want: "error certificate-expiry w1",
		},
		{
			name: "nobody answers", controlPlanes: 1, breaks: everywhere(off),
			want: "error node-unreachable cp1+w1+w2", says: []string{"this workstation's route"},
		},
		{name: "the wrong secrets", controlPlanes: 1, breaks: everywhere(answers(facts.Foreign)), want: "error node-foreign cp1+w1+w2"},
		{
			name: "nothing installed", controlPlanes: 1, breaks: everywhere(blank),
			want: "error node-not-installed cp1+w1+w2", says: []string{"fix: talward apply\n"},
		},
		{
			name: "the only control plane is off", controlPlanes: 1, breaks: all(on("cp1", off), kubernetesDown),
			want: "error node-unreachable cp1", omits: []string{"remove", "replace"},
		},
		{
			name: "the Talos CA has ended", controlPlanes: 1,
			breaks: all(everywhere(off), func(w *ward) { w.Authorities[0].Validity = lasting(-3650*day, -3*day) }),
			want:   "error certificate-expiry", says: []string{"the Talos CA ended 3 days ago, on 2026-02-26"},
		},
	})
}

func filled(path string, percent uint64, folders ...facts.Folder) func(*patient) {
	return func(p *patient) {
		p.Filesystems = append(p.Filesystems, facts.Filesystem{Path: path, Size: 100 * gib, Available: (100 - percent) * gib, Folders: folders})
	}
}

func diskPressure(p *patient) { p.conditions.DiskPressure = true }

func TestDisks(t *testing.T) {
	folder := func(path string, size uint64) facts.Folder { return facts.Folder{Path: path, Size: size * gib} }
	tree := []facts.Folder{
		folder("/var/lib/containerd/overlayfs", 19), folder("/var/lib/containerd", 20), folder("/var/lib", 21),
		folder("/var/local/pvc-1/base", 59), folder("/var/local/pvc-1", 60), folder("/var/local/pvc-2", 5), folder("/var/local", 65),
		folder("/var/crumbs/one", 2), folder("/var/crumbs", 12), folder("/var", 98),
	}
	claims := func(p *patient) {
		p.Claims.Volumes = []facts.Claim{{Name: "db/data", Path: "/var/local/pvc-1"}, {Name: "web/cache", Path: "/var/local/pvc-2"}}
	}
	volumes := func(v map[string]facts.Provisioned) func(*patient) { return func(p *patient) { p.Volumes = v } }
	run(t, []diagnosis{
		{name: "room enough", breaks: on("w1", filled("/var", 79))},
		{
			name: "before the kubelet", breaks: on("w1", filled("/var", 82)),
			want: "warning disk-pressure w1", says: []string{"/var is 82% full, with 18 GiB of 100 GiB left"},
		},
		{
			name: "folders and claims", breaks: on("w1", filled("/var", 98, tree...), diskPressure, claims), want: "error disk-pressure w1",
			says: []string{
				"evicting pods\n  60 GiB  /var/local/pvc-1 (claim db/data)\n  20 GiB  /var/lib/containerd (images and containers)\n" +
					"  12 GiB  /var/crumbs\n 5.0 GiB  /var/local/pvc-2 (claim web/cache)\n",
				"talward repair w1",
			},
		},
		{
			name: "a walk cut short", breaks: on("w1", filled("/var", 98, tree[:2]...), func(p *patient) { p.Filesystems[1].Partial = true }),
			want: "error disk-pressure w1", says: []string{"20 GiB  /var/lib/containerd", "did not finish"},
		},
		{
			name:   "it explains the rest",
			breaks: on("cp2", filled("/var", 100), silent, service("kubelet", "Failed", "no space"), service("etcd", "Failed", "no space")),
			want:   "error disk-pressure cp2",
		},
		{
			name: "a separate volume", breaks: on("w1", filled("/var/lib/containerd", 87), diskPressure),
			want: "error disk-pressure w1", says: []string{"/var/lib/containerd is 87%"},
		},
		{
			name: "a user volume", breaks: on("w1", filled("/var/mnt/data", 99)),
			want: "warning disk-pressure w1", omits: []string{"talward repair"},
		},
		{name: "inodes", breaks: on("w1", diskPressure), want: "error disk-pressure w1", says: []string{"Inodes"}},
		{
			name: "the only member", controlPlanes: 1, breaks: on("cp1", filled("/var", 98)),
			want: "error disk-pressure cp1", says: []string{"fix: as it has the only copy of etcd", "etcd snapshot"},
		},
		{
			name: "the only member has stopped", controlPlanes: 1,
			breaks: all(on("cp1", filled("/var", 100), service("etcd", "Failed", "no space"), hasData), kubernetesDown),
			want:   "error disk-pressure cp1, error etcd-no-quorum", says: []string{"talward etcd restore etcd.snapshot cp1"},
			omits: []string{"talward repair"},
		},
		{
			name: "EPHEMERAL is missing",
			breaks: on("w1", silent, service("kubelet", "Waiting", "Waiting for volumes"), volumes(map[string]facts.Provisioned{
				"EPHEMERAL": {Phase: "failed", Problem: "no disks matched"},
				"/var/log":  {Phase: "waiting", Parent: "EPHEMERAL"}, "IMAGECACHE": {Phase: "missing"},
			})),
			want: "error volume-not-ready w1", says: []string{"volume EPHEMERAL is failed: no disks matched"},
		},
		{
			name:   "an image cache need not exist",
			breaks: on("w1", volumes(map[string]facts.Provisioned{"IMAGECACHE-ISO": {Phase: "missing"}, "e-data": {Phase: "missing"}})),
			want:   "error volume-not-ready w1", says: []string{"e-data"},
		},
	})
}

func TestMemory(t *testing.T) {
	run(t, []diagnosis{
		{
			name: "low", breaks: on("w1", func(p *patient) { p.MemoryAvailable = gib / 2 }),
			want: "warning memory-pressure w1", says: []string{"512 MiB of 16 GiB"},
		},
		{name: "a twentieth of plenty", breaks: on("w1", func(p *patient) { p.Memory, p.MemoryAvailable = 512*gib, 8*gib })},
		{
			name: "evicting", breaks: on("w1", func(p *patient) { p.conditions.MemoryPressure, p.conditions.PIDPressure = true, true }),
			want: "error memory-pressure w1, error pid-pressure w1",
		},
	})
}

func TestClocksAndCertificates(t *testing.T) {
	clock := func(c facts.Clock) func(*patient) { return func(p *patient) { p.Clock = c } }
	right := clock(facts.Clock{Ahead: time.Hour, Server: "ntp"})
	run(t, []diagnosis{
		{
			name: "a little off", breaks: on("w1", clock(facts.Clock{Ahead: time.Minute})),
			want: "warning clock-wrong w1", says: []string{"60 seconds ahead of this workstation"},
		},
		{
			name:   "far off",
			breaks: on("w1", unregistered, clock(facts.Clock{Ahead: -20 * time.Minute, Server: "ntp", AheadOfServer: -20 * time.Minute})),
			want:   "error clock-wrong w1", says: []string{"20 minutes behind its time server ntp"},
		},
		{
			name: "the workstation's", breaks: all(on("w1", right), on("w2", right)),
			want: "warning clock-wrong", says: []string{"this workstation's clock is 60 minutes behind"},
		},
		{
			name: "no time server",
			breaks: on("w1", unregistered, service("kubelet", "Waiting", "Waiting for time sync"),
				func(p *patient) { p.Unmet["time"] = "time is not synced" }),
			want: "error clock-wrong w1",
		},
		{
			name: "a CA", breaks: func(w *ward) { w.Authorities[0].Validity = lasting(-3550*day, 100*day) },
			want: "warning certificate-expiry", says: []string{"ends in 100 days", "rotate-ca"},
		},
		{name: "a CA with time left", breaks: func(w *ward) { w.Authorities[0].Validity = lasting(-3400*day, 250*day) }},
		{
			name: "not renewed", breaks: on("w1", func(p *patient) { p.TalosAPI = lasting(-22*time.Hour, 2*time.Hour) }),
			want: "warning certificate-expiry w1", says: []string{"trustd"},
		},
		{
			name: "the kubelet's", breaks: on("w1", silent, func(p *patient) { p.KubeletClient = lasting(-370*day, -5*day) }),
			want: "error certificate-expiry w1",
		},
	})
}

func TestServices(t *testing.T) {
	const secret = "a-secret-that-a-cut-would-split"
	run(t, []diagnosis{
		{
			name: "a crash loop",
			breaks: on("w1", silent, service("kubelet", "Waiting", "Error running kubelet"),
				logs("kubelet", "E0301 12:00:00 bad checkpoint", "I0301 12:00:01 starting")),
			want: "error service-failing w1",
			says: []string{"Last event: Error running kubelet\nLog: E0301 12:00:00 bad checkpoint", "service kubelet restart", "talward repair w1"},
		},
		{
			name:   "one waits for another",
			breaks: on("w1", silent, service("kubelet", "Waiting", `Waiting for service "cri" to be "up"`), service("cri", "Failed", "bad config")),
			want:   "error service-failing w1", says: []string{"service cri has failed"},
		},
		{
			name:   "starting",
			breaks: on("w1", silent, service("kubelet", "Preparing", "Running pre state"), func(p *patient) { p.Services[2].Changed = now }),
			want:   "warning service-failing w1",
		},
		{
			name: "never started",
			breaks: on("w1", silent, func(p *patient) { p.Services, p.Drifted = p.Services[:2], true }, logs("controller-runtime",
				`controller failed {"controller": "k8s.KubeletSpecController", "error": "unknown field"}`,
				`controller failed {"controller": "k8s.NodeApplyController"}`)),
			want: "error service-failing w1", says: []string{"unknown field", "first talward apply w1"}, omits: []string{"NodeApply"},
		},
		{
			name: "an extension", breaks: on("w1", service("ext-a b", "Failed", "exit 1")),
			want: "warning service-failing w1", says: []string{"service 'ext-a b' restart"},
		},
		{name: "an extension that is done", breaks: on("w1", service("ext-once", "Finished", ""))},
		{
			name: "an API server", breaks: on("cp2", func(p *patient) { p.ServesAPI = false }),
			want: "error service-failing cp2", says: []string{"kube-apiserver"},
		},
		{
			name: "Talos's own", breaks: on("w1", func(p *patient) { p.Warnings = map[string]string{"kubelet-csr": "CSR is not approved"} }),
			want: "warning talos-diagnostic w1",
		},
		{
			name: "secrets in a log",
			breaks: all(func(w *ward) { w.Secrets.Add(secret) }, on("w1", service("kubelet", "Failed", ""),
				logs("kubelet", "error "+strings.Repeat("x", 80)+secret+strings.Repeat("y", 400)+" abcdef.0123456789abcdef"))),
			want: "error service-failing w1", omits: []string{"a-secret", "0123456789abcdef"},
		},
	})
}
