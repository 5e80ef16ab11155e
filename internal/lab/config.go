package lab

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configdiff"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
)

// machineConfig is a config as a machine has decoded it.
type machineConfig struct {
	// provider has the exact bytes, and the documents that the library can read.
	provider config.Provider
	// hasV1Alpha1 is kept, because the provider copies that document each time it is asked.
	hasV1Alpha1 bool
	documents   []*yaml.Node
	settings
	network netConfig
	volumes []volumeConfig
}

func (c *machineConfig) complete() bool { return c != nil && c.hasV1Alpha1 }

func kindOf(document *yaml.Node) string { return yamlfile.Text(yamlfile.Get(document, "kind")) }

// ofKind returns the documents of the kinds. The v1alpha1 one has the empty kind.
func (c *machineConfig) ofKind(kinds ...string) []*yaml.Node {
	return slices.DeleteFunc(slices.Clone(c.documents), func(d *yaml.Node) bool { return !slices.Contains(kinds, kindOf(d)) })
}

// get returns the value at a dotted path in the first document of a kind.
func (c *machineConfig) get(kind, path string) *yaml.Node {
	documents := c.ofKind(kind)
	if len(documents) == 0 {
		return nil
	}
	return yamlfile.Get(documents[0], strings.FieldsFunc(path, func(r rune) bool { return r == '.' })...)
}

// decodeConfig fails where the given release's decoder would.
func decodeConfig(data []byte, r release) (_ *machineConfig, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("recovered: %v", cause)
		}
	}()
	c := &machineConfig{}
	var known bytes.Buffer
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("decode error: %w", err)
		}
		root := document.Content[0]
		if slices.Contains(r.laterKinds, kindOf(root)) {
			return nil, fmt.Errorf("%q \"v1alpha1\": not registered", kindOf(root))
		}
		if c.documents = append(c.documents, root); !r.beyondLibrary(kindOf(root)) {
			text, err := yamlfile.Marshal(root)
			if err != nil {
				return nil, err
			}
			known.WriteString("---\n" + string(text))
		}
	}
	// The decoder's errors have line numbers, so it gets the text as it came where it can read all of it.
	readable := data
	if slices.ContainsFunc(c.documents, func(d *yaml.Node) bool { return r.beyondLibrary(kindOf(d)) }) {
		readable = known.Bytes()
	}
	loaded, err := configloader.NewFromBytes(readable)
	if errors.Is(err, configloader.ErrNoConfig) && len(c.documents) > 0 && r.splitConfig {
		loaded, err = container.New()
	}
	if err != nil {
		return nil, err
	}
	if c.provider, err = container.NewReadonly(data, loaded.Documents()...); err != nil {
		return nil, err
	}
	c.hasV1Alpha1 = c.provider.RawV1Alpha1() != nil
	return c, errors.Join(c.readSettings(), c.readNetwork(), c.readVolumes())
}

type metalMode struct{ needsInstall bool }

func (metalMode) String() string { return "metal" }

func (m metalMode) RequiresInstall() bool { return m.needsInstall }

func (metalMode) InContainer() bool { return false }

// validate is Talos's Validate: what can be judged without the machine.
func (c *machineConfig) validate(r release, installed bool) ([]string, error) {
	for _, document := range c.documents {
		for _, path := range splitKinds[kindOf(document)] {
			if !yamlfile.IsNull(c.get("", path)) {
				return nil, fmt.Errorf(".%s is already set in the v1alpha1 config, and conflicts with %s", path, kindOf(document))
			}
		}
	}
	subject := c.provider
	if c.complete() && c.get("KubeClusterConfig", "") != nil {
		// The library still looks for the endpoint in the v1alpha1 document.
		var err error
		subject, err = subject.PatchV1Alpha1(func(legacy *v1alpha1.Config) error {
			if legacy.ClusterConfig == nil {
				legacy.ClusterConfig = &v1alpha1.ClusterConfig{}
			}
			legacy.ClusterConfig.ControlPlane = &v1alpha1.ControlPlaneConfig{}
			return yaml.Unmarshal([]byte("endpoint: "+c.endpoint), legacy.ClusterConfig.ControlPlane)
		})
		if err != nil {
			return nil, err
		}
	}
	return subject.Validate(metalMode{needsInstall: !installed && (!r.splitConfig || c.get("", "machine.install") != nil)})
}

// checkImages is the part of Talos's RuntimeValidate that looks at versions.
func (c *machineConfig) checkImages(r release) error {
	for program, image := range c.images {
		switch tag, err := version.OfImage(image); {
		case image == "" || program != "kubelet" && !c.controlPlane:
		case err != nil:
			return fmt.Errorf("%s image is not valid: failed to parse Kubernetes version from image reference %q", program, image)
		case tag.Minor < r.oldestKubernetes:
			return fmt.Errorf("%s image is not valid: version of Kubernetes %s is too old to be used with Talos %s", program, tag, r.version)
		case tag.Minor > r.newestKubernetes:
			return fmt.Errorf("%s image is not valid: version of Kubernetes %s is too new to be used with Talos %s", program, tag, r.version)
		}
	}
	return nil
}

// needsReboot returns the error with which Talos refuses a change in immediate
// mode. Like Talos's, it holds a diff that is not redacted.
func needsReboot(active, next *machineConfig) error {
	strip := func(c *machineConfig) *v1alpha1.Config {
		legacy := c.provider.RawV1Alpha1()
		legacy.ConfigDebug, legacy.ClusterConfig = nil, nil
		zero := func(section any, fields string) {
			for name := range strings.FieldsSeq(fields) {
				reflect.ValueOf(section).Elem().FieldByName(name).SetZero()
			}
		}
		zero(legacy.MachineConfig, `MachineCA MachineAcceptedCAs MachineCertSANs MachineTime MachineInstall MachineNetwork MachineSysfs
			MachineSysctls MachineLogging MachineControlPlane MachineKubelet MachineKernel MachineRegistries MachinePods
			MachineSeccompProfiles MachineNodeLabels MachineNodeAnnotations MachineNodeTaints`)
		if features := legacy.MachineConfig.MachineFeatures; features != nil {
			zero(features, "KubernetesTalosAPIAccessConfig KubePrismSupport HostDNSSupport ImageCacheSupport FeatureNodeAddressSortAlgorithm")
		}
		return legacy
	}
	from, to := strip(active), strip(next)
	if reflect.DeepEqual(from, to) {
		return nil
	}
	diff, err := configdiff.DiffConfigs(container.NewV1Alpha1(from), container.NewV1Alpha1(to))
	return errors.Join(fmt.Errorf("this config change can't be applied in immediate mode\ndiff:\n%s", diff), err)
}
