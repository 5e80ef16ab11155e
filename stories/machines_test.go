package stories

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// machines is all that a story can do to hardware. The lab and QEMU each provide it.
//
// Every machine boots Talos from a medium, gets its address by DHCP, and has a blank disk
// NODE-system and a disk NODE-data with a filesystem on it. A worker also has a blank NODE-scratch.
type machines interface {
	// site says how a cluster file has to look for these machines.
	site() site
	// plugIn powers the nodes on, once the project's cluster.yaml lists them.
	plugIn(t *testing.T, dir string, nodes []string)
	// start starts a program where it reaches the machines.
	start(command *exec.Cmd) error

	powerOff(ctx context.Context, node string) error
	powerOn(ctx context.Context, node string) error
	// eject takes the boot medium out.
	eject(ctx context.Context, node string) error
	// swapBoard moves the data disks into another machine, with a blank system disk and the medium.
	swapBoard(ctx context.Context, node string) error
	// failNextInstall has the installer fail after partitioning. It returns the image to name for that.
	failNextInstall(ctx context.Context, node string) (installer string, err error)
	// signature tells the filesystem or partition table on a data disk from any other. A blank
	// disk has none. The machine must be running.
	signature(w *world, node, serial string) string
}

// site is what differs between the lab and one set of real machines.
type site struct {
	// subnet is the start of every address, such as "192.0.2.". The gateway is .1.
	subnet                   string
	talos, upgradeTo         string
	kubernetes, kubernetesTo string
	// installer is an image without its tag, or empty for the Image Factory's.
	installer string
	// noFailedInstall says why an install cannot fail late, if it cannot.
	noFailedInstall string
	podImage        string
	// patches and controlPlanePatches are items of those lists in the cluster file.
	patches, controlPlanePatches []string
	// timeout bounds each wait, and tryTimeout the rollback timer.
	timeout, tryTimeout time.Duration
}

// address is .11 for cp1, .21 for w1, and so on.
func (s site) address(node string) string {
	if isWorker(node) {
		return s.subnet + "2" + node[1:]
	}
	return s.subnet + "1" + node[2:]
}

func isWorker(node string) bool { return strings.HasPrefix(node, "w") }

// provider makes the machines of one chain, which keep their logs in dir and end with the test.
type provider func(t *testing.T, dir string) machines
