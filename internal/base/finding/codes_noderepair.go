package finding

// NodeRepair.
var (
	RepairDisabled     = define("repair-disabled", Never, "The controller is installed without `repair.enabled`.")
	ControllerStranded = define("controller-stranded", Never,
		"The repair could stop the API server or the controller itself, and so never finish.")
	RecentlyBooted  = define("recently-booted", Never, "The machine has been up for less than a NodeRepair's `minUptime`.")
	AlreadyRepaired = define("already-repaired", Never, "The NodeRepair's target partition was already wiped, so it wipes nothing.")
)
