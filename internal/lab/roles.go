package lab

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

const (
	roleAdmin    = "os:admin"
	roleOperator = "os:operator"
	roleReader   = "os:reader"
	roleBackup   = "os:etcd:backup"
)

var errNotAuthorized = status.Error(codes.PermissionDenied, "not authorized")

// caller is who makes a call.
type caller struct {
	roles []string
	// maintenance says that the call came in without a client certificate.
	maintenance bool
}

func (c caller) has(roles ...string) bool {
	return slices.ContainsFunc(roles, func(role string) bool { return slices.Contains(c.roles, role) })
}

type callerKey struct{}

func withCaller(ctx context.Context, maintenance bool) context.Context {
	c := caller{roles: []string{roleReader}, maintenance: maintenance}
	if remote, ok := peer.FromContext(ctx); ok && !maintenance {
		c.roles = remote.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0].Subject.Organization
	}
	return context.WithValue(ctx, callerKey{}, c)
}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

var (
	readerMethods = strings.Fields(`Version Hostname List DiskUsage Mounts Memory CPUInfo SystemStat Processes Containers ServiceList Logs
		Dmesg Events Disks ImageList EtcdMemberList EtcdStatus EtcdAlarmList Time TimeCheck`)
	operatorMethods = strings.Fields(`Reboot Shutdown ServiceRestart ServiceStart ServiceStop ImagePull Pull EtcdSnapshot EtcdAlarmDisarm
		EtcdDefragment PacketCapture`)
	backupMethods = strings.Fields("EtcdSnapshot EtcdMemberList EtcdStatus EtcdAlarmList")
	// Anyone who reaches a machine in maintenance mode may call these.
	openInMaintenance = strings.Fields("Disks BlockDeviceWipe ApplyConfiguration")
)

func (b *boot) authorize(c caller, service, method string) error {
	// Each resource is judged by its own sensitivity.
	reads := strings.HasPrefix(service, "cosi.")
	switch {
	case c.maintenance && (reads || slices.Contains(openInMaintenance, method)):
		return nil
	case c.maintenance && !b.release.ordinaryMaintenance:
		return status.Error(codes.Unimplemented, "API is not implemented in maintenance mode")
	case c.has(roleAdmin),
		c.has(roleOperator, roleReader) && (reads || slices.Contains(readerMethods, method)),
		c.has(roleOperator) && slices.Contains(operatorMethods, method),
		c.has(roleBackup) && slices.Contains(backupMethods, method):
		return nil
	}
	return errNotAuthorized
}
