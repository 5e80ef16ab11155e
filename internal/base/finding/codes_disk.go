package finding

// A config against a machine's disks.
var (
	InstalledElsewhere = define("installed-elsewhere", ForGood, "Talos is already on another disk than `install.disk` names, and would stay there.")
	NotBootedFromDisk  = define("not-booted-from-disk", ForGood, "The node runs from the boot medium or the network, as after a failed install, and may not boot without.")
	StaleVolume        = define("stale-volume", ForOneRun, "A disk has a partition of an earlier Talos that the node would adopt, such as EPHEMERAL.")
	VolumeDisk         = define("volume-disk", ForGood, "A volume's selector matches no disk that can take it.")
	BareDeviceName     = define("bare-device-name", Never, "A disk is named as the kernel numbers it, on a machine with several.")
)
