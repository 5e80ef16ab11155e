package machineconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/types/block"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Target is the Talos that a config is for.
type Target struct {
	Talos version.Version
	// NoDryRun says that no node judges the config before it depends on it, as in a pool.
	NoDryRun bool
	// Metal says that Talos must install itself, where a cloud boots a disk image.
	Metal bool
}

// Validate reports what the target would reject or warn about.
func (c *Config) Validate(target Target, redactor *Redactor) finding.List {
	var findings finding.List
	for _, document := range c.documents {
		findings.Add(document.checkShape(target)...)
		if root := shapeOf(document.ID.Kind); root != nil && root.controlPlaneOnly && !c.IsControlPlane() {
			findings.Add(finding.ConfigWarning.Warnf("%s is for control planes, and Talos 1.14.0-rc.1 refuses it on a worker", document.ID.Kind).
				At(document.Root().Source()).Fixf("move the patch to the control-plane pool"))
		}
	}
	findings.Add(c.checkPatchLevel(target.Talos)...)
	if !findings.HasErrors() {
		findings.Add(c.replacedFields(redactor)...)
	}
	if findings.HasErrors() {
		return findings
	}
	if root := c.Document(ID{Kind: unattendedInstall}).Root(); root.Exists() && !root.Get("provisioning", "diskSelector", "match").Exists() {
		findings.Add(finding.ConfigInvalid.Errorf("%s has no provisioning.diskSelector.match", unattendedInstall).
			At(root.Source()).Fixf(setInstallDisk))
	}

	if target.Talos.Minor > version.Library {
		findings.Add(c.checkNewerRules()...)
	}
	warnings, problems := c.runValidator(target)
	for _, problem := range problems {
		f := finding.ConfigInvalid.Errorf("Talos rejects the config: %s", problem).Fixf("%s", fixFor(problem))
		switch {
		case target.Talos.Minor > version.Library && onlyNewerOperands(problem):
			continue
		case target.Talos.Minor > version.Library && target.mayKnowMore() && containsAny(problem, relaxedLater):
			f = target.unverified(problem)
		}
		findings.Add(f.At(c.blame(target, problem)))
	}
	for _, warning := range warnings {
		findings.Add(finding.ConfigWarning.Warnf("%s", warning).At(c.blame(target, warning)))
	}
	return append(findings, c.checkKubernetes(target.Talos.Minor)...)
}

const setInstallDisk = "set install.disk in the cluster file, such as install: {disk: {serial: S4EWNX0R123456}}"

func fixFor(problem string) string {
	switch {
	case strings.Contains(problem, "install disk or diskSelector"):
		return setInstallDisk
	case strings.Contains(problem, "extraKernelArgs"):
		return "move the arguments to image.kernelArgs in the cluster file: the command line is part of the image"
	case strings.Contains(problem, "volumes are supported"):
		return "use one of those names or, from Talos 1.14, one of " + strings.Join(newerVolumes, ", ") +
			"; a volume of your own is a UserVolumeConfig"
	case strings.Contains(problem, "'auto' and 'hostname'"):
		return "remove the patch, since a node's key is its hostname; for an automatic name, add hostname: {$patch: delete} to it"
	case strings.Contains(problem, "non-controlplane") || strings.Contains(problem, "only") && strings.Contains(problem, "control plane"):
		return "move the patch to the control-plane pool"
	case strings.Contains(problem, "'(int, uint)'") || strings.Contains(problem, "'(uint, int)'"):
		return "sizes are unsigned, so put a u after the number, as in disk.size > 100u * GB"
	case strings.Contains(problem, "'(bytes, string)'"):
		return `turn the address into text, as in mac(link.permanent_addr) == "00:1a:2b:3c:4d:5e"`
	case strings.Contains(problem, "undeclared reference to 'system_disk'"), strings.Contains(problem, "undeclared reference to 'glob'"):
		return `a selector of volumes has neither system_disk nor glob; ` +
			`use fields, as in volume.partition_label.startsWith("r-") or disk.serial == "S4EWNX0R123456"`
	}
	return "correct the value or take it out"
}

// KubernetesImages lists the settings whose tags are a Kubernetes version.
var KubernetesImages = []string{
	"machine.kubelet.image", "cluster.apiServer.image", "cluster.controllerManager.image", "cluster.scheduler.image",
}

// checkKubernetes is the part of Talos's check at apply time that needs no
// machine. The library would check against its own release.
func (c *Config) checkKubernetes(talos version.Minor) (findings finding.List) {
	oldest, newest, known := version.KubernetesRange(talos)
	for _, setting := range KubernetesImages {
		image := c.Get(setting)
		if !known || image.Text() == "" || setting != KubernetesImages[0] && !c.IsControlPlane() {
			continue
		}
		switch tag, err := version.OfImage(image.Text()); {
		case err != nil:
			findings.Add(finding.KubernetesRange.Errorf("Talos reads the Kubernetes version from the tag of %s, and %s has none",
				image.Field(), image.Text()).
				At(image.Source()).Fixf("give the image a tag such as %s.0", newest))
		case tag.Minor < oldest || tag.Minor > newest:
			findings.Add(finding.KubernetesRange.Errorf("Talos %s accepts Kubernetes %s to %s, and would refuse a config with %s",
				talos, oldest, newest, tag).
				At(image.Source()).Fixf("choose a Kubernetes version in that range, or change talos.version"))
		}
	}
	return findings
}

type runtimeMode struct{ install bool }

func (runtimeMode) String() string { return "metal" }

func (m runtimeMode) RequiresInstall() bool { return m.install }

func (runtimeMode) InContainer() bool { return false }

