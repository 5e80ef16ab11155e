package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/plan"
)

// player plays histories on one rig, and keeps the accounts by which talward is judged.
type player struct {
	*rig
	counts *tally
	log    syncBuffer
	// background holds the ends of incidents that pass by themselves.
	background sync.WaitGroup

	// checkout is the cluster file as it was when the history began.
	checkout string
	// stale is a run that has lost its Lease to another, and is the only one that is alive.
	stale atomic.Bool

	accountsMu sync.Mutex
	accounts   map[string]*account
}

// account is what has been asked for a node.
type account struct {
	// wipes is how often its /var may have been wiped by now, and resets how often its config.
	wipes, resets int
	// unspent says that the last wipe that was asked for has not been sent.
	unspent, unspentReset bool
	// open is the wiping command that has not finished. Running it again asks for nothing more.
	open string
	// swapDue says that a replacement has removed the machine.
	swapDue bool
}

func newPlayer(r *rig, counts *tally) *player {
	p := &player{rig: r, counts: counts, accounts: map[string]*account{}}
	for _, node := range r.nodes {
		p.accounts[node] = &account{}
	}
	r.onCall = func(node, method string) {
		if p.stale.Load() && slices.Contains(irreversible, method) {
			r.Errorf("%s got %s from a run that had lost its Lease", node, method)
		}
		if method != "Reset" {
			return
		}
		asked := func(run *process) bool { return wipes(run.args) && run.args[1] == node }
		if !slices.ContainsFunc(r.alive(), asked) {
			r.Errorf("%s got a reset from a command that wipes no such node", node)
		}
		p.book(node, func(a *account) { a.unspent, a.unspentReset = false, a.unspentReset && a.open != "replace" })
	}
	r.Cleanup(p.background.Wait)
	return p
}

func wipes(command []string) bool {
	return len(command) > 1 && (command[0] == "repair" || command[0] == "replace")
}

func (p *player) book(node string, change func(*account)) {
	p.accountsMu.Lock()
	defer p.accountsMu.Unlock()
	change(p.accounts[node])
}

// allowWipe books the one wipe that a new repair or replacement asks for.
func (p *player) allowWipe(command []string) {
	p.book(command[1], func(a *account) {
		if a.open == command[0] {
			return
		}
		if a.open = command[0]; !a.unspent {
			a.wipes, a.unspent = a.wipes+1, true
		}
		if a.open == "replace" && !a.unspentReset {
			a.resets, a.unspentReset = a.resets+1, true
		}
	})
}

func (p *player) say(format string, args ...any) {
	_, _ = fmt.Fprintf(&p.log, "%s %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// movePatience is short, since a command in a history often waits for what will not come.
const movePatience = "20s"

func (p *player) play(h history) {
	p.log, p.checkout = syncBuffer{}, p.file()
	for _, m := range h.moves {
		p.say("== %s", m)
		switch {
		case m.edit == editKubernetes:
			p.kubernetesVersion.Patch++
		case m.edit != "":
			for _, node := range m.nodes {
				edits[m.edit](p.settings[node])
			}
		case m.incident != "":
			if p.befall(m.incident, m.nodes[0]) {
				p.counts.add("fault: " + string(m.incident) + " between runs")
			}
		case m.rival != nil:
			p.race(m)
		default:
			if wipes(m.command) {
				p.allowWipe(m.command)
			}
			p.command(m.station, m.mishap, movePatience, m.command)
		}
		if m.edit != "" {
			p.counts.add("edits")
			p.save()
		}
		p.background.Wait()
		p.isSafe()
	}
	p.converge()
	p.isSafe()
	p.isConverged()
	// Nothing that was asked for in this history excuses a wipe in the next.
	for name, record := range p.lab.Ledger().Machines {
		p.book(name, func(a *account) {
			*a = account{wipes: count(record.Wiped, "EPHEMERAL"), resets: count(record.Wiped, "STATE")}
		})
	}
}

func count(list []string, item string) int {
	return len(slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other != item }))
}

// isSafe checks what must hold at every moment. A history never takes a member that etcd
// cannot spare, so a lost quorum is talward's doing.
func (p *player) isSafe() {
	ledger := p.lab.Ledger()
	p.equal("quorumLost and the bootstraps", []int{ledger.QuorumLost, ledger.Bootstraps}, []int{0, 1})
	for name, record := range ledger.Machines {
		p.book(name, func(a *account) {
			wipes, resets := count(record.Wiped, "EPHEMERAL"), count(record.Wiped, "STATE")
			if wipes > a.wipes || resets > a.resets || wipes+resets < len(record.Wiped) {
				p.Errorf("%s has lost %v, where EPHEMERAL was asked for %d times and STATE %d", name, record.Wiped, a.wipes, a.resets)
			}
		})
	}
	if p.Failed() {
		p.FailNow()
	}
}

