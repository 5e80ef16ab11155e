package e2e

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
)

// maxRounds is how many commands a user runs before giving up on the cluster.
const maxRounds = 12

// converge does what a user would once the trouble is over: switch the machines on, follow
// the fixes that talward prints, and apply. It touches nothing by hand.
func (p *player) converge() {
	p.say("== the trouble is over")
	for _, node := range p.nodes {
		p.do("speed-up", node)
		p.do("power-on", node)
	}
	p.must(p.lab.Settle(p.Context()))
	for station := range p.stations {
		for round := 0; !p.mend(station); round++ {
			if p.isSafe(); round == maxRounds {
				p.Fatalf("after %d commands the cluster has not converged", round)
			}
		}
	}
}

// mend follows one fix. It reports whether there was none, and apply has succeeded.
func (p *player) mend(station int) bool {
	var report struct{ Findings finding.List }
	diagnosis := p.world.run(p.Context(), "doctor", "-o", "json", "-f", p.stations[station], "--timeout", "20s")
	p.must(json.Unmarshal([]byte(diagnosis.stdout), &report))
	for _, f := range report.Findings {
		p.say("doctor: %s[%s] %s: %s; fix: %s", f.Severity, f.Code, f.Node, f.Message, f.Fix)
	}
	followed := false
	for _, f := range report.Findings {
		if command := commandIn(f.Fix); command != nil && f.Severity != finding.Note {
			// A fix that is refused has to wait for another.
			if followed = true; p.follow(station, f.Code, command) {
				return false
			}
		}
	}
	return p.follow(station, "", []string{"apply"}) && !followed && !report.Findings.HasErrors()
}

var printedFinding = regexp.MustCompile(`(?m)^(?:error|warning)\[([\w-]+)\].*\n(?:  .*\n)*?  fix: (.*)`)

// follow runs a command, and reports whether it has succeeded. If it has not, it runs
// the command that talward offers in its place.
func (p *player) follow(station int, cause finding.Code, command []string) bool {
	run := p.fix(station, cause, command)
	if run.code == 0 {
		return true
	}
	for _, match := range printedFinding.FindAllStringSubmatch(run.String(), -1) {
		if other := commandIn(match[2]); other != nil && !slices.Equal(other, command) {
			p.fix(station, finding.Code(match[1]), other)
			break
		}
	}
	return false
}

func (p *player) fix(station int, cause finding.Code, command []string) *process {
	// To finish an operation is to ask for no other wipe than it began with.
	if wipes(command) && cause != finding.OperationOpen {
		p.allowWipe(command)
	}
	if cause != "" {
		p.counts.add("fixes followed")
	}
	run := p.command(station, mishap{}, "1m", command)
	if strings.Contains(run.String(), "error["+string(finding.Usage)+"]") {
		p.Fatalf("the fix for %s does not work as printed:\n%s", cause, run.output)
	}
	return run
}

var fileFlag = regexp.MustCompile(` -f [^\s;]+`)

var fixCommand = regexp.MustCompile(`talward ([a-z]+(?: (?:cp|w)\d)*(?: --again| --accept [\w-]+)*)`)

// commandIn returns the changing command in a fix's first advice, or nil. The later ones
// are for cases such as a dead machine.
func commandIn(fix string) []string {
	first, _, _ := strings.Cut(strings.ReplaceAll(fileFlag.ReplaceAllString(fix, ""), "\n", ";"), ";")
	match := fixCommand.FindStringSubmatch(first)
	if match == nil || strings.HasPrefix(first, "if ") {
		return nil
	}
	command := strings.Fields(match[1])
	if slices.Contains([]string{"doctor", "status", "plan", "check", "discover"}, command[0]) {
		return nil
	}
	return command
}
