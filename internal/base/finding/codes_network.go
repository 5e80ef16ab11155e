package finding

// A config's network, against the links that its machine reports.
var (
	LinkMissing = define("link-missing", ForGood,
		"The config names or selects a link that the machine lacks and the config does not create.")
	LinkAmbiguous = define("link-ambiguous", ForGood, "A selector that must pick one link picks several, or one that has another alias.")
	SysctlNoLink  = define("sysctl-no-link", ForGood, "A sysctl names a link that will not exist under that name.")
	LinkDown      = define("link-down", ForGood,
		"The config needs a port that it does not bring up, so a boot or a rollback can leave it down.")
	VLANMoved      = define("vlan-moved", ForGood, "A VLAN keeps its name but changes parent, which Talos cannot apply while running.")
	NoCarrier      = define("no-carrier", ForGood, "The link for the node's address has no carrier.")
	AddressNotHeld = define("address-not-held", ForGood,
		"The node's address is neither configured statically nor held by a link that keeps DHCP.")
)
