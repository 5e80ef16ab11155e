package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/testenv"
)

// irreversible are the Talos calls that only the holder of the lock may make.
var irreversible = []string{"Reboot", "Reset", "Upgrade", "EtcdLeaveCluster", "EtcdRemoveMemberByID", "BlockDeviceWipe"}

func (r *rig) file() string {
	text, err := os.ReadFile(r.stations[0])
	r.must(err)
	return string(text)
}

// applyOldCheckout has the second workstation apply a file that lacks this history's edits.
func (p *player) applyOldCheckout() {
	testenv.WriteFiles(p, filepath.Dir(p.stations[1]), map[string]string{"cluster.yaml": p.checkout})
	p.command(1, mishap{}, movePatience, []string{"apply"})
	p.save()
}

// cutOff freezes the run that is at work, as a closed lid does, while the other workstation takes the Lease and gives it back.
func (p *player) cutOff(elsewhere int) {
	frozen := p.alive()[0].command.Process
	p.must(frozen.Signal(syscall.SIGSTOP))
	// A run takes the word of a renewal for a second, and the Lease really lasts thirty.
	wait.Sleep(p.Context(), 1500*time.Millisecond)
	p.expireLease()
	other := p.run(elsewhere, mishap{}, movePatience, []string{"apply"})
	p.stale.Store(!strings.Contains(other.String(), "error["+string(finding.Locked)+"]"))
	p.must(frozen.Signal(syscall.SIGCONT))
}
