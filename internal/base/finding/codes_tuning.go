package finding

// Huge pages and CPUs.
var (
	HugePagesShort = define("hugepages-short", Never, "The kernel found fewer huge pages than were asked for.")
	HugePagesInUse = define("hugepages-in-use", ForOneRun, "A pool of huge pages would shrink below what pods use, or that cannot be read.")
	CPUList        = define("cpu-list", ForGood, "A list of CPUs does not fit the machine, or splits its cores.")
	TopologyUnread = define("topology-unread", ForOneRun, "A machine's NUMA nodes cannot be read, so its tuning cannot be checked.")
	KubeletDiffers = define("kubelet-differs", Never, "The running kubelet has other CPU settings than its config, or cannot be asked for them.")
	TuningRefused  = define("tuning-refused", Never, "This kind of pool or image cannot take the tuning.")
)
