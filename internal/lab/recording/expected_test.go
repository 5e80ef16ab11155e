package recording

// What the machines in testdata were. After recording anew, this is the one file to change.

const (
	recordedTalos      = "v1.13.9"
	recordedKubernetes = "v1.34.3"

	board = "QEMU Standard PC (Q35 + ICH9, 2009)"
	port  = "enp0s1"
	// gateway is also the name server and the time server.
	gateway = "192.0.2.1"

	systemPath, systemSize = "/dev/nvme0n1", 20 << 30
	dataPath, dataSize     = "/dev/vda", 8 << 30
	// userVolume is the worker's, on the data disk.
	userVolume = "data"

	// These are what worker-tuned was given.
	vlanID, vlanAddress = 20, "203.0.113.21/24"
	hugePages           = 128
)

// box is a machine. Its disks' serials are its name with -system and -data.
type box struct{ name, uuid, serial, mac, address string }

var (
	cp1 = box{"cp1", "7a105000-0000-4000-8000-000000000011", "BOX-cp1", "52:54:00:00:00:11", "192.0.2.11/24"}
	cp2 = box{name: "cp2", address: "192.0.2.12/24"}
	w1  = box{"w1", "7a105000-0000-4000-8000-000000000021", "BOX-w1", "52:54:00:00:00:21", "192.0.2.21/24"}
)

// machines says which box each state was recorded on, and what was on its disks.
var machines = map[string]expected{
	Maintenance:        {box: cp1},
	Installing:         {box: cp1},
	ControlPlane:       {box: cp1, system: "EFI META STATE EPHEMERAL", members: []box{cp1}},
	ControlPlaneSecond: {box: cp2, system: "EFI META STATE", data: "EPHEMERAL", members: []box{cp1, cp2}},
	Worker:             {box: w1, system: "EFI META STATE EPHEMERAL", data: "u-" + userVolume},
	WorkerTuned:        {box: w1, system: "EFI META STATE EPHEMERAL", data: "u-" + userVolume},
	Removed:            {box: w1, system: "EFI META", data: "u-" + userVolume, talos: "v1.13.10"},
	FailedInstall:      {box: cp1, system: "EFI META STATE EPHEMERAL"},
}

type expected struct {
	box
	// system and data are the labels of each disk's partitions.
	system, data string
	// talos is the version, if it is not recordedTalos.
	talos   string
	members []box
}
