package finding

// Huge pages and CPUs.
var (
	HugePagesShort = define("hugepages-short", Never, "The kernel allocated fewer huge pages than requested.")
	HugePagesInUse = define("hugepages-in-use", ForOneRun, "Huge pages would shrink below what pods use, or their usage cannot be read.")
	CPUList        = define("cpu-list", ForGood, "A list of CPUs does not fit the machine, or splits its cores.")
	TopologyUnread = define("topology-unread", ForOneRun, "A machine's NUMA nodes cannot be read, so its tuning cannot be checked.")
	KubeletDiffers = define("kubelet-differs", Never, "The running kubelet's CPU settings differ from its config, or cannot be read.")
	TuningRefused  = define("tuning-refused", Never, "This kind of pool or image does not support the tuning.")
)
