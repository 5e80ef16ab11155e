package finding

// Discovering machines.
var (
	NoAnswer         = define("no-answer", Never, "An address that was named does not answer, or the machine there cannot be read.")
	IdentityUnusable = define("identity-unusable", Never,
		"A machine's UUID is empty, a firmware placeholder or shared, so it cannot identify the machine.")
	NoFreeDisk    = define("no-free-disk", Never, "A machine in maintenance mode has no free disk to install Talos on.")
	NodeElsewhere = define("node-elsewhere", Never, "A node's machine answers at a different address from the cluster file's.")
)
