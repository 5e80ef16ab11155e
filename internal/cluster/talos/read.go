package talos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	configpb "github.com/siderolabs/talos/pkg/machinery/api/resource/config"
	"github.com/siderolabs/talos/pkg/machinery/proto"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
)

// Read fills in what the machine says about itself.
func (c *Conn) Read(ctx context.Context, m *facts.Machine) error {
	m.Access, m.Stage, m.Proxied = facts.Configured, c.status.Stage.String(), c.proxied
	m.Unmet = map[string]string{}
	for _, condition := range c.status.Status.UnmetConditions {
		m.Unmet[condition.Name] = condition.Reason
	}
	readers := []reader{c.readVersion, c.readSystem, c.readNetwork, c.readSystemDisk, c.readDisks, c.readCmdline, c.readPlatform}
	if c.Maintenance {
		m.Access = facts.Maintenance
	} else {
		readers = append(readers, c.readBootID, c.readConfigs, c.readVolumes, c.readSchematic,
			c.readWorkload, c.readHostnames, c.readKexec, c.readBootPartition)
	}
	// One after another, the calls would cost some twenty round trips.
	failures := make([]error, len(readers))
	var reading sync.WaitGroup
	for i, read := range readers {
		reading.Go(func() { failures[i] = read(ctx, m) })
	}
	reading.Wait()
	if !c.Maintenance && m.BootedFromDisk() == facts.No && m.HasSDBoot() {
		m.Boot.Entry = c.hasBootEntry(ctx, m.EFIPartition())
	}
	if !c.Maintenance && m.SystemDisk == "" {
		m.Install = c.readInstall(ctx)
	}
	m.Arrays = c.readArrays(ctx, m.Active.Bytes)
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	return c.followOverride(ctx, m)
}

// reader fills in fields of the machine that no other reader touches.
type reader func(context.Context, *facts.Machine) error

func ignoreNotFound(err error) error {
	if state.IsNotFoundError(err) {
		return nil
	}
	return err
}

// readVersion avoids the Version call, which 1.12 lacks in maintenance mode.
func (c *Conn) readVersion(ctx context.Context, m *facts.Machine) error {
	running, err := safe.StateGetByID[*runtime.Version](ctx, c.client.COSI, runtime.NewVersion().Metadata().ID())
	if err != nil {
		return err
	}
	m.TalosVersion, err = version.Parse(running.TypedSpec().Version)
	return err
}

func (c *Conn) readBootID(ctx context.Context, m *facts.Machine) (err error) {
	if m.BootID, err = c.readText(ctx, "/proc/sys/kernel/random/boot_id"); err == nil && m.BootID == "" {
		return errors.New("the boot id is empty")
	}
	return err
}

func (c *Conn) readConfigs(ctx context.Context, m *facts.Machine) (err error) {
	if m.Active, err = c.readConfig(ctx, config.ActiveID); err != nil {
		return err
	}
	m.Persistent, err = c.readConfig(ctx, config.PersistentID)
	return ignoreNotFound(err)
}

// readConfig takes the bytes as they are. The typed resource would fail on
// anything newer than the library.
func (c *Conn) readConfig(ctx context.Context, id resource.ID) (facts.Config, error) {
	wire, updated, err := c.readRaw(ctx, resource.NewMetadata(config.NamespaceName, config.MachineConfigType, id, resource.VersionUndefined))
	if err != nil {
		return facts.Config{}, err
	}
	var spec configpb.MachineConfigSpec
	if err := proto.Unmarshal(wire, &spec); err != nil {
		return facts.Config{}, err
	}
	return facts.Config{Bytes: spec.GetYamlMarshalled(), Updated: updated}, nil
}

// readRaw returns a resource's spec as protobuf.
func (c *Conn) readRaw(ctx context.Context, pointer resource.Pointer) (spec []byte, updated time.Time, _ error) {
	found, err := c.client.COSI.Get(ctx, pointer, state.WithGetUnmarshalOptions(state.WithSkipProtobufUnmarshal()))
	if err != nil {
		return nil, time.Time{}, err
	}
	spec, err = rawSpec(found)
	return spec, found.Metadata().Updated(), err
}

func rawSpec(found resource.Resource) ([]byte, error) {
	raw, ok := found.(*protobuf.Resource)
	if !ok {
		return nil, fmt.Errorf("%s came as %T", found.Metadata().Type(), found)
	}
	wire, err := raw.Marshal()
	return wire.GetSpec().GetProtoSpec(), err
}

