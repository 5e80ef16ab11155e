package gate

import (
	"cmp"
	"fmt"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/network"
)

// StuckInstall adds to a finding the likely cause of an install that does not end,
// and the next step. last is the machine as it was last seen, and said is Talos's own
// word on a failure, if it was heard.
//
// It reads no log. The line that fills a stuck node's console, NodeApplyController's
// "not found", only says that the kubelet has not registered, whatever the cause.
func StuckInstall(f finding.Finding, node network.Node, last facts.Machine, said string) finding.Finding {
	const again = "a machine whose disk the installer has not touched is in maintenance mode again after a power cycle, " +
		"and talward apply %s starts over.\n" +
		"If the console says that Talos is already installed to disk, take the medium out and power-cycle. If the disk then does not boot, " +
		"the installer failed half-way: put the medium back, and choose the entry of its boot menu that resets Talos"
	image := cmp.Or(node.Config.Get("machine.install.image").Text(), "the installer")
	var risks []network.Risk
	if len(node.Seen.Links) > 0 {
		risks = node.InstallRisks()
	}

	var cause, next string
	switch {
	case last.Settled() && last.SystemDisk != "" && last.Address != node.Address:
		cause = fmt.Sprintf("it is installed and answers at %s, but its config does not get it the address %s", last.Address, node.Address)
		next = fmt.Sprintf("set address: %s, or correct the node's links; then talward apply %s", last.Address, node.Name)
	case said != "":
		f.Message += "\nTalos said: " + said
		return f.Fixf("its console has the installer's error; "+again, node.Name)
	case len(risks) > 0:
		cause, next = risks[0].Cause, fmt.Sprintf("%s; "+again, risks[0].Next, node.Name)
	case last.Stage == "installing" || last.Settled() && last.SystemDisk == "":
		cause = "it cannot pull " + image + ", or the installer has failed"
		next = fmt.Sprintf("check that the machine's gateway, name servers and clock let it reach the registry; "+again, node.Name)
	default:
		cause = fmt.Sprintf("it cannot pull %s, its links do not get it the address %s, "+
			"or it has booted the installation media again, as after an installer that failed", image, node.Address)
		if !node.Config.IsControlPlane() {
			cause += "; a worker is also silent while it cannot reach port 50001 of a control plane"
		}
		next = fmt.Sprintf("its console shows the stage and the addresses; "+again, node.Name)
	}
	f.Message += "\nLikely cause: " + cause + "."
	return f.Fixf("%s", next)
}

// FailingInstall reports an install for which Talos 1.14 shows an error, given as it may be printed.
// The config is not saved until there is a system disk, so a power cycle drops it.
func FailingInstall(m facts.Machine, said string) finding.Finding {
	again := "power-cycle the machine, which brings it back to maintenance mode, and talward apply " + shell.Word(m.Name)
	if !m.Install.Failed {
		return finding.InstallDisk.Errorf("the install cannot begin. Talos says: %s\nThe machine has:%s", said, disk.List(m.Disks)).On(m.Name).
			Fixf("correct install.disk or the array that it means; then %s", again)
	}
	return finding.Failed.Errorf("the install has failed. Talos says: %s", said).On(m.Name).
		Fixf("Talos keeps trying, so if the cause is outside the config, mend it, and talward apply %s carries on; "+
			"the console has the installer's own log.\n"+
			"If it is in the config, correct that, %s", shell.Word(m.Name), again)
}