// newerVolumes lists the system volumes that VolumeConfig may name from Talos 1.14.
var newerVolumes = []string{"ETCD", "CRI", "KUBELET", "LOG"}

// runValidator runs the library's validator on as much as it can see.
func (c *Config) runValidator(target Target) (warnings, problems []string) {
	err := func() (err error) {
		defer recoverInto(&err)
		legacy, err := c.foldedLegacy()
		if err != nil {
			return err
		}
		documents := []config.Document{legacy}
		for _, document := range c.documents[1:] {
			volume, ok := document.forValidator().(*block.VolumeConfigV1Alpha1)
			if ok && target.Talos.Minor > version.Library && slices.Contains(newerVolumes, volume.Name()) {
				// The library refuses the name, and has the same rules for EPHEMERAL.
				standIn := *volume
				standIn.MetaName = constants.EphemeralPartitionLabel
				volumeWarnings, volumeErr := standIn.Validate(runtimeMode{})
				warnings, problems = append(warnings, volumeWarnings...), append(problems, flatten(document.ID.String()+": ", volumeErr)...)
			} else if document.typed != nil {
				documents = append(documents, document.forValidator())
			}
		}
		view, err := container.New(documents...)
		if err != nil {
			return err
		}
		// From 1.14 a config may leave machine.install out.
		install := target.Metal && (target.Talos.Minor <= version.Library || c.Get("machine.install").Exists())
		viewWarnings, err := view.Validate(runtimeMode{install})
		warnings = append(warnings, viewWarnings...)
		return err
	}()
	return warnings, append(problems, flatten("", err)...)
}

// forValidator returns the typed document in a form that several nodes can validate at once.
// The library writes to a document when it parses a CEL expression, and only stops once that has worked.
func (d *Document) forValidator() config.Document {
	if _, validates := d.typed.(config.Validator); !validates {
		return d.typed
	}
	d.parseOnce.Do(func() {
		parsed := unshared(d.typed)
		if _, err := parsed.(config.Validator).Validate(runtimeMode{}); err == nil {
			d.parsed = parsed
		}
	})
	if d.parsed == nil {
		return unshared(d.typed)
	}
	return d.parsed
}

// foldedLegacy returns the v1alpha1 document with the settings of 1.14's
// documents back in their old places, where the library can judge them.
func (c *Config) foldedLegacy() (config.Document, error) {
	legacy := c.documents[0]
	var key strings.Builder
	for _, document := range c.documents[1:] {
		if document.typed == nil {
			fmt.Fprintf(&key, "%p", document)
		}
	}
	if key.Len() == 0 {
		return legacy.typed, nil
	}
	if cached, ok := legacy.views.Load(key.String()); ok {
		return cached.(config.Document), nil
	}

	tree := legacy.Tree()
	fold := func(setting string, value *yaml.Node) {
		if merged, err := mergeNodes(tree, yamlfile.Nest(value, strings.Split(setting, ".")...), Legacy.Kind); err == nil {
			tree = merged
		}
	}
	for _, m := range moves {
		document := c.Document(ID{Kind: m.kind})
		if m.path == "" || document == nil || document.typed != nil || m.kind == unattendedInstall {
			continue
		}
		if value := document.Root().Get(strings.Split(m.path, ".")...); value.Exists() {
			fold(m.setting, value.Node)
		}
	}
	if len(c.OfKind("DiscoveryServiceConfig")) > 0 {
		fold("cluster.discovery", mapping("enabled", true))
	}
	if len(c.OfKind("KubeTalosAPIAccessConfig")) > 0 {
		fold("machine.features.kubernetesTalosAPIAccess", mapping("enabled", true))
	}
	folded, err := newDocument(tree)
	if err != nil {
		return nil, err
	}
	legacy.views.Store(key.String(), folded.typed)
	return folded.typed, nil
}

// flatten splits the library's nested lists of errors into single messages.
func flatten(prefix string, err error) []string {
	var parts []error
	switch list := err.(type) { //nolint:errorlint // Each level of wrapping is wanted.
	case nil:
		return nil
	case interface{ WrappedErrors() []error }:
		parts = list.WrappedErrors()
	case interface{ Unwrap() []error }:
		parts = list.Unwrap()
	default:
		if inner := errors.Unwrap(err); inner != nil {
			if context, wraps := strings.CutSuffix(err.Error(), inner.Error()); wraps {
				return flatten(prefix+strings.TrimPrefix(context, "v1alpha1.Config: "), inner)
			}
		}
		return []string{prefix + err.Error()}
	}
	var messages []string
	for _, part := range parts {
		messages = append(messages, flatten(prefix, part)...)
	}
	return messages
}

// blame finds the line behind one of the validator's messages, which name no
// field: it is in the patch after which the message never goes away.
func (c *Config) blame(target Target, message string) finding.Source {
	says := func(edits ...*edit) bool {
		config, err := c.base.Apply(&Patch{edits})
		if err != nil {
			return false
		}
		warnings, problems := config.runValidator(target)
		return slices.Contains(warnings, message) || slices.Contains(problems, message)
	}
	for i, e := range slices.Backward(c.applied) {
		if source, ok := e.blamed.Load(message); ok {
			return source.(finding.Source)
		}
		earlier := slices.Clip(c.applied[:i])
		if says(earlier...) {
			continue
		}
		node := e.tree
		if e.operations == nil {
			_, node = narrow(e.tree, func(tree *yaml.Node) bool {
				part := &edit{id: e.id, tree: tree}
				return part.parseMerge() == nil && says(append(earlier, part)...)
			})
		}
		e.blamed.Store(message, e.at(node))
		return e.at(node)
	}
	return finding.Source{}
}
