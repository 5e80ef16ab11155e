package facts

// Arrays is what Talos 1.14 has made of the config's logical volumes and RAID arrays.
type Arrays struct {
	// Layouts holds each logical volume's, by GROUP/NAME, as LVM gives it: "raid,raid1".
	Layouts map[string]string
	// Metadata holds each array's version of that, by name.
	Metadata map[string]string
	// Problems holds why Talos does not do as the config says, by what it is about.
	Problems map[string]string
}
