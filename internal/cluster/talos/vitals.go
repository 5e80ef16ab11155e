package talos

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/talward/talward/internal/model/facts"
)

const (
	// walkTimeout bounds the search for large folders. Talos reads every inode for it.
	walkTimeout = 20 * time.Second
	// timeServerTimeout is short: the node has another way to tell its time.
	timeServerTimeout = 2 * time.Second
	logLines          = 100
	maxRead           = 1 << 20
)

// ReadVitals reads a configured machine's inner state. What fails to be read within
// the timeout is listed in Unread, and keeps nothing else from being read.
func (c *Conn) ReadVitals(ctx context.Context, m facts.Machine, timeout time.Duration) facts.MachineVitals {
	v := facts.MachineVitals{Unread: map[string]string{}}
	// Each reader has its own fields.
	readers := map[string]func(context.Context, *facts.MachineVitals) error{
		"memory": c.readMemoryUse, "services": c.readServiceStates, "the clock": c.readClock,
		"Talos's diagnostics": c.readWarnings, "the kubelet's certificate": c.readKubeletValidity,
		"disk space": func(reading context.Context, v *facts.MachineVitals) error { return c.readDiskUse(reading, ctx, v) },
	}
	if m.Etcd.Leader != 0 && !m.Etcd.Learner {
		readers["etcd's alarms"] = c.readAlarms
	}
	var group sync.WaitGroup
	var mu sync.Mutex
	for what, read := range readers {
		group.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			if err := read(ctx, &v); err != nil {
				mu.Lock()
				defer mu.Unlock()
				v.Unread[what] = Reason(err)
			}
		})
	}
	group.Wait()
	return v
}

// ReadSpace reads how full a configured machine's volumes are.
func (c *Conn) ReadSpace(ctx context.Context) facts.Space {
	found, _, err := c.readMounts(ctx)
	if err != nil {
		return facts.Space{Problem: Reason(err)}
	}
	return facts.Space{Filesystems: found}
}

func (c *Conn) readMounts(ctx context.Context) (found []facts.Filesystem, inside []string, err error) {
	reply, err := c.client.Mounts(ctx)
	var mounts []*machineapi.MountStat
	for _, message := range reply.GetMessages() {
		mounts = append(mounts, message.GetStats()...)
	}
	found, inside = filesystems(mounts)
	return found, inside, err
}

// readDiskUse walks the filesystems that are filling, for which it has a context of its own.
func (c *Conn) readDiskUse(ctx, walking context.Context, v *facts.MachineVitals) error {
	found, others, err := c.readMounts(ctx)
	v.Filesystems = found
	var group sync.WaitGroup
	for i := range v.Filesystems {
		if f := &v.Filesystems[i]; f.Filling() {
			group.Go(func() { c.walk(walking, f, others) })
		}
	}
	group.Wait()
	return err
}

// From 1.14 each of these may be a volume of its own.
var separable = []string{constants.EtcdDataPath, "/var/lib/containerd", "/var/lib/kubelet", "/var/log"}

// filesystems picks Talos's volumes from a machine's mounts. It also returns every
// mount point inside /var.
func filesystems(mounts []*machineapi.MountStat) (found []facts.Filesystem, inside []string) {
	seen := map[string]bool{}
	for _, mount := range mounts {
		path := mount.GetMountedOn()
		name, user := strings.CutPrefix(path, constants.UserVolumeMountPoint+"/")
		volume := path == constants.EphemeralMountPoint || slices.Contains(separable, path) || user && !strings.Contains(name, "/")
		switch {
		case volume && seen[mount.GetFilesystem()]:
			// A folder that is bound to itself is still part of its filesystem.
			continue
		case volume && mount.GetSize() > 0:
			seen[mount.GetFilesystem()] = true
			found = append(found, facts.Filesystem{Path: path, Size: mount.GetSize(), Available: mount.GetAvailable()})
		}
		if within(path, constants.EphemeralMountPoint) {
			inside = append(inside, path)
		}
	}
	return found, inside
}

