package finding

// Discovering machines.
var (
	NoAnswer         = define("no-answer", Never, "An address that was named does not answer, or the machine there cannot be read.")
	IdentityUnusable = define("identity-unusable", Never, "A machine's UUID is blank, a firmware placeholder or shared, so it does not say which box this is.")
	NoFreeDisk       = define("no-free-disk", Never, "A blank machine has no disk that Talos could be installed on without losing data.")
	NodeElsewhere    = define("node-elsewhere", Never, "A node's machine answers at an address that the cluster file does not have for it.")
)