// befall reports whether the incident has happened.
func (p *player) befall(what incident, node string) bool {
	if (what == powerCut || what == powerBlip || what == handReset) && !p.lab.Spares(node) {
		p.say("(no %s: etcd cannot spare %s)", what, node)
		return false
	}
	shortly := func(action string) {
		p.background.Go(func() {
			if wait.Sleep(p.Context(), 2*time.Second) {
				if err := p.lab.Do(p.Context(), action, node); err != nil && p.Context().Err() == nil {
					p.Error(err)
				}
			}
		})
	}
	switch what {
	case powerCut:
		p.do("power-off", node)
	case powerBlip:
		p.do("power-off", node)
		shortly("power-on")
	case powerBack:
		p.do("power-on", node)
		return false
	case fullDisk:
		// A machine that is off or blank has nothing that could fill it.
		return p.lab.Do(p.Context(), "fill-disk", node) == nil
	case handReset:
		p.book(node, func(a *account) { a.wipes, a.resets = a.wipes+1, a.resets+1 })
		p.do("reset-by-hand", node)
	case slowNode:
		p.do("slow-down", node)
	case apiRestart:
		p.do("stop-kubernetes", node)
		shortly("start-kubernetes")
	case uncordon:
		// A node that is being replaced may have no Node.
		_, err := p.try("kubectl", "uncordon", node)
		return err == nil
	case oldCheckout:
		p.applyOldCheckout()
	case intruder, cutOff:
		return false
	}
	return true
}

// unguarded are the steps that act on what the gates have just seen. No program could
// know of another control plane's loss in between.
var unguarded = []plan.Step{plan.StepStage, plan.StepReboot, plan.StepUpgradeLegacy, plan.StepAwaitReboot, plan.StepTry, plan.StepConfirm}

var leaseExpiry = regexp.MustCompile(`the Lease expires in (\d+s)`)

// command runs talward as a user does, who waits for the lock of a run that has died.
func (p *player) command(station int, m mishap, patience string, command []string) *process {
	run := p.run(station, m, patience, command)
	if match := leaseExpiry.FindStringSubmatch(run.String()); match != nil {
		left, _ := time.ParseDuration(match[1])
		wait.Sleep(p.Context(), left+time.Second)
		p.counts.add("Leases waited out")
		run = p.run(station, m, patience, command)
	}
	return run
}

func (p *player) run(station int, m mishap, patience string, command []string) *process {
	var passed atomic.Int32
	run := p.launch(station, func(at point) fate {
		outcome := goOn
		if counted := (at.write != "") == m.atWrite && at.step != ""; counted && int(passed.Add(1)) == m.at {
			outcome = p.strike(m, at, station)
		}
		if at.write == "" && outcome == goOn {
			p.attend(command, at)
		}
		return outcome
	}, append(slices.Clone(command), "--timeout", patience)...)
	p.stale.Store(false)
	p.counts.add("runs of talward")
	p.say("workstation %d: talward %s ended with %d\n%s%s", station+1, strings.Join(command, " "), run.code, run.stdout, run.stderr)
	if wipes(command) && run.passedStep(command[1], string(plan.StepClose)) {
		p.book(command[1], func(a *account) { a.open = "" })
	}
	return run
}

// strike has a mishap happen, and returns what becomes of the run.
func (p *player) strike(m mishap, at point, station int) fate {
	node := cmp.Or(m.node, at.node)
	takesMember := (m.incident == powerCut || m.incident == powerBlip || m.incident == handReset) && strings.HasPrefix(node, "cp")
	switch {
	case m.incident == intruder:
		p.intrude(at, 1-station)
	case m.incident == cutOff:
		p.cutOff(1 - station)
	case takesMember && node != at.node && strings.HasPrefix(at.node, "cp") && slices.Contains(unguarded, plan.Step(at.step)):
		return goOn
	case m.incident != "" && !p.befall(m.incident, node):
		return goOn
	}
	p.say("(%s at %s, on %s)", m.kind(), at, node)
	p.counts.add("fault: " + m.kind())
	return m.fate
}

// attend keeps the accounts as a step begins, and is the technician who swaps machines.
func (p *player) attend(command []string, at point) {
	swap := false
	p.book(at.node, func(a *account) {
		switch plan.Step(at.step) { //nolint:exhaustive // The others change no account.
		case plan.StepOpen:
			// Another command takes the operation's place, or finishes it.
			if command[0] != a.open {
				a.open = ""
			}
		case plan.StepDeleteNode:
			a.swapDue = true
		case plan.StepAwaitMachine:
			swap, a.swapDue = a.swapDue, false
		}
	})
	if swap {
		p.do("swap-machine", at.node)
	}
}

// intrude has a second talward go for another control plane, from either workstation.
func (p *player) intrude(at point, elsewhere int) {
	target := map[bool]string{true: "cp2", false: "cp1"}[at.node == "cp1"]
	for _, station := range []int{elsewhere, 1 - elsewhere} {
		run := p.launch(station, unharmed, "reboot", target, "--timeout", movePatience)
		if run.code != cli.ExitRefused || run.passedStep("", string(plan.StepOpen)) {
			p.Errorf("a second talward on workstation %d was not kept out:\n%s", station+1, run.output)
		}
	}
}

// race starts two talwards together. One may follow the other, but they never work at once.
func (p *player) race(m move) {
	var runs [2]*process
	var racing sync.WaitGroup
	var turnsMu sync.Mutex
	var turns []int
	for i, command := range [][]string{m.command, m.rival} {
		racing.Go(func() {
			runs[i] = p.launch((m.station+i)%2, func(at point) fate {
				if at.write == "" {
					p.attend(command, at)
					turnsMu.Lock()
					defer turnsMu.Unlock()
					turns = append(turns, i)
				}
				return goOn
			}, append(slices.Clone(command), "--timeout", movePatience)...)
		})
	}
	racing.Wait()
	p.counts.add("fault: two talwards start at once")
	for _, run := range runs {
		p.counts.add("runs of talward")
		p.say("talward %s ended with %d\n%s%s", strings.Join(run.args[:2], " "), run.code, run.stdout, run.stderr)
	}
	if len(slices.Compact(turns)) > 2 {
		p.Error("the two runs took steps by turns")
	}
}
