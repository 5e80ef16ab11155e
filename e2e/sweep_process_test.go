package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/talward/talward/internal/cli"
)

// inLockstep, as the value of asTalward, has talward wait for the test ahead of each step.
const inLockstep = "lockstep"

// stepLine matches what --verbose prints as a step begins, and the line that ends a node's work.
var stepLine = regexp.MustCompile(`^ *[\d.]+s (\S+) +(?:step ([\w-]+)(?:, phase (.*))?|(done) in .*)\n$`)

// lockstep is a standard error that takes a step's line only once standard input has a byte.
type lockstep struct{}

func (lockstep) Write(line []byte) (int, error) {
	n, err := os.Stderr.Write(line)
	if stepLine.Match(line) {
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			os.Exit(cli.ExitFailure)
		}
	}
	return n, err
}

func mainInLockstep() int {
	return cli.Run(context.Background(), os.Args[1:], strings.NewReader(""), os.Stdout, lockstep{})
}

// stepDone stands for the boundary after a node's last step.
const stepDone = "done"

// point is a place in a run: the boundary ahead of a step, or a write within one.
type point struct {
	node, phase, step string
	// after is the step before a boundary.
	after string
	// write is a Talos method, or a verb and a resource of Kubernetes. It is the step's nth such one,
	// where all after the first count as the second, since a step may poll.
	write string
	nth   int
	// first says that the step has written nothing before.
	first bool
}

func (p point) String() string {
	where := fmt.Sprintf("%s before %s", p.node, p.step)
	switch {
	case p.step == "":
		return p.write
	case p.write != "":
		where = fmt.Sprintf("%s in %s, %s #%d", p.node, p.step, p.write, p.nth)
	case p.after != "":
		where += " after " + p.after
	}
	return strings.TrimSuffix(where+" of "+p.phase, " of ")
}

// fate is what becomes of a run at a point.
type fate string

const (
	goOn fate = ""
	// crash is a kill -9: at a boundary, or with a write carried out and not answered.
	crash fate = "crash"
	// crashAhead is one with the write on its way, and never arriving.
	crashAhead fate = "crash ahead"
	// loseReply carries the write out, and lets talward live to see the connection break.
	loseReply fate = "lost reply"
)

// process is a run of talward as a program of its own, so that a crash leaves it no
// chance to clean up.
type process struct {
	args []string
	// judge is called at each point. At a boundary, talward stands still meanwhile.
	judge func(point) fate
	output

	mu      sync.Mutex
	command *exec.Cmd
	ended   chan struct{}
	at      point
	written map[string]int
	// passed holds the boundaries that it has gone past.
	passed  []point
	crashed bool
}

func (p *process) passedStep(node, step string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.passed, func(at point) bool { return at.step == step && (node == "" || at.node == node) })
}

func (p *process) kill() {
	p.mu.Lock()
	p.crashed = true
	p.mu.Unlock()
	_ = p.command.Process.Kill()
}

// start starts the program. follow then sees it to its end.
func (p *process) start(w *world) (follow func(), err error) {
	p.w, p.ended, p.written = w, make(chan struct{}), map[string]int{}
	var stdout, stderr strings.Builder
	p.command = exec.CommandContext(w.Context(), os.Args[0], append(slices.Clone(p.args), "--verbose")...)
	// A run is short, and most of its time would go into collecting garbage.
	p.command.Env, p.command.Stdout = append(os.Environ(), asTalward+"="+inLockstep, "GOGC=800"), &stdout
	release, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	progress, err := p.command.StderrPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		last := map[string]string{}
		for lines := bufio.NewReader(progress); ; {
			line, err := lines.ReadString('\n')
			if stderr.WriteString(line); err != nil {
				break
			}
			if match := stepLine.FindStringSubmatch(line); match != nil {
				at := point{node: match[1], step: match[2] + match[4], phase: match[3], after: last[match[1]]}
				if last[at.node] = at.step; at.step == stepDone {
					at.phase, last[at.node] = p.at.phase, ""
				}
				p.atBoundary(at, release)
			}
		}
		_ = p.command.Wait()
		p.code, p.stdout, p.stderr = p.command.ProcessState.ExitCode(), stdout.String(), stderr.String()
		close(p.ended)
	}, p.command.Start()
}

func (p *process) atBoundary(at point, release io.Writer) {
	if p.judge(at) != goOn {
		p.kill()
		return
	}
	p.mu.Lock()
	p.at, p.written, p.passed = at, map[string]int{}, append(p.passed, at)
	p.mu.Unlock()
	_, _ = release.Write([]byte{0})
}

var errBroken = status.Error(codes.Unavailable, "the connection broke")

// atWrite is the interceptor for one of the process's writes.
func (p *process) atWrite(write string, call func() error) error {
	p.mu.Lock()
	at := point{write: write, nth: 1}
	// The Lease is renewed by the clock too, so its writes belong to no step.
	if !strings.HasSuffix(write, " leases") {
		at = point{node: p.at.node, phase: p.at.phase, step: p.at.step, write: write, nth: min(p.written[write]+1, 2), first: len(p.written) == 0}
	}
	crashed := p.crashed
	p.mu.Unlock()
	if crashed {
		return errBroken
	}

	switch p.judge(at) {
	case goOn:
		p.mu.Lock()
		if at.step != "" && at.step == p.at.step {
			p.written[write]++
		}
		p.mu.Unlock()
		return call()
	case loseReply:
		_ = call()
		return errBroken
	case crash:
		_ = call()
	case crashAhead:
	}
	p.kill()
	<-p.ended
	return errBroken
}
