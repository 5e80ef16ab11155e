package finding

// NodeRepair.
var (
	RepairDisabled     = define("repair-disabled", Never, "The controller is installed without `repair.enabled`.")
	ControllerStranded = define("controller-stranded", Never, "The repair could take the API server or its only node away from the controller, which could then not finish it.")
	RecentlyBooted     = define("recently-booted", Never, "The machine has been up for less than a NodeRepair's `minUptime`.")
	AlreadyRepaired    = define("already-repaired", Never, "The partition that a NodeRepair is bound to has been wiped, so it wipes nothing.")
)