func within(path, folder string) bool { return strings.HasPrefix(path, folder+"/") }

// walk keeps what has come by the deadline: Talos sends each folder as it leaves it.
func (c *Conn) walk(ctx context.Context, f *facts.Filesystem, mountPoints []string) {
	ctx, cancel := context.WithTimeout(ctx, walkTimeout)
	defer cancel()
	// Talos walks only the first of a request's paths.
	stream, err := c.client.DiskUsage(ctx, &machineapi.DiskUsageRequest{Paths: []string{f.Path}, Threshold: int64(f.Size / 100)})
	var folders []facts.Folder
	for err == nil {
		var folder *machineapi.DiskUsageInfo
		if folder, err = stream.Recv(); err == nil && folder.GetError() == "" {
			folders = append(folders, facts.Folder{Path: folder.GetName(), Size: uint64(max(folder.GetSize(), 0))})
		}
	}
	f.Folders, f.Partial = ownFolders(f.Path, folders, mountPoints), !errors.Is(err, io.EOF)
}

// ownFolders takes other filesystems out of a walk. Talos crosses into them, and so
// counts each pod's network volume as part of /var.
func ownFolders(root string, folders []facts.Folder, mountPoints []string) (own []facts.Folder) {
	mounted := func(path string) bool {
		return slices.ContainsFunc(mountPoints, func(point string) bool { return within(point, root) && within(path, point) })
	}
	var others []facts.Folder
	for _, folder := range folders {
		switch {
		case mounted(folder.Path):
		case folder.Path != root && slices.Contains(mountPoints, folder.Path):
			others = append(others, folder)
		default:
			own = append(own, folder)
		}
	}
	for i := range own {
		for _, other := range others {
			if within(other.Path, own[i].Path) {
				own[i].Size -= min(other.Size, own[i].Size)
			}
		}
	}
	return own
}

func (c *Conn) readMemoryUse(ctx context.Context, v *facts.MachineVitals) error {
	reply, err := c.client.Memory(ctx)
	for _, message := range reply.GetMessages() {
		v.Memory, v.MemoryAvailable = message.GetMeminfo().GetMemtotal()<<10, message.GetMeminfo().GetMemavailable()<<10
	}
	return err
}

func (c *Conn) readServiceStates(ctx context.Context, v *facts.MachineVitals) error {
	reply, err := c.client.ServiceList(ctx)
	for _, message := range reply.GetMessages() {
		for _, info := range message.GetServices() {
			service := facts.Service{ID: info.GetId(), State: info.GetState()}
			if health := info.GetHealth(); health.GetHealthy() {
				service.Healthy = facts.Yes
			} else if health != nil && !health.GetUnknown() {
				service.Healthy = facts.No
			}
			if events := info.GetEvents().GetEvents(); len(events) > 0 {
				last := events[len(events)-1]
				service.LastEvent, service.Changed = last.GetMsg(), last.GetTs().AsTime()
			}
			v.Services = append(v.Services, service)
		}
	}
	return err
}

// readClock does not depend on the Time call, which fails without a time server:
// just when a clock is likely to be wrong.
func (c *Conn) readClock(ctx context.Context, v *facts.MachineVitals) error {
	asking, cancel := context.WithTimeout(ctx, timeServerTimeout)
	defer cancel()
	sent := time.Now()
	if reply, err := c.client.Time(asking); err == nil && len(reply.GetMessages()) > 0 {
		answer := reply.GetMessages()[0]
		local := answer.GetLocaltime().AsTime()
		v.Clock = facts.Clock{Ahead: ahead(local, sent), Server: answer.GetServer(), AheadOfServer: local.Sub(answer.GetRemotetime().AsTime())}
		return nil
	}

	stat, err := c.client.MachineClient.SystemStat(ctx, &emptypb.Empty{})
	if err != nil {
		return err
	}
	sent = time.Now()
	text, err := c.readSmall(ctx, "/proc/uptime")
	if err != nil {
		return err
	}
	seconds, _, _ := strings.Cut(string(text), " ")
	uptime, err := time.ParseDuration(seconds + "s")
	if err != nil || len(stat.GetMessages()) == 0 {
		return errors.New("the node gives no boot time or uptime")
	}
	v.Clock.Ahead = ahead(time.Unix(int64(stat.GetMessages()[0].GetBootTime()), 0).Add(uptime), sent)
	return nil
}