func (c *Conn) readSchematic(ctx context.Context, m *facts.Machine) error {
	extensions, err := safe.StateListAll[*runtime.ExtensionStatus](ctx, c.client.COSI)
	for extension := range extensions.All() {
		if about := extension.TypedSpec().Metadata; about.Name == "schematic" {
			m.Schematic, m.SchematicText = about.Version, about.ExtraInfo
		} else if about.Name != "modules.dep" {
			m.Extensions = append(m.Extensions, about.Name)
		}
	}
	return err
}

func (c *Conn) readCmdline(ctx context.Context, m *facts.Machine) error {
	cmdline, err := safe.StateGetByID[*runtime.KernelCmdline](ctx, c.client.COSI, runtime.KernelCmdlineID)
	// PermissionDenied is how an older Talos says that it has no such type.
	if Code(err) != codes.PermissionDenied && ignoreNotFound(err) != nil {
		return err
	}
	shown := err == nil
	security, err := safe.StateGetByID[*runtime.SecurityState](ctx, c.client.COSI, runtime.SecurityStateID)
	if m.SecurityUnread = err != nil; err != nil {
		return ignoreNotFound(err)
	}
	if m.SecureBoot = security.TypedSpec().SecureBoot; shown {
		m.Cmdline, m.BootedWithUKI = cmdline.TypedSpec().Cmdline, security.TypedSpec().BootedWithUKI
	}
	return nil
}

func (c *Conn) readPlatform(ctx context.Context, m *facts.Machine) error {
	platform, err := safe.StateGetByID[*runtime.PlatformMetadata](ctx, c.client.COSI, runtime.PlatformMetadataID)
	if err == nil {
		m.Platform = platform.TypedSpec().Platform
	}
	return ignoreNotFound(err)
}

// readWorkload reads the node's name first, since those of its static pods end in it.
func (c *Conn) readWorkload(ctx context.Context, m *facts.Machine) error {
	if err := c.readNodeName(ctx, m); err != nil {
		return err
	}
	return c.readPrograms(ctx, m)
}

func (c *Conn) readNodeName(ctx context.Context, m *facts.Machine) error {
	name, err := safe.StateGetByID[*k8s.Nodename](ctx, c.client.COSI, k8s.NodenameID)
	if err == nil {
		if m.Unregistered = name.TypedSpec().SkipNodeRegistration; !m.Unregistered {
			m.NodeName = name.TypedSpec().Nodename
		} else {
			m.UnusedName = name.TypedSpec().Nodename
		}
	}
	return ignoreNotFound(err)
}

func (c *Conn) readPrograms(ctx context.Context, m *facts.Machine) error {
	m.Programs = map[string]facts.Program{}
	// Talos has this resource only while a service runs, so it is as old as the process.
	services, err := safe.StateListAll[*v1alpha1.Service](ctx, c.client.COSI)
	if err != nil {
		return err
	}
	for service := range services.All() {
		if spec := service.TypedSpec(); spec.Running {
			// An extension's service has no health check.
			healthy := spec.Healthy || spec.Unknown && strings.HasPrefix(service.Metadata().ID(), "ext-")
			m.Programs[service.Metadata().ID()] = facts.Program{
				Started: service.Metadata().Created().Format(time.RFC3339Nano), Since: service.Metadata().Created(), Healthy: healthy,
			}
		}
	}
	if !m.ControlPlane {
		return nil
	}

	pods, err := safe.StateListAll[*k8s.StaticPodStatus](ctx, c.client.COSI)
	for pod := range pods.All() {
		var status corev1.PodStatus
		if err := kuberuntime.DefaultUnstructuredConverter.FromUnstructured(pod.TypedSpec().PodStatus, &status); err != nil {
			return fmt.Errorf("the status of pod %s: %w", pod.Metadata().ID(), err)
		}
		program := facts.Program{Healthy: slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})}
		for _, container := range status.ContainerStatuses {
			program.Started, program.Image = program.Started+container.ContainerID, container.Image
		}
		m.Programs[strings.TrimSuffix(strings.TrimPrefix(pod.Metadata().ID(), "kube-system/"), "-"+m.NodeName)] = program
	}
	return err
}

// Members returns the addresses of each node that cluster discovery knows, by hostname.
func (c *Conn) Members(ctx context.Context) (map[string][]string, error) {
	members, err := safe.StateListAll[*cluster.Member](ctx, c.client.COSI)
	found := map[string][]string{}
	for member := range members.All() {
		for _, address := range member.TypedSpec().Addresses {
			found[member.TypedSpec().Hostname] = append(found[member.TypedSpec().Hostname], address.String())
		}
	}
	return found, err
}
