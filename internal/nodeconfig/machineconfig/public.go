package machineconfig

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/talward/talward/internal/base/redact"
)

// A value that is only on a node may have come from an encrypted file that has changed or
// gone since. This file says which such values are known to be public all the same.

// project is what the files give, or gave when they were last applied.
type project struct {
	configs []*Config
	texts   []string
	// recalled has the hashes of values that were public in an earlier run.
	recalled map[string]bool

	once sync.Once
	// public says of each text in the configs whether it may be shown.
	public map[string]bool
}

// SetProject names the desired configs, the project's values that are in none of them,
// and what PublicHashes returned in an earlier run.
func (r *Redactor) SetProject(configs []*Config, texts, recalled []string) {
	r.project = &project{configs: configs, texts: texts, recalled: map[string]bool{}}
	for _, hash := range recalled {
		r.project.recalled[hash] = true
	}
}

// verdicts reads the project. Most runs never ask.
func (r *Redactor) verdicts() map[string]bool {
	p := r.project
	p.once.Do(func() {
		p.public = map[string]bool{}
		seen := map[*Document]bool{}
		for _, config := range p.configs {
			documents := config.documents
			if config.base != nil {
				documents = slices.Concat(documents, config.base.documents)
			}
			for _, document := range documents {
				if !seen[document] {
					seen[document] = true
					r.judgeLeaves(document)
				}
			}
		}
		for _, text := range p.texts {
			p.public[text] = !r.Values.Holds(text)
		}
	})
	return p.public
}

func (r *Redactor) judgeLeaves(document *Document) {
	public := r.project.public
	for leaf := range document.Root().Leaves() {
		if text := leaf.Text(); text != "" && isString(leaf.Node) && !public[text] {
			if public[text] = !r.Hides(leaf); public[text] && isImage(leaf.Setting()) {
				public[repositoryOf(text)] = true
			}
		}
	}
}

