package recording

// Every fact that talward reads must be the same in the lab as in a recording, but for those here.
// Each entry is a regular expression for a fact's whole key, as a failure prints it.

// anyValue are facts that depend on the hardware, the time or chance. Both machines must have them, or neither.
var anyValue = []string{
	`(discoveredvolumes|volumestatuses) \S+ (Partition)?UUID`,
	`disks \S+ Symlinks /dev/disk/by-(diskseq|path|loop-inode)`,
	`systeminformations \S+ (Manufacturer|ProductName|Version)`,
	`linkstatuses \S+ BusPath`,
	`kernelcmdlines cmdline Cmdline`,
	`nodenames nodename Nodename`,
	`hostnamespecs \S+ Hostname`,
	`identities local NodeID`,
	`EtcdMemberList Members \S+ Hostname`,
	`staticpodstatuses \S+ ContainerStatuses \d ContainerID`,
	`Read /proc/sys/kernel/random/boot_id`,
	`Read \S+/LoaderDevicePartUUID-\S+`,
	`Read /sys/devices/system/cpu/cpu0/topology/thread_siblings_list`,
}

// anyNumbers must be the same but for their numbers.
var anyNumbers = []string{
	`(disks|discoveredvolumes) loop0 Size`,
	`Memory Meminfo \S+`,
	// The kernel sizes these by the memory.
	`kernelparamstatuses proc.sys.(user.max_user_namespaces|fs.inotify.max_user_watches) Default`,
	`Mounts Stats \S+ (Size|Available)`,
	`SystemStat BootTime`,
	`DiskUsage Size`,
	`EtcdStatus MemberStatus (DbSize|DbSizeInUse|Leader|MemberId|RaftAppliedIndex)`,
	`EtcdMemberList Members (\S+ Id|peer PeerUrls 0)`,
	`Read /proc/uptime`,
	`Read /sys/devices/system/node/node0/meminfo`,
}

type difference struct{ key, reason string }

// deliberate is where the lab is known not to do what Talos did. These keys start with the state.
var deliberate = []difference{
	{`.*: routestatuses local/.*`, "the lab has only the main routing table, and talward drops the others"},
	{`.*: Mounts Stats /([^v].*)? \w+`, "the lab has few of the mounts outside /var, and talward drops them all"},
	{
		`.*: EtcdStatus MemberStatus ProtocolVersion`,
		"the recorded etcd was a later patch release under Talos's tag, and the lab plays the tag",
	},
	{
		`.*: (services|ServiceList Services) (auditd|dashboard).*`,
		"the recorded kernel's command line turns these off, and a released image's does not",
	},
}
