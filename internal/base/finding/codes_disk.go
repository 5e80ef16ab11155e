package finding

// A config against a machine's disks.
var (
	InstalledElsewhere = define("installed-elsewhere", ForGood,
		"Talos is already installed on a disk other than `install.disk`, and would stay there.")
	NotBootedFromDisk = define("not-booted-from-disk", ForGood,
		"The node booted from installation media or the network, as after a failed install. Its disk may not boot.")
	StaleVolume = define("stale-volume", ForOneRun,
		"The node would reuse a partition, such as EPHEMERAL, from an earlier Talos install.")
	VolumeDisk     = define("volume-disk", ForGood, "A volume's selector matches no disk that can take it.")
	BareDeviceName = define("bare-device-name", Never, "A machine with several disks uses an unstable device name, such as `/dev/sda`.")
)