// ahead is the least difference that a slow answer cannot account for.
func ahead(theirs, sent time.Time) time.Duration {
	return max(time.Until(theirs), 0) + min(theirs.Sub(sent), 0)
}

func (c *Conn) readSmall(ctx context.Context, path string) ([]byte, error) {
	reader, err := c.openFile(ctx, path)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(io.LimitReader(reader, maxRead))
}

// readKubeletValidity reads a file that has the private key too. Only two dates leave here.
func (c *Conn) readKubeletValidity(ctx context.Context, v *facts.MachineVitals) error {
	text, err := c.readSmall(ctx, constants.KubeletPKIDir+"/kubelet-client-current.pem")
	if Code(err) == codes.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			v.KubeletClient = facts.Validity{From: certificate.NotBefore, Until: certificate.NotAfter}
			return nil
		}
	}
	return errors.New("the file holds no certificate")
}

func (c *Conn) readWarnings(ctx context.Context, v *facts.MachineVitals) error {
	diagnostics, err := safe.StateListAll[*runtime.Diagnostic](ctx, c.client.COSI)
	v.Warnings = map[string]string{}
	for diagnostic := range diagnostics.All() {
		spec := diagnostic.TypedSpec()
		v.Warnings[diagnostic.Metadata().ID()] = strings.Join(append([]string{spec.Message}, spec.Details...), "; ")
	}
	return err
}

func (c *Conn) readAlarms(ctx context.Context, v *facts.MachineVitals) error {
	status, err := c.client.EtcdStatus(ctx)
	if err != nil {
		return err
	}
	for _, message := range status.GetMessages() {
		v.EtcdSize, v.EtcdInUse = uint64(message.GetMemberStatus().GetDbSize()), uint64(message.GetMemberStatus().GetDbSizeInUse())
	}
	reply, err := c.client.EtcdAlarmList(ctx)
	for _, message := range reply.GetMessages() {
		for _, alarm := range message.GetMemberAlarms() {
			if alarm.GetAlarm() != machineapi.EtcdMemberAlarm_NONE {
				v.Alarms = append(v.Alarms, facts.Alarm{Member: alarm.GetMemberId(), Kind: alarm.GetAlarm().String()})
			}
		}
	}
	return err
}

// LogTail returns the last lines of a service's log, or none for a service that has
// never run.
func (c *Conn) LogTail(ctx context.Context, service string) []string {
	stream, err := c.client.Logs(ctx, constants.SystemContainerdNamespace, common.ContainerDriver_CONTAINERD, service, false, logLines)
	if err != nil {
		return nil
	}
	reader, err := client.ReadStream(stream)
	if err != nil {
		return nil
	}
	defer reader.Close()
	text, _ := io.ReadAll(io.LimitReader(reader, maxRead))
	// What follows the last line break was cut short, perhaps in the middle of a secret.
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

// Served returns the span of the certificate that the Talos API at an address shows,
// valid or not.
func Served(ctx context.Context, address string) facts.Validity {
	conn, certificate, _ := anonymous(ctx, address)
	if conn != nil {
		conn.Close()
	}
	if certificate == nil {
		return facts.Validity{}
	}
	return facts.Validity{From: certificate.NotBefore, Until: certificate.NotAfter}
}

// KubeletListens reports whether the kubelet's port is open at an address.
func KubeletListens(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(constants.KubeletPort)))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
