package view

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/plan"
)

// Progress shows events as they come. On a terminal each busy node has one line
// that is redrawn; anywhere else each event is a line.
type Progress struct {
	view *View
	// size returns the terminal's columns and rows. It is nil without one.
	size  func() (width, height int)
	width int

	mu    sync.Mutex
	start time.Time
	busy  []*activity
	tally tally
	drawn int
	frame int
	stop  func()
}

type activity struct {
	node, step, waiting string
	since               time.Time
}

// Progress starts to show events for the given nodes. Call Stop when the work ends.
func (v *View) Progress(nodes []string) *Progress {
	p := &Progress{view: v, start: time.Now(), stop: func() {}}
	for _, node := range nodes {
		p.width = max(p.width, len(node))
	}
	if !isLive(v.out) {
		return p
	}
	p.size = func() (int, int) {
		if width, height, err := term.GetSize(int(v.out.(*os.File).Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
		return 80, 24
	}
	ticker, done := time.NewTicker(125*time.Millisecond), make(chan struct{})
	var animating sync.WaitGroup
	animating.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				p.mu.Lock()
				p.frame++
				p.redraw("")
				p.mu.Unlock()
			}
		}
	})
	p.stop = func() {
		ticker.Stop()
		close(done)
		animating.Wait()
	}
	return p
}

// Expect says which plan the events that follow are of, so that finished nodes can be counted.
func (p *Progress) Expect(work *plan.Plan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tally = tallyOf(work)
}

// Stop ends the display.
func (p *Progress) Stop() { p.stop() }

// Show is an event.Sink.
func (p *Progress) Show(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	v := p.view
	text := oneLine(v.shortHashes(v.Secrets.Scrub(e.Text), ""))
	if e.Kind == event.Waiting && text != "" {
		text = "waiting for " + text
	} else if e.Kind == event.Done {
		text += p.tally.finish(e.Node)
	}
	if e.Kind == event.Found {
		p.redraw(v.textFinding(v.clean(finding.List{e.Finding})[0]))
		return
	}
	if p.tally.passesOver(e.Node, plan.Step(e.Step)) {
		return
	}
	if v.Verbose && e.Step != "" {
		p.redraw(p.line(e.Node, strings.TrimSuffix("step "+e.Step+", phase "+v.Secrets.Scrub(e.Phase), ", phase ")))
	}
	if p.size == nil {
		if text != "" {
			v.printf("%s", p.line(e.Node, text))
		}
		return
	}

	i := slices.IndexFunc(p.busy, func(a *activity) bool { return a.node == e.Node })
	if i < 0 {
		i, p.busy = len(p.busy), append(p.busy, &activity{node: e.Node, since: time.Now()})
	}
	finished := ""
	switch e.Kind {
	case event.Started:
		p.busy[i].step, p.busy[i].waiting = cmp.Or(text, label(plan.Step(e.Step)), p.busy[i].step), ""
	case event.Waiting:
		p.busy[i].waiting = text
	default:
		mark := v.paint(green, "✓")
		if e.Kind == event.Stopped {
			mark = v.paint(red, "✗")
		}
		p.busy = slices.Delete(p.busy, i, i+1)
		finished = fmt.Sprintf("%s %-*s  %s\n", mark, p.width, oneLine(e.Node), text)
	}
	p.redraw(finished)
}

func (p *Progress) line(node, text string) string {
	return fmt.Sprintf("%6.1fs %-*s  %s\n", time.Since(p.start).Seconds(), p.width, oneLine(node), oneLine(text))
}

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// redraw prints text that stays, and below it the lines of the busy nodes.
func (p *Progress) redraw(permanent string) {
	if p.size == nil {
		p.view.printf("%s", permanent)
		return
	}
	if p.drawn == 0 && len(p.busy) == 0 && permanent == "" {
		return
	}
	var out strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA\x1b[J", p.drawn)
	}
	out.WriteString(permanent)
	// A line that wraps or scrolls away could not be taken back.
	width, height := p.size()
	shown := p.busy[:min(len(p.busy), max(height-4, 1))]
	fit := func(text string) string {
		line := []rune(text)
		return string(line[:min(len(line), max(width-3, 0))])
	}
	for _, a := range shown {
		doing := cmp.Or(strings.Trim(a.step+": "+a.waiting, ": "), "working")
		line := fmt.Sprintf("%-*s  %3.0fs  %s", p.width, oneLine(a.node), time.Since(a.since).Seconds(), doing)
		fmt.Fprintf(&out, "%s %s\n", p.view.paint(cyan, string(spinner[p.frame%len(spinner)])), fit(line))
	}
	if p.drawn = len(shown); len(p.busy) > len(shown) {
		fmt.Fprintf(&out, "  %s\n", fit(fmt.Sprintf("and %d more at work; --verbose logs the steps of all", len(p.busy)-len(shown))))
		p.drawn++
	}
	if count := p.tally.String(); count != "" && len(shown) > 0 {
		fmt.Fprintf(&out, "  %s\n", p.view.paint(faint, fit(count)))
		p.drawn++
	}
	p.view.printf("%s", out.String())
}