// PublicHashes returns a hash of each value that is known to be public. With them, a later
// run can show the value that a change replaces.
func (r *Redactor) PublicHashes() (hashes []string) {
	if r.project == nil {
		return nil
	}
	secret := map[string]bool{}
	for text, public := range r.verdicts() {
		if hash := Hash([]byte(text)); public && text != "" {
			hashes = append(hashes, hash)
		} else {
			secret[hash] = true
		}
	}
	for hash := range r.project.recalled {
		if !secret[hash] {
			hashes = append(hashes, hash)
		}
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

func (r *Redactor) isInProject(text string) bool {
	if r.project == nil {
		return false
	}
	if public, has := r.verdicts()[text]; has {
		return public
	}
	return r.project.recalled[Hash([]byte(text))]
}

// ShowOrphan is Show for a value that is only on a node.
func (r *Redactor) ShowOrphan(v Value) string {
	if !r.isPublicOrphan(v) {
		return redact.Mask
	}
	return r.Show(v)
}

// ShowOrphanText is ShowOrphan for what is outside a config, such as a Node's label.
func (r *Redactor) ShowOrphanText(text string) string {
	if !r.isPublicText("", text) {
		return redact.Mask
	}
	return r.Values.Scrub(text)
}

// ShowOrphanSetting is ShowOrphanText where a number or an address is what it looks like,
// as in a kernel argument.
func (r *Redactor) ShowOrphanSetting(text string) string {
	if isMeasure(text) {
		return r.Values.Scrub(text)
	}
	return r.ShowOrphanText(text)
}

func (r *Redactor) isPublicOrphan(v Value) bool {
	// A document that is newer than the library keeps 1234 a number even where it is text.
	if _, freeText := v.declared(); !isString(v.Node) && (!freeText || v.Node.ShortTag() == "!!bool") {
		return true
	}
	return v.Text() == "" || len(v.Path) == 1 && isHeader(v.Document.ID, v.Path[0].Key) || r.isPublicText(v.Setting(), v.Text())
}

func (r *Redactor) isPublicText(setting, text string) bool {
	switch {
	case text == "", enumerated[text], versionForm.MatchString(text), taintEffect.MatchString(text):
		return true
	case (withinAny(setting, measured...) || strings.Contains(setting, ".extraArgs")) && isMeasure(text):
		return true
	case isImage(setting) && imageTag.MatchString(text) && (stockImage.MatchString(repositoryOf(text)) || r.isInProject(repositoryOf(text))):
		return true
	}
	return r.isInProject(text)
}

// learnOrphans has the free text of a node's config masked where a log, a hook or Talos quotes it.
func (r *Redactor) learnOrphans(c *Config) {
	if r.project == nil || c.base != nil {
		return
	}
	name := c.NodeName()
	for _, document := range c.documents {
		if _, learnt := r.learnt.LoadOrStore(document, true); learnt {
			continue
		}
		for leaf := range document.Root().Leaves() {
			// Findings must be able to say which node, link, disk or folder they mean.
			text, setting := leaf.Text(), leaf.Setting()
			if text != name && !strings.HasPrefix(text, "/") && !withinAny(setting, identifying...) && !r.isPublicOrphan(leaf) {
				r.Values.AddSuspect(text)
			}
		}
	}
}

var (
	volumeKinds = []string{"VolumeConfig", "UserVolumeConfig", "RawVolumeConfig", "SwapVolumeConfig", "ExistingVolumeConfig"}

	identifying = slices.Concat([]string{
		"machine.type", "machine.network.hostname", "machine.network.interfaces", "machine.nodeLabels", "machine.nodeTaints",
		"machine.install.disk", "machine.install.diskSelector", "machine.install.image", "cluster.clusterName", "cluster.controlPlane",
		"HostnameConfig", "LinkAliasConfig",
	}, volumeKinds, LinkKinds)

	// measured are the settings in which a number or an address is what it looks like. In a
	// variable or an annotation it may be a PIN.
	measured = slices.Concat([]string{
		"machine.sysctls", "machine.sysfs", "machine.install", "machine.network", "machine.kernel", "machine.kubelet",
		"machine.features", "machine.time", "machine.disks", "cluster.network", "cluster.etcd",
		"cluster.apiServer.certSANs", "cluster.apiServer.admissionControl",
		"cluster.apiServer.resources", "cluster.controllerManager.resources", "cluster.scheduler.resources",
		"ResolverConfig", "StaticHostConfig", "TimeSyncConfig", "Layer2VIPConfig",
		"SysctlConfig", "SysfsConfig", "KernelModuleConfig", "WatchdogTimerConfig",
	}, volumeKinds, connectivity)

	versionForm = regexp.MustCompile(`^v\d{1,3}(\.\d{1,3}){1,2}(-(alpha|beta|rc)\.?\d{1,3})?$`)
	taintEffect = regexp.MustCompile(`^(true|false)?:(NoSchedule|PreferNoSchedule|NoExecute)$`)
	imageTag    = regexp.MustCompile(`:v?\d{1,3}(\.\d{1,3}){1,2}(-(alpha|beta|rc)\.?\d+|-\d+|-fat|-slim)?(@sha256:[0-9a-f]{64})?$`)
	schematicID = regexp.MustCompile(`/[0-9a-f]{64}$`)
	stockImage  = regexp.MustCompile(`^(ghcr\.io/siderolabs|registry\.k8s\.io(/coredns)?|` +
		`gcr\.io/etcd-development|factory\.talos\.dev)/[a-z-]+$`)

	// A number with its unit or as a range, a device, or the name that the kernel gives a link.
	measureForm = regexp.MustCompile(`^([<>]?=?-?\d{1,20}(\.\d+)?(%|[kKMGTP]i?B?|B)?|\d{1,5}-\d{1,5}|(\d+(\.\d+)?(h|m|s|ms|us|ns))+|` +
		`/dev/([shv]d[a-z]{1,2}|xvd[a-z]|nvme\d+n\d+|mmcblk\d|md\d+|watchdog\d?)|` +
		`(eth|bond|br|wg|dummy|vlan|tty(S|AMA)?|en[opsd])\d{1,4}([a-z]{1,2}\d{1,3})*(\.\d{1,4})?)$`)
	// The words of Talos's, the kubelet's and the kernel's enumerations.
	enumerated = setOf(`true false on off yes no none None auto default Default enabled disabled always never madvise stable
		controlplane worker init
		accept block tcp udp icmp icmpv6 http https create append overwrite bind rbind shared rshared slave rslave private rprivate rw ro
		xfs ext4 vfat tmpfs luks2 partition disk directory ssd hdd nvme sd sata virtio usb system_disk !system_disk
		flannel custom iptables ipvs nftables
		802.3ad active-backup balance-rr balance-xor broadcast balance-tlb balance-alb
		layer2 layer2+3 layer3+4 encap2+3 encap3+4 fast slow 802.1q 802.1ad
		static Static best-effort restricted single-numa-node container pod baseline privileged latest
		Metadata Request RequestResponse Node RBAC Webhook
		NoSchedule PreferNoSchedule NoExecute LimitedSwap NoSwap
		performance powersave schedutil ondemand bbr cubic reno fq fq_codel cake json_lines`)
	enumeratedKey = regexp.MustCompile(`(?i)^(op|effect|protocol|provider|ingress|auto|lacpRate|level|format)$|` +
		`(mode|policy|type|vlanProtocol)$`)
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func isImage(setting string) bool { return strings.HasSuffix(setting, ".image") }

// repositoryOf returns an image without its version and its schematic.
func repositoryOf(image string) string {
	return schematicID.ReplaceAllString(imageTag.ReplaceAllString(image, ""), "")
}

var parameterName = regexp.MustCompile(`^[A-Za-z][\w.-]*=`)

// isMeasure reports whether a text is only numbers, addresses, devices and enumerated
// words, each of which may have a name before it as in hugepages=4.
func isMeasure(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || r == ',' || r == '\t' }) {
		word = strings.TrimPrefix(parameterName.ReplaceAllString(word, ""), "!")
		_, notAddress := netip.ParseAddr(word)
		_, notPrefix := netip.ParsePrefix(word)
		_, notSocket := netip.ParseAddrPort(word)
		_, notMAC := net.ParseMAC(word)
		isMAC := notMAC == nil && strings.Count(word, ":") == 5
		if notAddress != nil && notPrefix != nil && notSocket != nil && !isMAC && !enumerated[word] && !measureForm.MatchString(word) {
			return false
		}
	}
	return true
}

// declared says whether a value is in a field that Talos gives a type, and whether it is in
// a place that takes any text. In a free-form section it is neither.
func (v Value) declared() (field, freeText bool) {
	s := shapeOf(v.Document.ID.Kind)
	if s == nil {
		return false, true
	}
	for _, step := range v.Path {
		switch {
		case s == nil:
			return false, false
		case step.Index >= 0:
			s = s.item()
		default:
			field = s.fields != nil
			s, _ = s.child(step.Key)
		}
	}
	if s == nil {
		return false, false
	}
	return field && s.scalar != "string", !field || s.scalar == "string"
}

// hasPlainType reports whether a leaf's type cannot hold a secret.
func (v Value) hasPlainType() bool {
	switch keys := v.Path.Keys(); v.Node.ShortTag() {
	case "!!bool":
		return true
	case "!!int", "!!float":
		field, _ := v.declared()
		return field
	default:
		field, _ := v.declared()
		return field && len(keys) > 0 && enumerated[v.Text()] && enumeratedKey.MatchString(keys[len(keys)-1])
	}
}
