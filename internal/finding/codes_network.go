package finding

// A config's network, against the links that its machine reports.
var (
	LinkMissing    = define("link-missing", ForGood, "The config names or selects a link that the machine lacks and the config does not create.")
	LinkAmbiguous  = define("link-ambiguous", ForGood, "A selector that must pick one link picks several, or one that has another alias.")
	SysctlNoLink   = define("sysctl-no-link", ForGood, "A sysctl names a link that will not exist under that name.")
	NoCarrier      = define("no-carrier", ForGood, "The link that is to carry the node's address has no carrier.")
	AddressNotHeld = define("address-not-held", ForGood, "No link has the node's address statically, and none that keeps DHCP holds it.")
)
