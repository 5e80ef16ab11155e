package lab

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/dustin/go-humanize"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	timeapi "github.com/siderolabs/talos/pkg/machinery/api/time"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	timeresource "github.com/siderolabs/talos/pkg/machinery/resources/time"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// now is the machine's own clock.
func (b *boot) now() time.Time { return time.Now().Add(b.clockSkew) }

func (b *boot) publishTime() {
	status := timeresource.NewStatus()
	status.TypedSpec().Synced = b.clockSkew == 0
	b.publish(status)
}

func skewClock(b *boot) {
	b.clockSkew = time.Hour
	b.publishTime()
	b.syncStatus()
}

// timeService is Talos's TimeService for one boot. It asks no server: the lab's own clock is the true one.
type timeService struct {
	timeapi.UnimplementedTimeServiceServer
	*boot
}

func (s *timeService) Time(ctx context.Context, _ *emptypb.Empty) (*timeapi.TimeResponse, error) {
	server := constants.DefaultNTPServer
	if active := under(s.lab, func() *machineConfig { return s.active }); active != nil {
		if config := active.provider.NetworkTimeSyncConfig(); config != nil && len(config.Servers()) > 0 {
			server = config.Servers()[0]
		}
	}
	return s.TimeCheck(ctx, &timeapi.TimeRequest{Server: server})
}

func (s *timeService) TimeCheck(_ context.Context, request *timeapi.TimeRequest) (*timeapi.TimeResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	if !s.stack.reachesRegistry() {
		return nil, fmt.Errorf("error querying NTP server %q: network is unreachable", request.GetServer())
	}
	// The call goes to the config's server or to Talos's default, never to the one from DHCP.
	if _, err := netip.ParseAddr(request.GetServer()); err != nil && !s.stack.knowsPublicNames() {
		return nil, fmt.Errorf("error querying NTP server %[1]q: lookup %[1]s on %s:53: no such host", request.GetServer(), s.stack.resolvers[0])
	}
	return &timeapi.TimeResponse{Messages: []*timeapi.Time{
		{Server: request.GetServer(), Localtime: timestamppb.New(s.now()), Remotetime: timestamppb.Now()},
	}}, nil
}

// Memory is /proc/meminfo, in KiB.
func (s *machineService) Memory(context.Context, *emptypb.Empty) (*machineapi.MemoryResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	total, huge := uint64(s.hardware.Memory), uint64(0)
	for pool, count := range s.memory.pages {
		huge += count * pool.size
	}
	available := (total - huge) / 10 * 8
	if s.memoryExhausted {
		// The kubelet's threshold is 100 MiB.
		available = min(available, 60*humanize.MiByte)
	}
	var pages uint64
	for node := range s.hardware.NUMANodes {
		pages += s.memory.pages[pagePool{node, 2 << 20}]
	}
	return &machineapi.MemoryResponse{Messages: []*machineapi.Memory{{Meminfo: &machineapi.MemInfo{
		Memtotal: total >> 10, Memavailable: available >> 10, Memfree: available / 4 * 3 >> 10,
		Cached: available / 4 >> 10, Active: (total - huge - available) >> 10,
		Hugepagestotal: pages, Hugepagesfree: pages, Hugepagesize: 2048,
	}}}}, nil
}

const pidMax = 262144

func (b *boot) threads() uint64 {
	if b.pidsExhausted {
		return pidMax - 40
	}
	return 412
}

func (s *machineService) SystemStat(context.Context, *emptypb.Empty) (*machineapi.SystemStatResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	busy := func(seconds float64) *machineapi.CPUStat {
		return &machineapi.CPUStat{User: seconds * .06, System: seconds * .02, Idle: seconds * .92}
	}
	uptime := time.Since(s.started).Seconds()
	stat := &machineapi.SystemStat{
		// The kernel works the boot time out from the clock, so it moves with it.
		BootTime: uint64(s.started.Add(s.clockSkew).Unix()), CpuTotal: busy(uptime * float64(s.hardware.CPUs)),
		ProcessCreated: s.threads(), ProcessRunning: 2, SoftIrq: &machineapi.SoftIRQStat{},
	}
	for range s.hardware.CPUs {
		stat.Cpu = append(stat.Cpu, busy(uptime))
	}
	return &machineapi.SystemStatResponse{Messages: []*machineapi.SystemStat{stat}}, nil
}
